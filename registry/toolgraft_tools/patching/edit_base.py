"""What a tree's files were before its local edits: a commit, or the published release."""

import re
from dataclasses import dataclass

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft._patches.apply import Read
from toolgraft._patches.tree import Tree, as_bytes, as_text, from_root, package_path, read_bytes
from toolgraft.catalog import Release
from toolgraft_tools.patching.checkout import Checkout
from toolgraft_tools.patching.released_files import Installation
from toolgraft_tools.releases import Mirror

_IGNORED_FILES = re.compile(r"(^|/)(__pycache__/|\.)|(\.pyc|\.orig|\.rej|\.bak|~)$")
_MAX_HAND_EDITED_BYTES = 1 << 20  # hashing the compiled kernels would take many seconds


@dataclass(frozen=True)
class Original:
    read: Read
    differing: list[str]
    """Files that may have been edited."""
    left_out: list[str]
    """Edited files that are outside the package, or whose originals the mirror does not have."""


def find_original(tree: Tree, mirror: Mirror, base: str | None) -> Original:
    engine = tree.release.engine
    installation = Installation.at(engine, tree.root)
    if (base or not installation) and (checkout := Checkout.around(engine, tree.root)):
        return _committed(checkout, base or "HEAD")
    if base:
        raise UsageError(f"{tree.root} is not a git checkout; leave out --base.")
    return _released(tree, mirror, installation)


def _committed(checkout: Checkout, base: str) -> Original:
    git = checkout.repository.text
    if (commit := checkout.repository.find_commit(base)) is None:
        raise UsageError(f"{checkout.top} has no commit {base}; name one with --base.")
    tracked = git("diff", "--name-only", "--no-renames", "-z", commit, "--").split("\0")
    untracked = git("ls-files", "--others", "--exclude-standard", "-z").split("\0")
    files = [*tracked[:-1], *(path for path in untracked[:-1] if not _IGNORED_FILES.search(path))]
    engine, prefix = checkout.engine, checkout.prefix
    inside = [path for path in files if path.startswith(f"{prefix}{engine.name}/")]
    return Original(
        checkout.reader(commit),
        [engine.source_prefix + path.removeprefix(prefix) for path in inside],
        [path for path in tracked[:-1] if path not in inside],
    )


def _released(tree: Tree, mirror: Mirror, installation: Installation | None) -> Original:
    """The mirror has the originals. The installer's hashes say which are needed, and check them."""
    engine = tree.release.engine
    release = Release(engine, Version(tree.release.version.public))
    package = package_path(engine)
    found = (file.relative_to(tree.package).as_posix() for file in tree.package.rglob("*.py"))
    paths = {package + path for path in found if not _IGNORED_FILES.search(path)}
    if installation is None:
        snapshot = mirror.open(release)
        files = snapshot.read_many(snapshot.blobs)
        return Original(lambda path: as_text(files.get(path)), [*paths, *files], [])

    def read(path: str) -> str | None:
        for content in (read_bytes(tree.locate(path)), None):
            if installation.installed(path, content):
                return as_text(content)
        content = mirror.open(release).read(path)
        if not installation.installed(path, content):
            raise UsageError(
                f"The installed {path} did not come from the published {release}, so its "
                "original is unknown; make the edits in a checkout."
            )
        return as_text(content)

    paths.update(path for path in installation.hashes if path.endswith(".py"))
    edited = [path for path in paths if not installation.installed(path, as_bytes(tree.read(path)))]
    data = {
        path: tree.root / from_root(engine, path) for path in installation.hashes.keys() - paths
    }
    left_out = [
        path
        for path, file in sorted(data.items())
        if file.is_file()
        and file.stat().st_size < _MAX_HAND_EDITED_BYTES
        and not _IGNORED_FILES.search(path)
        and not installation.installed(path, file.read_bytes())
    ]
    return Original(read, edited, left_out)
