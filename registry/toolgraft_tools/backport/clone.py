"""Reads a commit or a range from a local clone. That has complete files, so it needs no base."""

import re
from pathlib import Path

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft._patches.diff import FileDiff
from toolgraft.catalog import Engine, Release
from toolgraft_tools.backport.diff_headers import parse_commits
from toolgraft_tools.backport.file_filter import is_backportable
from toolgraft_tools.backport.upstream_fix import Change, Fix
from toolgraft_tools.backport.workspace import as_source
from toolgraft_tools.git import Repository
from toolgraft_tools.patching.mail import Origin, squashed
from toolgraft_tools.releases import Revision

_RANGE = re.compile(r"\.\.\.?")
_RELEASE_TAG = re.compile(r"v[0-9]+(\.[0-9]+){2,}(\.post[0-9]+)?")


def has_revisions(folder: Path, revisions: str) -> bool:
    return bool(revisions) and all(_ends(Repository(folder), revisions))


def read_commits(folder: Path, revisions: str) -> list[tuple[Origin, list[FileDiff]]]:
    """Each commit of a range, oldest first, as it changes its first parent."""
    clone, first, last = _open(folder, revisions)
    commits = []
    for origin in _log(clone, first, last, "--first-parent"):
        options = "-p", "--no-renames", "--no-ext-diff", "--no-textconv"
        diff = clone.text("diff-tree", *options, f"{origin.commit}^", f"{origin.commit}")
        commits += [(origin, diffs) for _, diffs in parse_commits(diff)]
    return commits


def _open(folder: Path, revisions: str) -> tuple[Repository, str, str]:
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
    return clone, first, last


def _log(clone: Repository, first: str, last: str, option: str) -> list[Origin]:
    shape = "--format=%s%x00%an <%ae>%x00%aI%x00%b%x00%H"
    options = "-z", "--reverse", "--no-show-signature", "--encoding=UTF-8", option, shape
    # A patch header must be valid UTF-8, which a commit's message need not be.
    fields = clone.git("log", *options, f"{first}..{last}").decode(errors="replace").split("\0")
    return [
        Origin(*(each.rstrip() for each in fields[at : at + 5]))
        for at in range(0, len(fields) - 1, 5)
    ]


def read_revisions(folder: Path, revisions: str, engine: Engine) -> Fix:
    clone, first, last = _open(folder, revisions)
    title = clone.git("log", "-1", "--no-show-signature", "--format=%s", last).decode(
        errors="replace"
    )
    fix = Fix(title, title, base=_first_release(clone, last, engine))
    commits = _log(clone, first, last, "--no-merges")
    fix.origin = squashed(commits[-1:] + commits[:-1])  # the title is the last one's
    fix.base_has_fix = fix.base is not None
    before, after = Revision(clone, first), Revision(clone, last)
    listing = clone.git("diff-tree", "-r", "-z", "-M", "--name-status", first, last)
    fields = iter(listing.decode(errors="replace").split("\0")[:-1])
    for status in fields:
        old_path = next(fields)
        new_path = next(fields) if status[0] == "R" else old_path
        if is_backportable(old_path, engine) and not is_backportable(new_path, engine):
            status = "D"
        old, new = (
            as_source(tree.read(path) or b"") if is_backportable(path, engine) else ""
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
