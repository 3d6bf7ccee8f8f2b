"""Places changes to data files, such as JSON configs and Jinja templates, line by line."""

import json
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise
from posixpath import basename, dirname, join

from toolgraft._patches.diff import split_lines
from toolgraft_tools.backport.outcome import Problem
from toolgraft_tools.backport.upstream_fix import Change
from toolgraft_tools.backport.workspace import Workspace

_Run = tuple[int, int, list[str]]
"""Where a run of changed lines starts and stops in the old text, and what replaces it."""


def locate(path: str, change: Change, target: Workspace) -> str:
    """A data file's path in the target, where its folder may have moved."""
    folder, theirs = dirname(path), target.sources.revision.whole.blobs
    if change.upstream is None or any(dirname(each) == folder for each in theirs):
        return path
    ours = change.upstream.whole.blobs
    neighbours = {basename(each) for each in ours if dirname(each) == folder} - {"__init__.py"}
    moved = (dirname(each) for each in theirs if basename(each) in neighbours and each not in ours)
    ranked = Counter(moved).most_common(2)
    if ranked and (len(ranked) == 1 or ranked[0][1] > ranked[1][1]):
        return join(ranked[0][0], basename(path))
    return path


def merge(old: str, new: str, there: str) -> str | None:
    """Both sides' changes to `old`, or None if they differ on the same or adjacent lines."""
    lines = split_lines(old)
    theirs = _runs(lines, there)
    runs = sorted(theirs + [run for run in _runs(lines, new) if run not in theirs])
    if any(one[1] >= other[0] for one, other in pairwise(runs)):
        return None
    for start, stop, replacement in reversed(runs):
        lines[start:stop] = replacement
    return "".join(lines)


def _runs(old: list[str], text: str) -> list[_Run]:
    new = split_lines(text)
    opcodes = SequenceMatcher(None, old, new, autojunk=len(old) > 2000).get_opcodes()
    return [(a, b, new[c:d]) for kind, a, b, c, d in opcodes if kind != "equal"]


def json_errors(after: Workspace) -> Iterator[Problem]:
    for path, text in after.changed().items():
        is_checked = path.endswith(".json") and text is not None
        if (
            is_checked
            and (error := _json_error(text))
            and not _json_error(after.sources.read(path))
        ):
            yield Problem(path, getattr(error, "lineno", None), "", "it is not valid JSON")


def _json_error(text: str | None) -> Exception | None:
    try:
        json.loads("{}" if text is None else text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        return error
    return None
