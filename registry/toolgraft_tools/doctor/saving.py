"""Writes edited files. Each keeps its owner, its permissions and its links."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.launch.sources import Source
from toolgraft_tools.files import replacing


def save(changed: Sequence[tuple[Source, Source]]) -> dict[str, Path]:
    """Write the files and return their backups. Nothing is written unless all are writable."""
    for old, _ in changed:
        path = Path(old.name)
        if not (path.is_file() and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            raise UsageError(
                f"Cannot write {path} and a backup beside it; run --fix with write access."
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
    with suppress(PermissionError):  # a backup that cannot have that owner stays private
        _copy_permissions(path, backup)
    return backup


def _replace(path: Path, data: bytes) -> None:
    """Rename a new file into place, because a shell may still be reading the old one."""
    if path.stat().st_nlink == 1:
        try:
            with replacing(path, 0o600) as temporary:
                temporary.write_bytes(data)
                _copy_permissions(path, temporary)
                os.utime(temporary)  # so that systemd sees that it has changed
            return
        except OSError as error:
            # Only a failed rename has a second file name: the file is then a mount of its own.
            if not isinstance(error, PermissionError) and error.filename2 is None:
                raise
    # Writing in place keeps what a rename cannot: hard links, another user's ownership, a mount.
    _write(os.open(path, os.O_WRONLY), data)


def _write(descriptor: int, data: bytes) -> None:
    with os.fdopen(descriptor, "wb") as file:
        file.write(data)
        file.truncate()
        os.fsync(file)


def _copy_permissions(original: Path, copy: Path) -> None:
    status = original.stat()
    os.chown(copy, status.st_uid, status.st_gid)
    shutil.copystat(original, copy)
