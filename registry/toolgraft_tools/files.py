"""Replacing files atomically, locking folders, and detecting encodings."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: Path, mode: int = 0o666, temporary: Path | None = None) -> Iterator[Path]:
    """Yield an empty file, which is synced and renamed to `path` if the block succeeds.

    Readers see the old content or the new, never a part. The rename replaces a symlink at `path`
    and does not write through a hard link. The new file has `mode` less the umask, unless the
    block changes that. A caller that cleans up after a killed run names the `temporary` file.
    """
    if temporary is None:
        temporary = path.with_name(f".toolgraft-{os.urandom(6).hex()}.partial")
    elif os.path.lexists(temporary):
        temporary.unlink()
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        try:
            yield temporary
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def replace_text(path: Path, text: str, temporary: Path | None = None) -> None:
    with replacing(path, temporary=temporary) as file:
        file.write_bytes(text.encode())


@contextmanager
def creating_folder(path: Path) -> Iterator[Path]:
    """Yield a path at which to build a folder, which is renamed to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".toolgraft-") as scratch:
        yield Path(scratch, "new")
        Path(scratch, "new").rename(path)


def encoding_of(data: bytes) -> str:
    """Return a codec that keeps the byte order mark, so that the text encodes to the same bytes."""
    utf16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    return utf16.get(data[:2], "utf-8")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for an exclusive lock on the folder. This leaves no lock file in it."""
    import fcntl  # not on Windows, where parsing still works

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
