"""Computes the text of an engine's files with the patches that they lack."""

from collections.abc import Sequence
from contextlib import suppress

from toolgraft._patches.apply import Mismatch, apply_diffs
from toolgraft._patches.patch import Patch
from toolgraft._patches.tree import Tree, as_text, from_root, read_bytes


class _Files:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.changed: dict[str, str | None] = {}

    def read(self, path: str) -> str | None:
        """Unlike `Tree.read`, this follows links out of the package, since nothing is written."""
        if path in self.changed:
            return self.changed[path]
        return as_text(read_bytes(self._tree.root / from_root(self._tree.release.engine, path)))


def patched_texts(
    tree: Tree, ordered: Sequence[Patch]
) -> tuple[dict[str, str | None], dict[str, str]]:
    """The new texts by upstream path, and the reason for each patch that was left out."""
    files, problems = _Files(tree), dict[str, str]()
    lacking = {patch.name for patch in _lacking(tree, ordered)}
    for patch in ordered:
        # One that undoes part of another has the release's own lines, until that is applied.
        if lacking & set(patch.requires) and not patch.is_in(files.read):
            lacking.add(patch.name)
        if patch.name not in lacking:
            continue
        if failed := problems.keys() & set(patch.requires):
            problems[patch.name] = f"it requires {min(failed)}"
            continue
        try:
            files.changed.update(apply_diffs(patch.changes, files.read))
        except Mismatch as mismatch:
            problems[patch.name] = str(mismatch)
    return files.changed, problems


def _lacking(tree: Tree, ordered: Sequence[Patch]) -> list[Patch]:
    """A patch may hide the lines of an earlier one, so those on disk are reverted, last first."""
    files, lacking = _Files(tree), list(ordered)
    for patch in reversed(ordered):
        with suppress(Mismatch):
            files.changed.update(apply_diffs(patch.inverse(), files.read))
            lacking.remove(patch)
    return lacking
