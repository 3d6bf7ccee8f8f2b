"""A tree's files as they would be with patches applied or reverted, held in memory."""

from collections.abc import Iterable

from toolgraft._patches.apply import Mismatch, Read, apply_diffs
from toolgraft._patches.diff import FileDiff
from toolgraft._patches.patch import Patch

Changes = dict[str, tuple[str | None, str | None]]
"""The old and the new text of files, by upstream path."""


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
        copy = Draft(self._read)
        copy._originals, copy._texts = dict(self._originals), dict(self._texts)
        return copy

    def apply(self, patch: Patch, reverse: bool = False) -> str | None:
        """Apply all of a patch, or apply none of it and return the reason."""
        return self.apply_diffs(patch.inverse() if reverse else patch.changes)

    def apply_diffs(self, diffs: Iterable[FileDiff]) -> str | None:
        try:
            self._texts.update(apply_diffs(diffs, self.read))
        except Mismatch as mismatch:
            return str(mismatch)
        return None

    def changes(self) -> Changes:
        pairs = ((path, self._originals[path], text) for path, text in self._texts.items())
        return {path: (old, new) for path, old, new in pairs if old != new}
