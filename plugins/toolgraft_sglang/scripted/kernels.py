"""Lets releases that import their GPU kernels unconditionally start on a CPU."""

import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.metadata import version
from types import ModuleType
from typing import Any
from unittest.mock import Mock

from packaging.version import Version


def allow_absent_kernels() -> None:
    if Version(version("sglang")) < Version("0.5.20"):
        sys.meta_path.append(_AbsentKernels())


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
