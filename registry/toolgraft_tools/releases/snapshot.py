"""The Python files of one mirrored release, by their paths in upstream's repository."""

from collections.abc import Iterable
from functools import cached_property
from io import BytesIO
from pathlib import Path

from toolgraft.catalog import Release
from toolgraft_tools.git import Repository
from toolgraft_tools.releases.store import Store


class Revision:
    """The files of one commit."""

    def __init__(self, repository: Repository, name: str) -> None:
        self._repository, self._name = repository, name

    @cached_property
    def blobs(self) -> dict[str, str]:
        """Git's id of each file. Equal ids are equal contents, in any release."""
        entries = _names(self._repository.git("ls-tree", "-rz", "--full-tree", self._name))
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
        answer = BytesIO(self._repository.git("cat-file", "--batch", stdin=request))
        contents = {}
        for path in wanted:
            size = answer.readline().split()[-1]
            if not size.isdigit():
                raise self._repository.failure(f"the content of {path} is missing")
            contents[path] = answer.read(int(size) + 1)[:-1]
        return contents


class Snapshot(Revision):
    def __init__(self, release: Release, store: Store) -> None:
        super().__init__(store, f"refs/tags/v{release.version}")
        self.release = release

    def containing(self, texts: Iterable[str]) -> list[str]:
        """The files that have any of these one-line texts."""
        patterns = "".join(f"{text}\n" for text in texts if text).encode(errors="replace")
        if not patterns:
            return []
        found = self._repository.git(
            "grep", "-lzF", "-f", "-", self._name, stdin=patterns, is_search=True
        )
        return [entry.removeprefix(f"{self._name}:") for entry in _names(found)]

    def export(self, folder: Path, paths: Iterable[str] | None = None) -> Path:
        """Write the files (default: all) as in a checkout. Returns the package's parent."""
        for path, content in self.read_many(self.blobs if paths is None else paths).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        return folder / self.release.engine.source_prefix

    def check_out(self, folder: Path, ignored: Iterable[str] = ()) -> None:
        """Make a git work tree that has the release as its one commit, with its tag."""
        commit = self._repository.git("rev-parse", self._name)
        folder.mkdir(parents=True, exist_ok=True)
        tree = Repository(folder, isolated=True)
        tree.git("init", "--quiet", "--template=")
        # Unlike a fetch, this spends no time on a search for deltas.
        pack = self._repository.git(
            "pack-objects", "-q", "--revs", "--window=0", "--stdout", stdin=commit
        )
        tree.git("index-pack", "--stdin", stdin=pack)
        tree.git("update-ref", self._name, commit.decode().strip())
        tree.git("checkout", "--quiet", "-b", "backport", self._name)
        (folder / ".git" / "info").mkdir(exist_ok=True)
        (folder / ".git" / "info" / "exclude").write_text("".join(f"{each}\n" for each in ignored))


def _names(listing: bytes) -> list[str]:
    return listing.decode(errors="replace").split("\0")[:-1]
