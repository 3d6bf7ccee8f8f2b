"""Writes edited files. Each keeps its owner, its permissions and its links."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import mkstemp

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.launch.files import Source


def save(changed: Sequence[tuple[Source, Source]]) -> dict[str, Path]:
    """Returns the backup of each file. Nothing is written unless all can be."""
    for old, _ in changed:
        path = Path(old.name)
        if not (path.is_file() and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            raise UsageError(
                f"Cannot write {path} and a backup beside it; run --fix as a user who may."
            )
        if path.read_bytes() != old.data:
            raise UsageError(f"{path} changed while it was being read; run --fix again.")
    backups = {old.name: _back_up(Path(old.name), old.data) for old, _ in changed}
    for _, new in changed:
        _replace(Path(new.name), new.data)
    return backups


def _back_up(path: Path, data: bytes) -> Path:
    for number in count():
        backup = path.with_name(f"{path.name}.bak{f'.{number}' if number else ''}")
        with suppress(FileExistsError):
            _write(os.open(backup, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), data)
            break
    _copy_rights(path, backup)
    return backup


def _replace(path: Path, data: bytes) -> None:
    """A new file takes the old one's name, since a shell may still be reading the old one."""
    descriptor, name = mkstemp(dir=path.parent, prefix=".toolgraft-")
    draft = Path(name)
    try:
        _write(descriptor, data)
        if _copy_rights(path, draft) and path.stat().st_nlink == 1:
            os.utime(draft)  # so that systemd sees that it has changed
            with suppress(OSError):  # the file is a mount of its own
                draft.replace(path)
                return
        _write(os.open(path, os.O_WRONLY), data)
    finally:
        draft.unlink(missing_ok=True)


def _write(descriptor: int, data: bytes) -> None:
    with os.fdopen(descriptor, "wb") as file:
        file.write(data)
        file.truncate()
        os.fsync(file)


def _copy_rights(original: Path, copy: Path) -> bool:
    """False if the copy cannot have that owner, and so stays private."""
    status = original.stat()
    try:
        os.chown(copy, status.st_uid, status.st_gid)
    except PermissionError:
        return False
    shutil.copystat(original, copy)
    return True
