"""Opens the input as text that encodes back to the same bytes, and writes the output atomically."""

import gzip
import io
import os
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft_tools.files import encoding_of, replacing

STANDARD_STREAM = Path("-")
_BUFFER_BYTES = 1 << 20
_GZIP_LEVEL = 3  # the default, 9, would take longer than the repair
_OTHER_KINDS = {
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xfd7zXZ": "xz",
    b"BZh": "bzip2",
    b"PK\x03\x04": "zip",
    b"PAR1": "Parquet",
}


@dataclass(frozen=True)
class Input:
    text: io.TextIOWrapper
    stored: IO[bytes]

    @property
    def share_read(self) -> float | None:
        """The fraction read so far, or None for a pipe."""
        size = os.fstat(self.stored.fileno()).st_size
        return self.stored.tell() / size if size and self.stored.seekable() else None


@contextmanager
def reading(path: Path) -> Iterator[Input]:
    with ExitStack() as stack:
        try:
            name = 0 if path == STANDARD_STREAM else path
            stored = stack.enter_context(open(name, "rb", _BUFFER_BYTES, closefd=name is path))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        try:
            data: Any = stored
            if data.peek(2).startswith(b"\x1f\x8b"):
                data = stack.enter_context(gzip.GzipFile(fileobj=stored))
            start = data.peek(8)
            for magic, kind in _OTHER_KINDS.items():
                if start.startswith(magic):
                    raise UsageError(f"{path} is a {kind} file; give JSONL, plain or gzipped.")
            # A byte order mark stays in the text, and so do bytes that are not UTF-8.
            encoding = encoding_of(start)
            errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
            text = stack.enter_context(io.TextIOWrapper(data, encoding, errors, newline=""))
            yield Input(text, stored)
        except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeDecodeError) as error:
            raise UsageError(
                f"{path} is truncated or corrupt ({error}), so nothing was written; get a "
                "complete copy, or unpack what is left of it."
            ) from None


@contextmanager
def writing(path: Path, source: Input) -> Iterator[IO[str]]:
    """Open the output in the input's encoding. It appears only if the block succeeds."""
    target = _checked_target(path, source)
    try:
        with (
            replacing(target, _mode(source)) as partial,
            partial.open("wb", _BUFFER_BYTES) as stored,
        ):
            if target.exists():
                shutil.copymode(target, partial)
            data: Any = stored
            if path.suffix.lower() == ".gz":
                data = gzip.GzipFile("", "wb", _GZIP_LEVEL, stored, mtime=0)
            with io.TextIOWrapper(data, source.text.encoding, source.text.errors, "") as text:
                yield text
    except gzip.BadGzipFile:
        raise  # it comes from the input, and `reading` reports it
    except OSError as error:
        raise ToolgraftError(f"Cannot write {path}: {error.strerror or error}.") from None


def _mode(source: Input) -> int:
    """Return permissions for a new output that are no wider than those of the input."""
    mode = os.fstat(source.stored.fileno()).st_mode
    return (mode & 0o666) | 0o600 if stat.S_ISREG(mode) else 0o666


def _checked_target(path: Path, source: Input) -> Path:
    if path == STANDARD_STREAM:
        raise UsageError("Standard output is not supported; give -o a file name.")
    target = Path(os.path.realpath(path))
    try:
        existing = target.stat()
    except FileNotFoundError:
        return target
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    if os.path.samestat(existing, os.fstat(source.stored.fileno())):
        raise UsageError(f"{path} is the input, which is never overwritten; give -o another file.")
    if not stat.S_ISREG(existing.st_mode):
        raise UsageError(f"{path} is not a regular file; give -o a file name.")
    return target
