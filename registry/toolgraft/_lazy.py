"""Packages whose public names are imported on first use.

An engine loads our entry point in each of its processes, mostly for nothing, and must not wait.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def on_first_use(
    namespace: dict[str, Any], names_by_module: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. A module's name may be relative to the package."""
    homes = {name: module for module, names in names_by_module.items() for name in names.split()}

    def get(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        module = import_module(homes[name], namespace["__name__"])
        is_submodule = homes[name] == f"{namespace['__name__']}.{name}"
        namespace[name] = module if is_submodule else getattr(module, name)
        return namespace[name]

    return get, lambda: sorted({*namespace, *homes})
