"""The records of a tree's applied patches: a copy of each patch file, and a receipt of hashes.

The copies allow a patch to be reverted after its file was revised or withdrawn. Where the records
and the engine's files disagree, the files count.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from toolgraft._errors import ToolgraftError
from toolgraft._patches.patch import Patch, load_folder
from toolgraft._patches.tree import Tree, as_bytes, read_bytes
from toolgraft_tools.patching.draft import Changes
from toolgraft_tools.patching.journal import Edit, digest, state_folder

FORMAT = 1


class PatchRecords:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._folder = state_folder(tree) / tree.release.engine.name
        self._receipt = self._folder / "receipt.json"
        self.patches = {patch.name: patch for patch in load_folder(self._folder)}
        version, self._hashes = _read_receipt(self._receipt)
        self.of_another_version = version not in (None, str(tree.release.version))

    def edited_since(self, patch: Patch) -> list[str]:
        """The patch's files that are no longer as toolgraft left them."""
        known = (path for path in patch.paths if path in self._hashes)
        return [path for path in known if self._hashes[path] != self._hash_of(path)]

    def edits(self, kept: Mapping[str, Patch], changes: Changes) -> Iterable[Edit]:
        """The edits that record `kept` as the applied patches, once `changes` are written."""
        contents: dict[Path, bytes | None] = {each.path: None for each in self.patches.values()}
        contents |= {self._folder / f"{name}.patch": kept[name].text.encode() for name in kept}
        hashes = {
            path: digest(as_bytes(changes[path][1]))
            if path in changes
            else self._hashes.get(path, self._hash_of(path))
            for patch in kept.values()
            for path in patch.paths
        }
        receipt = {"format": FORMAT, "version": str(self._tree.release.version), "files": hashes}
        text = json.dumps(receipt, indent=2, sort_keys=True)
        contents[self._receipt] = text.encode() if kept else None
        edits = (Edit(path, read_bytes(path), new) for path, new in contents.items())
        return [edit for edit in edits if edit.old != edit.new]

    def _hash_of(self, path: str) -> str | None:
        return digest(read_bytes(self._tree.locate(path)))


def _read_receipt(file: Path) -> tuple[str | None, dict[str, str | None]]:
    if not file.exists():
        return None, {}
    try:
        receipt = json.loads(file.read_bytes())
        if receipt["format"] == FORMAT:
            return receipt["version"], dict(receipt["files"])
    except (ValueError, KeyError, TypeError):
        pass
    raise ToolgraftError(
        f"{file} is corrupt, or from a newer toolgraft; use that version, or remove the file."
    )
