"""Reads a commit or a range from a local clone. That has complete files, so it needs no base."""

import re
from pathlib import Path

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft.catalog import Engine, Release
from toolgraft_tools.backport.file_filter import is_package_code
from toolgraft_tools.backport.upstream_fix import Change, Fix
from toolgraft_tools.backport.workspace import as_source
from toolgraft_tools.git import Repository
from toolgraft_tools.releases import Revision

_RANGE = re.compile(r"\.\.\.?")
_RELEASE_TAG = re.compile(r"v[0-9]+(\.[0-9]+){2,}(\.post[0-9]+)?")


def has_revisions(folder: Path, revisions: str) -> bool:
    return bool(revisions) and all(_ends(Repository(folder), revisions))


def read_revisions(folder: Path, revisions: str, engine: Engine) -> Fix:
    """A commit is compared with its first parent, and A..B with the merge base of A and B."""
    clone = Repository(folder, "check the clone in --repo, and fetch what it lacks")
    clone.git("rev-parse", "--git-dir")  # fails with git's own reason if this is no repository
    ends = _ends(clone, revisions)
    if not all(ends):
        raise UsageError(f"The clone {folder} does not have {revisions}; fetch it first.")
    last = ends[-1]
    if len(ends) == 2:
        if not (first := clone.git("merge-base", *ends, is_search=True).decode().strip()):
            raise clone.failure("the commits have no common ancestor")
    elif not (first := clone.find_commit(f"{last}^") or ""):
        raise UsageError(f"{revisions} has no parent in {folder}; fetch more of its history.")

    # A patch header must be valid UTF-8, which a commit's subject need not be.
    subject = clone.git("log", "-1", "--no-show-signature", "--format=%s", last)
    title = subject.decode(errors="replace")
    fix = Fix(title, title, base=_first_release(clone, last, engine))
    fix.base_has_fix = fix.base is not None
    before, after = Revision(clone, first), Revision(clone, last)
    listing = clone.git("diff-tree", "-r", "-z", "-M", "--name-status", first, last)
    fields = iter(listing.decode(errors="replace").split("\0")[:-1])
    for status in fields:
        old_path = next(fields)
        new_path = next(fields) if status[0] == "R" else old_path
        if is_package_code(old_path, engine) and not is_package_code(new_path, engine):
            status = "D"
        old, new = (
            as_source(tree.read(path) or b"") if is_package_code(path, engine) else ""
            for tree, path in ((before, old_path), (after, new_path))
        )
        paths = None if status == "A" else old_path, None if status == "D" else new_path
        fix.changes.append(Change(*paths, old, new, before))
    return fix


def _first_release(clone: Repository, commit: str, engine: Engine) -> Release | None:
    """Without it, a release that has since built on the fix would look like one that lacks it."""
    tags = clone.text("tag", "--no-column", "--contains", commit).split()
    versions = [Version(tag) for tag in tags if _RELEASE_TAG.fullmatch(tag)]
    return Release(engine, min(versions)) if versions else None


def _ends(clone: Repository, revisions: str) -> list[str]:
    """The commit at each end of a range, or "" where there is none. An open end is HEAD."""
    return [clone.find_commit(end or "HEAD") or "" for end in _RANGE.split(revisions, 1)]
