"""Runs an action on an engine's module once the engine imports it.

Plugins load in every process of an engine. Importing its HTTP layer from a plugin would cost
seconds in processes that never use it.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], None]


def when_imported(name: str, action: Action) -> None:
    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watcher(name, action))


class _Watcher:
    """A finder and a loader. It has no base classes, since they take milliseconds to import."""

    def __init__(self, name: str, action: Action) -> None:
        self._name = name
        self._action = action
        self._searching = False
        self._loader: Any = None

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname != self._name or self._searching:
            return None
        # `find_spec` asks every finder, including this one, so guard against recursion.
        self._searching = True
        try:
            spec = find_spec(fullname)
        finally:
            self._searching = False
        if spec is not None:
            self._loader, vars(spec)["loader"] = spec.loader, self
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Returning None asks for an ordinary module."""

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._action(module)
