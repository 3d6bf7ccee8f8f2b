"""The bare git repository that holds an engine's releases.

The tag `vVERSION` has a release's Python files. `refs/whole/vVERSION` is a child of that commit,
which adds the data files. Toolgraft 0.1.0 wrote only the tag, so a mirror of its making is upgraded
by adding refs. No ref ever moves, so that is safe while others read, whichever version they run.
"""

from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from toolgraft_tools.files import creating_folder, locked
from toolgraft_tools.git import Repository
from toolgraft_tools.releases.file_kinds import is_data

MAX_PACKS = 8
"""Each fetched release is a pack without deltas. This many are worth a few seconds to repack."""


class Store(Repository):
    """Writers take turns. Readers need no lock, since git keeps every object reachable."""

    def __init__(self, folder: Path) -> None:
        advice = "check the disk, or remove this mirror to have it fetched again"
        super().__init__(folder, advice, bare=True, isolated=True)

    def versions(self) -> list[Version]:
        if not self.folder.exists():
            return []
        tags = self.text("for-each-ref", "--format=%(refname:strip=2)", "refs/tags/v[0-9]*")
        return sorted(map(Version, tags.split()))

    def has_data(self, version: Version) -> bool:
        return bool(self.text("for-each-ref", whole_ref(version)))

    def add(self, version: Version, files: Mapping[str, bytes], origin: str) -> None:
        """The refs appear last, so after a kill each is either complete or absent."""
        tag, stream = f"refs/tags/v{version}", []
        data = {path: content for path, content in files.items() if is_data(path)}
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(self.folder.parent):
            if not self.folder.exists():
                with creating_folder(self.folder) as new:
                    Store(new).git("init", "--quiet", "--bare", "--template=")
            if version not in self.versions():
                stream += _commit(tag, origin, {p: files[p] for p in files.keys() - data.keys()})
            if not self.has_data(version):
                stream += _commit(whole_ref(version), origin, data, parent=tag)
            if stream:
                # Neighbours in the stream are different files, so deltas would save little.
                options = ("--quiet", "--done", "--depth=0")
                command = ("-c", "fastimport.unpackLimit=0", "fast-import", *options)
                self.git(*command, stdin=b"".join([*stream, b"done\n"]))

    @property
    def needs_repacking(self) -> bool:
        return len(list(self._packs.glob("pack-*.pack"))) >= MAX_PACKS

    def repack(self) -> None:
        """Store files as deltas between releases, which takes about a quarter of the space."""
        with locked(self.folder.parent):
            if self.needs_repacking:  # and no other run has just done it
                for leftover in self._packs.glob("tmp_*"):  # of a run that was killed
                    leftover.unlink(missing_ok=True)
                self.git("repack", "-adnq", "--no-write-bitmap-index")

    @property
    def _packs(self) -> Path:
        return self.folder / "objects" / "pack"


def whole_ref(version: Version) -> str:
    return f"refs/whole/v{version}"


def _commit(ref: str, message: str, files: Mapping[str, bytes], parent: str = "") -> list[bytes]:
    # A fixed author and time give a release the same commit on every machine.
    stream = [f"commit {ref}\ncommitter toolgraft <> 0 +0000\n".encode(), *_data(message.encode())]
    stream += [f"from {parent}\n".encode()] if parent else []
    for path, content in sorted(files.items()):
        stream += [f"M 100644 inline {path}\n".encode(), *_data(content)]
    return stream


def _data(content: bytes) -> list[bytes]:
    return [b"data %d\n" % len(content), content, b"\n"]
