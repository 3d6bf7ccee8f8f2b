"""The Python files of one mirrored release, by their paths in upstream's repository."""

from collections.abc import Iterable
from functools import cached_property
from io import BytesIO
from pathlib import Path

from toolgraft.catalog import Release
from toolgraft.releases.store import Store


class Snapshot:
    def __init__(self, release: Release, store: Store) -> None:
        self.release = release
        self._store = store
        self._tag = f"refs/tags/v{release.version}"

    @cached_property
    def blobs(self) -> dict[str, str]:
        """Git's id of each file. Equal ids are equal contents, in any release."""
        entries = self._store.git("ls-tree", "-r", "-z", self._tag).decode().split("\0")[:-1]
        pairs = (entry.split("\t", 1) for entry in entries)
        return {path: details.rpartition(" ")[2] for details, path in pairs}

    def read(self, path: str) -> bytes | None:
        return self.read_many([path]).get(path)

    def read_many(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Those of the files that the release has, with one run of git."""
        wanted = [path for path in paths if path in self.blobs]
        if not wanted:
            return {}
        request = "".join(f"{self.blobs[path]}\n" for path in wanted).encode()
        answer = BytesIO(self._store.git("cat-file", "--batch", stdin=request))
        return {path: answer.read(int(answer.readline().split()[2]) + 1)[:-1] for path in wanted}

    def containing(self, texts: Iterable[str]) -> list[str]:
        """The files that have any of these one-line texts."""
        patterns = "".join(f"{text}\n" for text in texts if text).encode(errors="replace")
        if not patterns:
            return []
        found = self._store.git("grep", "-lzF", "-f", "-", self._tag, stdin=patterns)
        return [entry.removeprefix(f"{self._tag}:") for entry in found.decode().split("\0")[:-1]]

    def export(self, folder: Path, paths: Iterable[str] | None = None) -> Path:
        """Write the files (default: all) as in a checkout. Returns the package's parent."""
        for path, content in self.read_many(self.blobs if paths is None else paths).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        return folder / self.release.engine.source_prefix
