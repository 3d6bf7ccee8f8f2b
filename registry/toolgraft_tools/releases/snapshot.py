"""The files of one mirrored release, by their paths in upstream's repository."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from io import BytesIO
from pathlib import Path

from toolgraft.catalog import Release
from toolgraft_tools.git import Repository
from toolgraft_tools.releases.file_kinds import is_data
from toolgraft_tools.releases.store import Store, whole_ref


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

    @property
    def whole(self) -> "Revision":
        """The same, with any data files in `blobs` too."""
        return self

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
    """`blobs` lists only the Python files, which are all that most callers need."""

    def __init__(self, release: Release, store: Store, add_data: Callable[[Release], None]) -> None:
        super().__init__(store, f"refs/tags/v{release.version}")
        self.release, self._store, self._add_data = release, store, add_data

    @cached_property
    def whole(self) -> Revision:
        if not self._store.has_data(self.release.version):
            self._add_data(self.release)
        return Revision(self._store, whole_ref(self.release.version))

    def read_many(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = list(paths)
        if any(map(is_data, wanted)):
            return self.whole.read_many(wanted)
        return super().read_many(wanted)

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
        for path, content in self.read_many(self.whole.blobs if paths is None else paths).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        return folder / self.release.engine.source_prefix

    def check_out(self, folder: Path, paths: Iterable[str]) -> Repository:
        """Make a sparse git work tree of the release, with its tag.

        It holds only these files. Git reads the others from the mirror if they are asked for.
        """
        paths = sorted(paths)
        source = self.whole if any(map(is_data, paths)) else self
        commit = self._repository.git("rev-parse", source._name)
        folder.mkdir(parents=True, exist_ok=True)
        tree, settings = Repository(folder, isolated=True), folder / ".git"
        tree.git("init", "--quiet", "--template=", "--initial-branch=backport")
        # With its own copy of these, it can be finished without the mirror, on any machine.
        needed = self._repository.git("rev-list", "--objects", "--filter=blob:none", source._name)
        needed += "".join(f"{source.blobs[p]}\n" for p in paths if p in source.blobs).encode()
        pack = self._repository.git("pack-objects", "-q", "--window=0", "--stdout", stdin=needed)
        tree.git("index-pack", "--stdin", stdin=pack)
        objects = self._repository.folder.absolute() / "objects"
        (settings / "objects" / "info" / "alternates").write_text(f"{objects}\n")
        for ref in ("HEAD", self._name):
            tree.git("update-ref", ref, commit.decode().strip())
        patterns = "".join("/" + re.sub(r"[][*? ]", r"\\\g<0>", path) + "\n" for path in paths)
        (settings / "info").mkdir(exist_ok=True)
        (settings / "info" / "sparse-checkout").write_text(patterns, "utf-8")
        tree.git("config", "core.sparseCheckout", "true")
        tree.git("read-tree", "-mu", "HEAD")
        return tree


def _names(listing: bytes) -> list[str]:
    return listing.decode(errors="replace").split("\0")[:-1]
