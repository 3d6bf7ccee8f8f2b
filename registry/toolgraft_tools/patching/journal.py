"""Changes several files as one transaction. If a run is killed, the next one recovers.

The new contents are staged first, beside links to the old ones. The journal then appears in one
rename, which is the commit point. If the change cannot be finished, another rename turns
the journal into `undo.json`, and the old files are restored. Every step is safe to repeat.
"""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toolgraft._errors import ToolgraftError
from toolgraft._patches.tree import Tree, read_bytes, real
from toolgraft_tools.files import replace_text, replacing
from toolgraft_tools.patching import package_files

FORMAT = 1
logger = logging.getLogger("toolgraft")


def state_folder(tree: Tree) -> Path:
    """Where toolgraft keeps its records and its journal."""
    return real(tree.root) / ".toolgraft"


def digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Edit:
    path: Path
    old: bytes | None
    new: bytes | None
    """None stands for no file."""
    executable: bool = False


@dataclass(frozen=True)
class _Move:
    path: Path
    before: str | None
    after: str | None
    staged: Path

    @property
    def backup(self) -> Path:
        return self.staged.with_suffix(".old")

    def now(self) -> str | None:
        return digest(read_bytes(self.path))


class Journal:
    """The caller holds the lock on the tree's root."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._root = real(tree.root)
        self._state = state_folder(tree)
        self._pending = self._state / "pending"
        self._forward = self._pending / "journal.json"
        self._backward = self._pending / "undo.json"
        for folder in (self._pending, self._state / tree.release.engine.name):
            if real(folder) != folder:
                raise ToolgraftError(f"{folder} is behind a symbolic link; remove the link.")

    def is_unfinished(self) -> bool:
        return self._forward.exists() or self._backward.exists()

    def check(self, edits: Sequence[Edit]) -> None:
        for path in (*(edit.path for edit in edits), self._forward):
            package_files.check_replaceable(path)

    def write(self, edits: Sequence[Edit], then: Callable[[], None] = lambda: None) -> None:
        """Make all the edits and call `then`, or else make none."""
        self.check(edits)
        try:
            self._finish(self._stage(edits))
            then()
        except Exception as error:
            self._finish_or_undo(give_up=True)
            if not isinstance(error, OSError):
                raise
            blocked = error.filename2 or error.filename
            where = blocked if blocked in (str(edit.path) for edit in edits) else self._root
            raise ToolgraftError(
                f"Cannot write to {where} ({error.strerror or error}), so nothing was "
                "changed; fix that and run this again."
            ) from None
        except BaseException:  # Ctrl-C or SIGTERM
            self._finish_or_undo()
            raise
        with suppress(OSError):  # the files are correct, and the next run cleans up
            self._forward.unlink()
            self._clear()

    def recover(self) -> None:
        """Finish or undo an interrupted change, and remove any leftover files."""
        if self.is_unfinished():
            logger.warning("An earlier patch run was interrupted; recovering from it.")
        self._finish_or_undo()

    def _finish_or_undo(self, give_up: bool = False) -> None:
        try:
            if self._forward.exists():
                if not give_up and self._can_finish(self._read(self._forward)):
                    self._forward.unlink()
                else:
                    self._forward.replace(self._backward)
                    package_files.sync_folder(self._pending)
            if self._backward.exists():
                self._undo(self._read(self._backward))
                self._backward.unlink()
        except OSError as error:
            raise ToolgraftError(
                f"A patch run in {self._root} is unfinished ({error.strerror or error}); fix "
                "that, and run `toolgraft patch status` to recover."
            ) from None
        with suppress(OSError):  # without a journal, what is left does no harm
            self._clear()

    def _stage(self, edits: Sequence[Edit]) -> list[_Move]:
        for folder in (self._state, self._pending):
            if not folder.exists():
                folder.mkdir()
                package_files.copy_permissions(folder, self._tree.package)
        model = self._tree.package / "__init__.py"
        replace_text(self._state / ".gitignore", "*\n", self._pending / "ignore")
        moves = []
        for number, edit in enumerate(edits):
            move = _Move(edit.path, digest(edit.old), digest(edit.new), self._pending / str(number))
            if edit.old is not None:
                package_files.keep_copy(edit.path, move.backup)
            if edit.new is not None:
                with replacing(move.staged) as file:
                    file.write_bytes(edit.new)
                if edit.old is not None:
                    package_files.copy_permissions(move.staged, edit.path)
                    package_files.make_newer(move.staged, edit.path)
                elif model.exists():
                    package_files.copy_permissions(move.staged, model, edit.executable)
            moves.append(move)
        entries = [
            {"path": os.path.relpath(m.path, self._root), "before": m.before, "after": m.after}
            for m in moves
        ]
        journal = {"format": FORMAT, "release": str(self._tree.release), "moves": entries}
        replace_text(self._forward, json.dumps(journal))
        for folder in (self._pending, self._state, self._root):
            package_files.sync_folder(folder)
        return moves

    def _finish(self, moves: Sequence[_Move]) -> None:
        for move in moves:
            _expect(move, move.before, move.after)
        for move in moves:
            if move.after is None:
                move.path.unlink(missing_ok=True)
            elif move.now() != move.after:
                package_files.move(move.staged, move.path)
            package_files.remove_stale(move.path)
            _expect(move, move.after)

    def _can_finish(self, moves: Sequence[_Move]) -> bool:
        try:
            self._finish(moves)
        except (OSError, ToolgraftError):
            return False
        return True

    def _undo(self, moves: Sequence[_Move]) -> None:
        """A file that something else has changed in the meantime is left alone."""
        for move in reversed(moves):
            if move.now() == move.after:
                if move.before is None:
                    move.path.unlink()
                elif move.backup.exists():
                    package_files.move(move.backup, move.path)
                else:
                    raise ToolgraftError(
                        f"A patch run was interrupted, and the old {move.path} is lost; "
                        f"reinstall the engine and remove {self._pending}."
                    )
            package_files.remove_stale(move.path)

    def _read(self, file: Path) -> list[_Move]:
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            journal = json.loads(file.read_bytes())
            moves = [
                _Move(real(self._root / m["path"]), m["before"], m["after"], self._pending / str(n))
                for n, m in enumerate(journal["moves"])
            ]
            if journal["format"] == FORMAT and all(self._may_change(m.path) for m in moves):
                return [] if self._was_upgraded(journal.get("release", ""), moves) else moves
        raise ToolgraftError(
            f"{file} is corrupt, or from a newer toolgraft; finish with that version, or reinstall "
            "the engine and remove the journal's folder."
        )

    def _was_upgraded(self, release: str, moves: Sequence[_Move]) -> bool:
        """After an upgrade nothing may be undone, since the release may have the same fix."""
        now = self._tree.release
        is_other = release.startswith(f"{now.engine.name}==") and release != str(now)
        return is_other and any(move.now() not in (move.before, move.after) for move in moves)

    def _may_change(self, path: Path) -> bool:
        # Engines in one environment share the journal, so any package there may be named.
        return any(
            folder in (self._state, self._tree.package)
            or (folder.parent == self._root and (folder / "__init__.py").is_file())
            for folder in path.parents
        )

    def _clear(self) -> None:
        if self._pending.exists():
            shutil.rmtree(self._pending)
        if self._state.exists() and {each.name for each in self._state.iterdir()} <= {".gitignore"}:
            shutil.rmtree(self._state)


def _expect(move: _Move, *digests: str | None) -> None:
    if move.now() not in digests:
        raise ToolgraftError(
            f"{move.path} does not have the expected hash, so nothing was changed; "
            "stop whatever else is writing to it, and run this again."
        )
