"""Lets SGLang start where it imports compiled kernels that it will not call."""

import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any
from unittest.mock import Mock


def allow_absent_kernels() -> None:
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
