"""A scratch copy of the files that patches touch, where every change is worked out first."""

from pathlib import Path

from toolgraft.patching.git import apply_diff
from toolgraft.patching.patch import Patch
from toolgraft.patching.tree import Tree, as_text, read_bytes


class Scratch:
    def __init__(self, tree: Tree, folder: Path) -> None:
        self._tree = tree
        self._files = folder / "files"
        self._diff_file = folder / "diff"
        self._originals: dict[str, bytes | None] = {}
        self._files.mkdir()

    def read(self, upstream_path: str) -> str | None:
        return as_text(read_bytes(self._copy(upstream_path)))

    def apply(self, patch: Patch, reverse: bool = False) -> str | None:
        """Apply all of a patch, or none of it and return what stands in the way."""
        for change in patch.changes:
            self._copy(change.path)
        self._diff_file.write_bytes(patch.diff.encode())
        return apply_diff(self._files, self._diff_file, reverse)

    def changes(self) -> dict[Path, bytes | None]:
        """The new content of each file in the tree that differs from its copy."""
        return {
            self._tree.locate(path): content
            for path, original in self._originals.items()
            if (content := read_bytes(self._files / path)) != original
        }

    def _copy(self, upstream_path: str) -> Path:
        copy = self._files / upstream_path
        if upstream_path not in self._originals:
            content = read_bytes(self._tree.locate(upstream_path))
            self._originals[upstream_path] = content
            if content is not None:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
        return copy
