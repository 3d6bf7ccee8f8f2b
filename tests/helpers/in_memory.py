"""Backports between small made-up releases, with no git and no disk."""

import io
from textwrap import dedent
from unittest.mock import patch

from packaging.specifiers import SpecifierSet

from patch_support import diff
from toolgraft._registry import installed
from toolgraft_tools.backport.base_release import find_base
from toolgraft_tools.backport.read_fix import read_fix
from toolgraft_tools.backport.run import Backport
from toolgraft_tools.releases import Mirror

PACKAGE = "python/sglang/"


def code(text):
    return dedent(text).lstrip("\n")


def release(version):
    return installed().release(f"sglang=={version}")


def diff_between(old, new):
    """Both are texts by their paths in the package."""
    paths = sorted(path for path in old | new if old.get(path) != new.get(path))
    return "".join(diff(path, old.get(path, ""), new.get(path, "")) for path in paths)


class MemorySnapshot:
    def __init__(self, version, files):
        self.release = release(version)
        # A text serves as its own id.
        self.blobs = {PACKAGE + path: text for path, text in {"__init__.py": "", **files}.items()}
        self.whole = self

    def read(self, path):
        return self.read_many([path]).get(path)

    def read_many(self, paths):
        return {path: self.blobs[path].encode() for path in paths if path in self.blobs}

    def containing(self, texts):
        return [path for path, text in self.blobs.items() if any(each in text for each in texts)]


class MemoryMirror(Mirror):
    def __init__(self, trees):
        snapshots = (MemorySnapshot(version, files) for version, files in trees.items())
        self._snapshots = {each.release: each for each in snapshots}

    def mirrored(self, engine):
        return sorted(self._snapshots, key=lambda each: each.version)

    def releases(self, engine, versions=""):
        return [each for each in self.mirrored(engine) if each.version in SpecifierSet(versions)]


def fix_from(text):
    with patch("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode()))):
        return read_fix("-", None, release(1).engine)


def backport(text, trees, targets):
    fix, mirror, releases = fix_from(text), MemoryMirror(trees), list(map(release, targets))
    find_base(fix, mirror, releases, None)
    return Backport(fix, releases, mirror, lambda _: None)


def carry(base, changes, target, later=None, bringing=False):
    """Backports `changes` to the files of release 2 to release 1. Release 3 has them."""
    fixed = base | changes
    trees = {1: target, 2: base, 3: fixed | (later or {})}
    (outcome,) = backport(diff_between(base, fixed), trees, [1]).apply(bringing)
    return outcome


def result(outcome):
    """The changed files of a backport that must have succeeded."""
    assert outcome.status == "carried", (outcome.conflicts, outcome.problems, outcome.refusal)
    return {path.removeprefix(PACKAGE): text for path, text in outcome.workspace.changed().items()}


def methods(outcome):
    return {how for placement in outcome.placements for how in placement.how}
