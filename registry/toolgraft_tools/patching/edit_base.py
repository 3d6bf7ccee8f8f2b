"""What a tree's files were before its local edits: a commit, or the published release."""

import re
from dataclasses import dataclass

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft._patches.apply import Read
from toolgraft._patches.tree import Tree, as_bytes, as_text, package_path, read_bytes
from toolgraft.catalog import Release
from toolgraft_tools.patching.checkout import Checkout
from toolgraft_tools.patching.released_files import Installation
from toolgraft_tools.releases import Mirror
from toolgraft_tools.releases.file_kinds import MAX_DATA_BYTES, is_data, is_small_text

_IGNORED_FILES = re.compile(r"(^|/)(__pycache__/|\.)|(\.pyc|\.orig|\.rej|\.bak|~)$")


@dataclass(frozen=True)
class Original:
    read: Read
    differing: list[str]
    """Files that may have been edited."""
    left_out: list[str]
    """Edited or new files that are outside the package, or of a kind that the mirror lacks."""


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
    found = {package + f.relative_to(tree.package).as_posix(): f for f in tree.package.rglob("*")}
    found = {
        p: file for p, file in found.items() if not _IGNORED_FILES.search(p) and file.is_file()
    }
    paths = {path for path in found if path.endswith(".py")}
    others = {
        path: file.read_bytes()
        for path, file in found.items()
        # Hashing the compiled kernels would take many seconds.
        if path not in paths and file.stat().st_size <= MAX_DATA_BYTES
    }
    paths |= {path for path, content in others.items() if is_data(path) and is_small_text(content)}
    if installation is None:
        snapshot = mirror.open(release).whole
        files = snapshot.read_many(p for p in snapshot.blobs if not _IGNORED_FILES.search(p))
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

    removed = {p for p in installation.hashes.keys() - found.keys() if not _IGNORED_FILES.search(p)}
    paths |= {
        p
        for p in removed
        if p.endswith(".py") or (is_data(p) and mirror.open(release).read(p) is not None)
    }
    edited = [path for path in paths if not installation.installed(path, as_bytes(tree.read(path)))]
    # A build of the engine may have data files that the published wheel lacks.
    unknown = {
        path
        for path in installation.hashes.keys() & filter(is_data, edited)
        if not installation.installed(path, mirror.open(release).read(path))
    }
    left_out = [
        path
        for path in sorted(found.keys() - (paths - unknown))
        if path not in installation.hashes
        or (path in others and not installation.installed(path, others[path]))
    ]
    return Original(read, [path for path in edited if path not in unknown], left_out)
