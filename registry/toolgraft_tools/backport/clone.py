"""Reads a commit or a range from a local clone, which has the whole files and so needs no base."""

import re
from pathlib import Path

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft.catalog import Engine, Release
from toolgraft_tools.backport.fix import Change, Fix
from toolgraft_tools.backport.selection import is_carried
from toolgraft_tools.backport.workspace import as_source
from toolgraft_tools.git import complaint, run_git
from toolgraft_tools.releases import Revision
from toolgraft_tools.releases.store import Repository

_RANGE = re.compile(r"\.\.\.?")
_RELEASE_TAG = re.compile(r"v[0-9]+(\.[0-9]+){2,}(\.post[0-9]+)?")


def has_revisions(repository: Path, revisions: str) -> bool:
    return bool(revisions) and all(_commit(repository, end) for end in _RANGE.split(revisions, 1))


def read_revisions(repository: Path, revisions: str, engine: Engine) -> Fix:
    """A commit counts against its first parent, and A..B against the commit where B left A."""
    folder = _git(repository, "rev-parse", "--absolute-git-dir").strip()
    ends = [_commit(repository, end) for end in _RANGE.split(revisions, 1)]
    if not all(ends):
        raise UsageError(f"The clone {repository} has no {revisions}; fetch it first.")
    last = ends[-1]
    if len(ends) == 2:
        first = _git(repository, "merge-base", *ends).strip()
    elif not (first := _commit(repository, f"{last}^")):
        raise UsageError(f"{revisions} has no parent in {repository}; fetch more of its history.")

    title = _git(repository, "log", "-1", "--no-show-signature", "--format=%s", last)
    fix = Fix(title, title, base=_first_release(repository, last, engine))
    fix.base_has_fix = fix.base is not None
    before, after = (Revision(Repository(Path(folder)), commit) for commit in (first, last))
    listing = _git(repository, "diff-tree", "-r", "-z", "-M", "--name-status", first, last)
    fields = iter(listing.split("\0")[:-1])
    for status in fields:
        old_path = next(fields)
        new_path = next(fields) if status[0] == "R" else old_path
        if is_carried(old_path, engine) and not is_carried(new_path, engine):
            status = "D"
        old, new = (
            as_source(tree.read(path) or b"") if is_carried(path, engine) else ""
            for tree, path in ((before, old_path), (after, new_path))
        )
        paths = None if status == "A" else old_path, None if status == "D" else new_path
        fix.changes.append(Change(*paths, old, new, before))
    return fix


def _first_release(repository: Path, commit: str, engine: Engine) -> Release | None:
    """Without it, a release that has since built on the fix would look like one that lacks it."""
    tags = _git(repository, "tag", "--no-column", "--contains", commit).split()
    versions = [Version(tag) for tag in tags if _RELEASE_TAG.fullmatch(tag)]
    return Release(engine, min(versions)) if versions else None


def _commit(repository: Path, name: str) -> str:
    arguments = ("--verify", "--quiet", "--end-of-options", f"{name or 'HEAD'}^{{commit}}")
    result = run_git("-C", repository, "rev-parse", *arguments)
    return "" if result.returncode else result.stdout.decode().strip()


def _git(repository: Path, *arguments: str) -> str:
    result = run_git("-C", repository, *arguments)
    if result.returncode:
        problem = complaint(result) or "the commits have no common ancestor"
        raise UsageError(f"Git cannot read that from {repository} ({problem}); check --repo.")
    return result.stdout.decode(errors="replace")
