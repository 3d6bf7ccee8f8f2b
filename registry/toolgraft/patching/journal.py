"""Changes several files so that a kill leaves them all old, or the next run makes them all new.

New contents are staged first. The journal then appears in one rename, which is the moment of
commitment. Each file is replaced by a rename too, so nothing is written through a hard link.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from toolgraft._errors import ToolgraftError
from toolgraft.patching.tree import read_bytes

FORMAT = 1
STATE_FOLDER = ".toolgraft"


def write_all(root: Path, contents: Mapping[Path, bytes | None]) -> None:
    """Give each file its new content; None removes it. The caller holds the lock on `root`."""
    pending = _pending(root)
    for path in contents:
        folder = next(parent for parent in path.parents if parent.exists())
        if not os.access(folder, os.W_OK):
            raise ToolgraftError(f"{folder} is not writable; run this as the user who owns it.")
    try:
        pending.mkdir(parents=True)
        (pending.parent / ".gitignore").write_text("*\n")
        moves = []
        for number, (path, content) in enumerate(contents.items()):
            if content is not None:
                _write_durably(pending / str(number), content)
                if path.exists():
                    shutil.copymode(path, pending / str(number))
            before, after = _digest(read_bytes(path)), _digest(content)
            moves.append({"path": os.path.relpath(path, root), "before": before, "after": after})
        _write_durably(pending / "draft", json.dumps({"format": FORMAT, "moves": moves}).encode())
        (pending / "draft").replace(pending / "journal.json")
    finally:
        recover(root)


def recover(root: Path) -> None:
    """Finish a committed change, or clear away one that was not committed."""
    pending = _pending(root)
    if not pending.exists():
        return
    if (pending / "journal.json").exists():
        _carry_out(root, _read_moves(pending / "journal.json"))
        (pending / "journal.json").unlink()
    shutil.rmtree(pending)
    if not any(pending.parent.rglob("*.patch")):
        shutil.rmtree(pending.parent)


def _read_moves(file: Path) -> list[dict[str, str]]:
    with suppress(ValueError, KeyError, TypeError):
        journal = json.loads(file.read_bytes())
        if journal["format"] == FORMAT:
            return list(journal["moves"])
    raise ToolgraftError(
        f"{file} is damaged, or from a newer toolgraft; finish with that version, or reinstall "
        "the engine and remove the journal's folder."
    )


def _carry_out(root: Path, moves: list[dict[str, str]]) -> None:
    for move in moves:
        if _digest(read_bytes(root / move["path"])) not in (move["before"], move["after"]):
            raise ToolgraftError(
                f"{root / move['path']} changed after a patch run was interrupted; "
                f"reinstall the engine and remove {_pending(root)}."
            )
    for number, move in enumerate(moves):
        path, staged = root / move["path"], _pending(root) / str(number)
        # Bytecode goes by size and whole seconds, which a quick change may leave the same.
        for bytecode in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
            with suppress(PermissionError):
                bytecode.unlink()
        if move["after"] is None:
            path.unlink(missing_ok=True)
        elif staged.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            staged.replace(path)


def _pending(root: Path) -> Path:
    return root / STATE_FOLDER / "pending"


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
