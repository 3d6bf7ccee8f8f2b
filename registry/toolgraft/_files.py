"""Reading users' text files."""

import codecs
from pathlib import Path

from toolgraft._errors import UsageError

MAX_FILE_BYTES = 64 * 1024 * 1024


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(MAX_FILE_BYTES + 1), str(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def decode(data: bytes, origin: str) -> str:
    """UTF-8, or UTF-16 with a byte order mark, as Windows saves it. Line ends stay as they are."""
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{origin} is over the limit of {MAX_FILE_BYTES >> 20} MB.")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(
            f"{origin} is not UTF-8 at byte {error.start}; save it as UTF-8."
        ) from None
