"""Sorts a fix's files into those to backport, those to skip, and those that prevent a backport."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from toolgraft._errors import UsageError
from toolgraft._patches.tree import as_bytes, package_path
from toolgraft.catalog import Engine
from toolgraft_tools.backport.diff_headers import OpaqueDiff
from toolgraft_tools.backport.upstream_fix import Fix
from toolgraft_tools.releases.file_kinds import COMPILED, MAX_DATA_BYTES, is_data, is_small_text

_TESTS = re.compile(r"(^|/)(tests?/|conftest\.py$)")
_DOCS = re.compile(r"^(docs?[^/]*|examples?)/|\.(md|mdx|rst|ipynb|png|jpe?g|svg|gif)$")
_NOT_RUN = re.compile(r"^(\.[^/]*|benchmarks?|scripts|tools)/")
_REQUIREMENTS = re.compile(r"(^|/)(requirements[^/]*(/.*)?\.txt|pyproject[^/]*\.toml|setup\.py)$")


def select(fix: Fix, engine: Engine) -> None:
    """Leave in the fix only the package's Python and data files, under upstream's paths."""
    for diff in fix.diffs:
        diff.old_path = diff.old_path and upstream_path(diff.old_path, engine)
        diff.new_path = diff.new_path and upstream_path(diff.new_path, engine)
        if diff.old_path and diff.new_path and not is_backportable(diff.new_path, engine):
            # Moved out of the package, so for the package it is deleted.
            diff.new_path = None if is_backportable(diff.old_path, engine) else diff.new_path
    fix.diffs = [diff for diff in fix.diffs if _keeps(fix, diff.path, engine)]
    fix.changes = [
        replace(change, old_path=None, old="")
        if change.old_path and not is_backportable(change.old_path, engine)
        else change
        for change in fix.changes
        if _keeps(fix, change.path, engine)
    ]
    texts = [(each.path, each.new) for each in fix.changes]
    texts += [(each.path, "".join(hunk.new)) for each in fix.diffs for hunk in each.hunks]
    opaque = {
        path for path, text in texts if is_data(path) and not is_small_text(as_bytes(text) or b"")
    }
    for path in opaque | {each.path for each in fix.diffs if isinstance(each, OpaqueDiff)}:
        fix.refused[path] = f"not a text file of up to {MAX_DATA_BYTES >> 20} MB"
    fix.diffs = [diff for diff in fix.diffs if diff.path not in fix.refused]
    # A change of mode alone does nothing to a module.
    fix.diffs = [diff for diff in fix.diffs if diff.hunks or diff.old_path != diff.new_path]
    if not (fix.diffs or fix.changes or fix.refused):
        raise UsageError(
            f"The fix changes no Python code or data under {package_path(engine)}"
            f"{f' (it changes {min(fix.dropped)})' if fix.dropped else ''}; "
            "check the source and the engine in --to."
        )


def is_backportable(path: str, engine: Engine) -> bool:
    is_source = path.endswith(".py") or (is_data(path) and not path.startswith(engine.compiled))
    return path.startswith(package_path(engine)) and is_source and not why_not_run(path)


def why_not_run(path: str) -> str | None:
    """Why a server is the same without a change to this file, if it is."""
    if _TESTS.search(path):
        return "a test"
    if _DOCS.search(path):
        return "documentation"
    return "not in the installed package" if _NOT_RUN.match(path) else None


def _keeps(fix: Fix, path: str, engine: Engine) -> bool:
    if is_backportable(path, engine):
        return True
    if why := why_not_run(path):
        fix.dropped[path] = why
    elif COMPILED.search(path) or path.startswith(engine.compiled):
        fix.refused[path] = "compiled code, which a patch cannot rebuild"
    else:
        fix.dropped[path] = "not in the installed package"
        if _REQUIREMENTS.search(path):
            fix.warnings.append(f"The fix changes {path}; see whether it needs other packages.")
    return False


def upstream_path(path: str, engine: Engine) -> str:
    """Diffs are also made in site-packages, or between two unpacked trees."""
    parts = PurePosixPath(path).parts
    if ".." in parts or ".git" in parts or re.search(r'[\x00-\x1f\\"]', path):
        raise UsageError(f"The fix names the file {path}, which cannot be in a package.")
    path = re.sub(r".*/(site|dist)-packages/", "", "/".join(parts))
    if _TESTS.match(path) or _DOCS.match(path) or _NOT_RUN.match(path):
        return path
    for candidate in (path, path.partition("/")[2]):
        for full in (candidate, engine.source_prefix + candidate):
            if full.startswith(package_path(engine)) and not path.startswith(engine.compiled):
                return full
    return path
