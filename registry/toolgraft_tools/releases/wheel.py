"""Reads a wheel's Python and data files, by HTTP range, since most of a wheel is compiled code."""

import io
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

import httpx

from toolgraft._errors import ToolgraftError
from toolgraft_tools.releases import web
from toolgraft_tools.releases.file_kinds import MAX_DATA_BYTES, is_data, is_small_text

MAX_WHEEL_BYTES = 4 << 30
MAX_SOURCE_BYTES = 512 << 20
MAX_REQUESTS = 64
_ATTEMPTS = 3
_GAP = 256 << 10
"""Zip members closer together than this are fetched in one request."""
_UNSAFE_PATH = re.compile(r'(^|/)(\.\.?|\.git|)(/|$)|[\x00-\x1f\\"]', re.IGNORECASE)

Span = tuple[int, int]


def local_sources(path: Path, package: str) -> dict[str, bytes]:
    with path.open("rb") as file:
        return _sources(file, str(path), package, lambda span: None)


def remote_sources(client: httpx.Client, address: str, package: str) -> dict[str, bytes]:
    with TemporaryFile() as copy:
        remote = _RemoteFile(client, address, copy)
        return _sources(remote, web.shown(address), package, remote.need)


def _sources(
    file: "IO[bytes] | _RemoteFile", origin: str, package: str, need: Callable[[Span], None]
) -> dict[str, bytes]:
    try:
        with ZipFile(file) as wheel:
            members = [each for each in wheel.infolist() if _is_wanted(each, package)]
            if not members:
                raise BadZipFile(f"it has no package {package}")
            if sum(member.file_size for member in members) > MAX_SOURCE_BYTES:
                raise BadZipFile(f"its source files are over {MAX_SOURCE_BYTES >> 20} MB")
            for span in _spans(members):
                need(span)
            files = ((member.filename, wheel.read(member)) for member in members)
            return {name: data for name, data in files if not is_data(name) or is_small_text(data)}
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ToolgraftError(f"{origin} is an invalid wheel ({error}); check your index.") from None


def _is_wanted(member: ZipInfo, package: str) -> bool:
    name = member.filename
    if not name.startswith(f"{package}/") or _UNSAFE_PATH.search(name):
        return False
    return name.endswith(".py") or (is_data(name) and member.file_size <= MAX_DATA_BYTES)


def _spans(members: list[ZipInfo]) -> list[Span]:
    gap = _GAP
    while True:
        spans: list[Span] = []
        for member in sorted(members, key=lambda member: member.header_offset):
            start = member.header_offset
            end = start + member.compress_size + 1024  # with room for its header
            if spans and start - spans[-1][1] < gap:
                start = spans.pop()[0]
            spans.append((start, end))
        if len(spans) <= MAX_REQUESTS // 4:
            return spans
        gap *= 2


class _RemoteFile:
    """A sparse local copy of a file, filled in as it is read."""

    def __init__(self, client: httpx.Client, address: str, copy: IO[bytes]) -> None:
        self._client, self._address, self._copy = client, address, copy
        self._held: list[Span] = []
        self._size = self._position = self._requests = 0
        self._fetch((0, 1))  # to learn the size, since not every index supports suffix ranges
        self.need((max(self._size - _GAP, 0), self._size))

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("negative position")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        self._position = self._size if size < 0 else max(min(start + size, self._size), start)
        self.need((start, self._position))
        self._copy.seek(start)
        return self._copy.read(self._position - start)

    def need(self, span: Span) -> None:
        start, end = span[0], min(span[1], self._size)
        if start < end and not any(low <= start and end <= high for low, high in self._held):
            self._fetch((start, end))

    def _fetch(self, span: Span) -> None:
        problem = f"it took over {MAX_REQUESTS} requests"
        for _ in range(min(_ATTEMPTS, MAX_REQUESTS - self._requests)):
            self._requests += 1
            try:
                return self._download(span)
            except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
                problem = web.reason(error)
        raise ToolgraftError(
            f"Cannot fetch {web.shown(self._address)} ({problem}); check the connection."
        )

    def _download(self, span: Span) -> None:
        headers = {"Range": f"bytes={span[0]}-{span[1] - 1}", "Accept-Encoding": "identity"}
        with self._client.stream("GET", self._address, headers=headers) as response:
            response.raise_for_status()
            part = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
            start = self._copy.seek(int(part[1]) if part else 0)  # else it ignored the range
            for piece in response.iter_bytes():
                if self._copy.tell() > MAX_WHEEL_BYTES:
                    raise ValueError(f"it is over {MAX_WHEEL_BYTES >> 30} GB")
                self._copy.write(piece)
        self._held.append((start, self._copy.tell()))
        self._size = int(part[2]) if part else self._copy.tell()
