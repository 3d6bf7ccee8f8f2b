"""Moves files into an installed Python package, keeping permissions and invalidating bytecode.

Files are replaced by a rename, so nothing is written through a hard link into an installer's cache.
"""

import errno
import glob
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

from toolgraft._errors import ToolgraftError
from toolgraft_tools.files import replacing

_UNCHECKED_BYTECODE = b"\1\0\0\0"  # the flags of PEP 552


def check_replaceable(path: Path) -> None:
    folder = next(parent for parent in path.parents if os.path.lexists(parent))
    if not folder.is_dir() or (path.exists() and not path.is_file()):
        blocker = path if folder.is_dir() else folder
        raise ToolgraftError(f"{blocker} is in the way of a patch; move it.")
    # Python ignores all other bytecode once its source is newer, so that need not be removable.
    trusted = [each for each in _bytecode(path) if each.read_bytes()[4:8] == _UNCHECKED_BYTECODE]
    for each in (folder, *(bytecode.parent for bytecode in trusted)):
        if not os.access(each, os.W_OK):
            raise ToolgraftError(
                f"{each} is not writable, so nothing was changed; run this as the user who owns "
                "it, or while the image is built."
            )


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # not every file system supports this
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def copy_permissions(path: Path, model: Path, executable: bool = False) -> None:
    """Give a file the owner and mode of another, so that the server's user can still read it."""
    status = model.stat()
    with suppress(OSError):  # only root may change the owner
        os.chown(path, status.st_uid, status.st_gid)
    mode = stat.S_IMODE(status.st_mode)
    path.chmod(mode | (mode & 0o444) >> 2 if executable else mode)


def make_newer(path: Path, older: Path) -> None:
    """Python validates bytecode by size and whole seconds, and we cannot find every cache."""
    time = max(path.stat().st_mtime, int(older.stat().st_mtime) + 1)
    os.utime(path, (time, time))


def keep_copy(path: Path, copy: Path) -> None:
    try:
        os.link(path, copy)
    except OSError:
        _copy(path, copy)


def move(source: Path, path: Path) -> None:
    for folder in reversed([parent for parent in path.parents if not parent.exists()]):
        folder.mkdir()
        copy_permissions(folder, folder.parent)
    try:
        source.replace(path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # The package is a mount of its own, as in a container.
        _copy(source, path)


def remove_stale(path: Path) -> None:
    """Remove what a change to this file leaves stale: its bytecode, and folders that it emptied."""
    for stale in filter(Path.exists, [_temporary(path), *_bytecode(path)]):
        with suppress(PermissionError):
            stale.unlink()
    if not path.exists():
        for folder in filter(Path.is_dir, [path.parent / "__pycache__", *path.parents]):
            if any(folder.iterdir()):
                break
            with suppress(OSError):  # such as a mount point
                folder.rmdir()
    sync_folder(next(filter(Path.exists, path.parents)))


def _bytecode(path: Path) -> Iterator[Path]:
    if path.suffix == ".py":
        # The second differs from the first under PYTHONPYCACHEPREFIX.
        for folder in {path.parent / "__pycache__", Path(cache_from_source(path)).parent}:
            yield from folder.glob(f"{glob.escape(path.stem)}.*.pyc")
        yield from filter(Path.is_file, [path.with_suffix(".pyc")])


def _temporary(path: Path) -> Path:
    return path.with_name(f".{path.name}.toolgraft")


def _copy(source: Path, copy: Path) -> None:
    with replacing(copy, temporary=_temporary(copy)) as file:
        file.write_bytes(source.read_bytes())
        copy_permissions(file, source)
        shutil.copystat(source, file)
