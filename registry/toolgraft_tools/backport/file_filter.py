"""Sorts a fix's files into those to backport, those to skip, and those that prevent a backport."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from toolgraft._errors import UsageError
from toolgraft._patches.tree import package_path
from toolgraft.catalog import Engine
from toolgraft_tools.backport.upstream_fix import Fix

_TESTS = re.compile(r"(^|/)(tests?/|conftest\.py$)")
_DOCS = re.compile(r"^(docs?[^/]*|examples?)/|\.(md|mdx|rst|ipynb|png|jpe?g|svg|gif)$")
_NOT_RUN = re.compile(r"^(\.[^/]*|benchmarks?|scripts|tools)/")
_COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|inl|cu|cuh|hip|metal|rs|go|pyx|pxd|so|cubin|cmake)$"
    r"|(^|/)(CMakeLists\.txt|Cargo\.(toml|lock))$"
)
_REQUIREMENTS = re.compile(r"(^|/)(requirements[^/]*(/.*)?\.txt|pyproject[^/]*\.toml|setup\.py)$")


def select(fix: Fix, engine: Engine) -> None:
    """Leave in the fix only the package's Python files, under upstream's paths."""
    for diff in fix.diffs:
        diff.old_path = diff.old_path and _upstream_path(diff.old_path, engine)
        diff.new_path = diff.new_path and _upstream_path(diff.new_path, engine)
        if diff.old_path and diff.new_path and not is_package_code(diff.new_path, engine):
            # Moved out of the package, so for the package it is deleted.
            diff.new_path = None if is_package_code(diff.old_path, engine) else diff.new_path
    fix.diffs = [diff for diff in fix.diffs if _keeps(fix, diff.path, engine)]
    fix.changes = [
        replace(change, old_path=None, old="")
        if change.old_path and not is_package_code(change.old_path, engine)
        else change
        for change in fix.changes
        if _keeps(fix, change.path, engine)
    ]
    # A change of mode alone does nothing to a module.
    fix.diffs = [diff for diff in fix.diffs if diff.hunks or diff.old_path != diff.new_path]
    if not (fix.diffs or fix.changes or fix.refused):
        raise UsageError(
            f"The fix changes no Python code under {package_path(engine)}"
            f"{f' (it changes {min(fix.dropped)})' if fix.dropped else ''}; "
            "check the source and the engine in --to."
        )


def is_package_code(path: str, engine: Engine) -> bool:
    return (
        path.startswith(package_path(engine)) and path.endswith(".py") and not _TESTS.search(path)
    )


def _keeps(fix: Fix, path: str, engine: Engine) -> bool:
    if is_package_code(path, engine):
        return True
    if _TESTS.search(path):
        fix.dropped[path] = "a test"
    elif _DOCS.search(path):
        fix.dropped[path] = "documentation"
    elif not _NOT_RUN.match(path) and (_COMPILED.search(path) or path.startswith(engine.compiled)):
        fix.refused[path] = "compiled code, which a patch cannot rebuild"
    elif path.startswith(package_path(engine)) and not path.endswith(".pyi"):
        fix.refused[path] = "not a Python file, and the mirror has only Python files"
    else:
        fix.dropped[path] = "not in the installed package"
        if _REQUIREMENTS.search(path):
            fix.warnings.append(f"The fix changes {path}; see whether it needs other packages.")
    return False


def _upstream_path(path: str, engine: Engine) -> str:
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
