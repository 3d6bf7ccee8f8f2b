"""Runs `sglang.launch_server` as it is, but with the scripted scheduler."""

import runpy
import sys
from collections.abc import Sequence
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.metadata import version
from types import ModuleType
from typing import Any
from unittest.mock import Mock

from packaging.version import Version

from toolgraft.adapter import when_imported
from toolgraft_sglang.scripted.scheduler import run_scheduler


class _AbsentKernels(MetaPathFinder, Loader):
    """Lets `sgl_kernel` be imported without a GPU. Calling any kernel is an error."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname.partition(".")[0] != "sgl_kernel":
            return None
        return ModuleSpec(fullname, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _absent_kernel


def _absent_kernel(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return Mock(side_effect=RuntimeError(f"the scripted server has no GPU kernel {name}"))


def _use_scripted_scheduler(http_server: Any) -> None:
    from toolgraft_sglang.scripted.switch import add_route

    add_route(http_server)
    http_server.launch_server = partial(
        http_server.launch_server, run_scheduler_process_func=run_scheduler
    )


# Child processes import this module again, and need this too.
if Version(version("sglang")) < Version("0.5.20"):
    sys.meta_path.append(_AbsentKernels())

if __name__ == "__main__":
    when_imported("sglang.srt.entrypoints.http_server", _use_scripted_scheduler)
    runpy.run_module("sglang.launch_server", run_name="__main__")
