"""Starts a toolgraft bundle. Python runs this file at start-up if its folder is in PYTHONPATH.

Every Python program in the container runs it, some on Pythons as old as 3.6. So it only waits for
an engine to be imported, and then runs the `sitecustomize` that it shadows.
"""

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

_BUNDLE = os.path.dirname(os.path.abspath(__file__))
_LOADER = os.path.join(_BUNDLE, "toolgraft_bundle")


class ToolgraftBundle:
    """The first finder. It acts only on imports of an engine or of toolgraft."""

    def __init__(self) -> None:
        self._engines = {os.path.splitext(name)[0] for name in os.listdir(_LOADER + "/engines")}
        self.shadowed: set[str | None] = set()

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name in self._engines:
            spec = self._ask_the_others(name)
            if spec and spec.origin and spec.submodule_search_locations:
                vars(spec)["loader"] = _EngineLoader(spec.loader)
            return spec
        if name in ("toolgraft", "toolgraft_bundle") and _FallbackLibraries not in sys.meta_path:
            sys.meta_path.append(_FallbackLibraries)
        if name == "toolgraft_tools" and self._ask_the_others(name):
            self._step_aside()
        elif name.startswith("toolgraft"):
            spec = self._ask_the_others(name, path)
            if spec and spec.origin and type(spec.loader) is SourceFileLoader:
                spec.loader = _Precompiled(name, spec.origin)
            return spec
        return None

    def _ask_the_others(
        self, name: str, path: "Sequence[str] | None" = None
    ) -> "ModuleSpec | None":
        finders = sys.meta_path  # another import hook may have wrapped this one
        later = finders[finders.index(self) + 1 :] if self in finders else [PathFinder]
        specs = (each.find_spec(name, path) for each in later if hasattr(each, "find_spec"))
        return next(filter(None, specs), None)

    def _step_aside(self) -> None:
        """The `toolgraft` command needs its own whole installation, of which this is a part."""
        loaded = {name for name in sys.modules if name.partition(".")[0] == "toolgraft"}
        if loaded <= {"toolgraft", "toolgraft._lazy"}:  # `python -m toolgraft` has these by now
            for name in loaded:
                del sys.modules[name]
            sys.path[:] = [entry for entry in sys.path if not _is_this_bundle(entry)]
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]


class _EngineLoader:
    """Patches an engine when it is imported, and not when a program merely looks for it."""

    def __init__(self, stock: "Any") -> None:
        self._stock = stock

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_stock"), name)

    def exec_module(self, module: "ModuleType") -> None:
        loader = self._stock
        try:
            loader = import_module("toolgraft_bundle").patch_engine(module) or loader
        except Exception as error:  # the engine may not need the patches, so it still starts
            problem = f"{type(error).__name__}: {error}"
            print(f"toolgraft: the bundle {_BUNDLE} applied no patch: {problem}", file=sys.stderr)
        module.__loader__ = vars(module.__spec__)["loader"] = loader
        loader.exec_module(module)


class _Precompiled(SourceFileLoader):
    """Takes a module's code from the bundle's bytecode, if that has this source for this Python."""

    _by_hash: "Any" = None

    def get_code(self, fullname: str) -> "CodeType | None":
        import _imp
        import marshal
        import zlib
        from importlib.util import source_hash

        if _Precompiled._by_hash is None:
            try:
                packed = self.get_data(f"{_LOADER}/bytecode.{sys.implementation.cache_tag}")
                _Precompiled._by_hash = marshal.loads(zlib.decompress(packed))
            except (OSError, zlib.error):
                _Precompiled._by_hash = {}
        found = self._by_hash.get(source_hash(self.get_data(self.path)))
        if found is None or sys.flags.optimize:
            return super().get_code(fullname)
        code: CodeType = marshal.loads(found)
        vars(_imp)["_fix_co_filename"](code, self.path)  # as Python does for a moved .pyc
        return code


class _FallbackLibraries:
    """The last finder, so it supplies only what the engine's environment lacks."""

    @staticmethod
    def find_spec(
        name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        return None if path else PathFinder.find_spec(name, [_LOADER + "/libraries.zip"])


def _is_this_bundle(entry: str) -> bool:
    return os.path.realpath(entry) == os.path.realpath(_BUNDLE)


def _run_shadowed(already_run: "set[str | None]") -> None:
    """An earlier one on the path may have run this file, and a later one may run it again."""
    start = next((n + 1 for n, entry in enumerate(sys.path) if _is_this_bundle(entry)), 0)
    for entry in sys.path[start:]:
        spec = PathFinder.find_spec("sitecustomize", [entry])
        if spec and spec.loader and not (spec.origin in already_run or _is_this_bundle(entry)):
            from importlib.util import module_from_spec

            already_run.add(spec.origin)
            sys.modules["sitecustomize"] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            return


def _start() -> None:
    # Of several bundles on the path, only the first is used.
    finder: Any = next((f for f in sys.meta_path if type(f).__name__ == "ToolgraftBundle"), None)
    if finder is None:
        finder = ToolgraftBundle()
        sys.meta_path.insert(0, finder)
    _run_shadowed(finder.shadowed)


_start()
