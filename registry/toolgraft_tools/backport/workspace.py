"""A release's files with edits on top, in memory."""

import re
from collections.abc import Iterator
from functools import cached_property

from toolgraft_tools.releases import Revision
from toolgraft_tools.releases.file_kinds import is_data


def as_source(content: bytes) -> str:
    return content.decode(errors="surrogateescape").replace("\r\n", "\n")


def _lines_with(word: str, text: str) -> Iterator[str]:
    """Much faster than a pattern that starts with anything but the word."""
    end = -1
    while (at := text.find(word, end + 1)) >= 0:
        if (end := text.find("\n", at)) < 0:
            end = len(text)
        yield text[text.rfind("\n", 0, at) + 1 : end]


class Sources:
    """A revision's texts, read when first asked for. `paths` has the package's Python files."""

    def __init__(self, revision: Revision, package: str, like: "Sources | None" = None) -> None:
        """Files that are the same in `like` are taken from there, and so read only once."""
        self.revision, self._like = revision, like
        self.package = package
        """Its folder in upstream's repository, with a final slash."""
        self._texts: dict[str, str] = {}

    @cached_property
    def paths(self) -> frozenset[str]:
        blobs = self.revision.blobs
        return frozenset(p for p in blobs if p.startswith(self.package) and p.endswith(".py"))

    def has(self, path: str) -> bool:
        return path in (self.revision.whole.blobs if is_data(path) else self.paths)

    def read(self, path: str) -> str | None:
        if is_data(path):
            return as_source(self.revision.read(path) or b"") if self.has(path) else None
        if path in self.paths and path not in self._texts:
            self._texts[path] = as_source(self.revision.read(path) or b"")
        return self._texts.get(path)

    def read_all(self) -> dict[str, str]:
        if self._like and len(self._texts) < len(self.paths):
            ours, theirs = self.revision.blobs, self._like.revision.blobs
            texts = self._like.read_all()
            self._texts |= {p: texts[p] for p in self.paths if ours[p] == theirs.get(p)}
        for path, content in self.revision.read_many(self.paths - self._texts.keys()).items():
            self._texts[path] = as_source(content)
        return self._texts

    def forget(self) -> None:
        """Free the memory, which over a range of releases would add up."""
        self._texts = {}


class Workspace:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.edits: dict[str, str | None] = {}
        """None stands for a deleted file."""

    @property
    def paths(self) -> set[str]:
        return {path for path in self.sources.paths | self.edits.keys() if self.has(path)}

    def has(self, path: str) -> bool:
        return self.edits[path] is not None if path in self.edits else self.sources.has(path)

    def read(self, path: str) -> str | None:
        return self.edits[path] if path in self.edits else self.sources.read(path)

    def search(self, word: str, before: str = "", after: str = "") -> Iterator[str]:
        """The files that have this word between these two patterns, within a line."""
        pattern = re.compile(rf"{before}\b{re.escape(word)}\b{after}")
        texts: dict[str, str | None] = {**self.sources.read_all(), **self.edits}
        for path in sorted(path for path in texts if path.endswith(".py")):
            if any(map(pattern.search, _lines_with(word, texts[path] or ""))):
                yield path

    def changed(self) -> dict[str, str | None]:
        edits = sorted(self.edits.items())
        return {path: text for path, text in edits if text != self.sources.read(path)}

    def changed_code(self) -> dict[str, str | None]:
        return {path: text for path, text in self.changed().items() if not is_data(path)}

    def contents(self) -> dict[str, tuple[bytes | None, bytes | None]]:
        """Each changed file before and after, with the line ends that it had."""
        found = {}
        for path, text in self.changed().items():
            old = self.sources.revision.read(path)
            new = None if text is None else text.encode(errors="surrogateescape")
            if old and new and old.count(b"\r\n") * 2 > old.count(b"\n"):
                new = new.replace(b"\n", b"\r\n")
            found[path] = old, new
        return found
