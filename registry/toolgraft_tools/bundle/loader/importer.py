"""Makes Python import an engine's modules from patched texts, as if those were on disk."""

import linecache
import os
import pkgutil
import sys
import traceback
import zlib
from collections.abc import Iterator, Mapping
from importlib import machinery
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from toolgraft._patches.diff import split_lines
from toolgraft._patches.tree import as_bytes, real

Sources = Mapping[Path, str | None]
"""The text of each patched file, or None if a patch deletes it."""

_STOCK_LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)


def serve(package: Path, sources: Sources) -> None:
    folders = {each for file in sources for each in file.parents if each.is_relative_to(package)}
    names = set(map(str, folders))

    def find_in(entry: str) -> _PatchedFolder:
        if os.path.realpath(entry) not in names:
            raise ImportError("This folder has no patched file.")  # the next hook then gets it
        return _PatchedFolder(entry, sources)

    sys.path_hooks.insert(0, find_in)
    for entry in list(sys.path_importer_cache):
        if os.path.realpath(entry) in names:
            del sys.path_importer_cache[entry]
    # Before 3.13, the built-in hook can show a source line only from a file on disk.
    if sys.version_info < (3, 13) and sys.excepthook is sys.__excepthook__:
        sys.excepthook = traceback.print_exception


class PatchedLoader(SourceFileLoader):
    """It neither reads nor writes bytecode, which belongs to the file on disk."""

    def __init__(self, name: str, path: str, text: str) -> None:
        super().__init__(name, path)
        self._source = as_bytes(text) or b""

    def get_data(self, path: str) -> bytes:
        return self._source if path == self.path else super().get_data(path)

    def get_code(self, fullname: str) -> CodeType:
        # Line numbers differ from those on disk, so frames must not name that file. The checksum
        # is for compile caches, which identify code by the name and content of its file.
        shown = f"{self.path} (patched {zlib.crc32(self._source):08x})"
        lines = split_lines(decode_source(self._source))
        for name in (shown, self.path):  # `inspect` finds a class's source by the second
            linecache.cache[name] = len(self._source), None, lines, name
        return compile(self._source, shown, "exec", dont_inherit=True)


class _PatchedFolder:
    """The finder for a folder that has patched files in it or below it."""

    def __init__(self, entry: str, sources: Sources) -> None:
        self.path, self._folder, self._sources = entry, real(Path(entry)), sources
        self._names = {
            file.relative_to(self._folder).parts[0].removesuffix(".py")
            for file in sources
            if file.is_relative_to(self._folder)
        } - {"__init__"}
        self._on_disk = FileFinder(entry, *_STOCK_LOADERS)

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        name = fullname.rpartition(".")[2]
        if name not in self._names:
            return self._on_disk.find_spec(fullname, target)
        if file := self._file_of(name):
            path, text = str(Path(self.path, file)), self._sources.get(self._folder / file)
            loader = None if text is None else PatchedLoader(fullname, path, text)
            return spec_from_file_location(fullname, path, loader=loader)
        below = self._folder / name
        created = (file for file in self._sources if file.is_relative_to(below))
        if not any(map(self._exists, [*created, *below.rglob("*.py")])):
            return None
        namespace = ModuleSpec(fullname, None)
        namespace.submodule_search_locations = [str(Path(self.path, name))]
        return namespace

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """For `pkgutil`, with which engines discover their models and parsers."""
        listed = dict(vars(pkgutil)["iter_importer_modules"](self._on_disk))
        for name in self._names:
            listed.pop(name, None)
            if file := self._file_of(name):
                listed[name] = file.name == "__init__.py"
        return ((prefix + name, is_package) for name, is_package in sorted(listed.items()))

    def invalidate_caches(self) -> None:
        self._on_disk.invalidate_caches()

    def _file_of(self, name: str) -> Path | None:
        files = Path(name, "__init__.py"), Path(f"{name}.py")
        return next((file for file in files if self._exists(self._folder / file)), None)

    def _exists(self, file: Path) -> bool:
        return self._sources[file] is not None if file in self._sources else file.is_file()
