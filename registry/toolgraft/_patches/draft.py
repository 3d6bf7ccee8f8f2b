"""Files as they would be with patches put on or taken off, held in memory."""

from collections.abc import Callable, Iterable
from typing import Protocol

from toolgraft._patches.diff import FileChange
from toolgraft._patches.hunks import Misfit, changed

Read = Callable[[str], str | None]
"""Gives a file's text by its upstream path, or None where there is no such file."""
Changes = dict[str, tuple[str | None, str | None]]
"""The old and the new text of files, by upstream path."""


class _Patch(Protocol):
    @property
    def changes(self) -> list[FileChange]: ...


class Draft:
    def __init__(self, read: Read) -> None:
        self._read = read
        self._originals: dict[str, str | None] = {}
        self._texts: dict[str, str | None] = {}

    def read(self, path: str) -> str | None:
        if path not in self._texts:
            self._texts[path] = self._originals[path] = self._read(path)
        return self._texts[path]

    def copy(self) -> "Draft":
        twin = Draft(self._read)
        twin._originals, twin._texts = dict(self._originals), dict(self._texts)
        return twin

    def apply(self, patch: _Patch, reverse: bool = False) -> str | None:
        """Apply all of a patch, or none of it and return what stands in the way."""
        if reverse:
            return self.make(change.inverse() for change in reversed(patch.changes))
        return self.make(patch.changes)

    def make(self, changes: Iterable[FileChange]) -> str | None:
        texts: dict[str, str | None] = {}
        try:
            for change in changes:
                text = texts.get(change.path, self.read(change.path))
                texts[change.path] = result = changed(text, change)
                if not _can_be_undone(text, result, change):
                    return f"{change.path} repeats its lines, so it could not be undone exactly"
        except Misfit as misfit:
            return str(misfit)
        self._texts |= texts
        return None

    def changes(self) -> Changes:
        pairs = ((path, self._originals[path], text) for path, text in self._texts.items())
        return {path: (old, new) for path, old, new in pairs if old != new}


def _can_be_undone(old: str | None, new: str | None, change: FileChange) -> bool:
    try:
        return changed(new, change.inverse()) == old
    except Misfit:
        return False
