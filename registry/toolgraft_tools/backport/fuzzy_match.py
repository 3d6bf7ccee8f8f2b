"""Applies an upstream diff to a release's file, ignoring formatting if necessary.

This only recovers the files before and after a fix. Patch files are always applied exactly.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum
from itertools import accumulate

from toolgraft._patches.apply import occurrences
from toolgraft._patches.diff import Hunk, split_lines
from toolgraft_tools.backport.statements import indent_of, shift_line


class Match(Enum):
    """How closely a hunk must match. The values, which the report shows, say what is ignored."""

    EXACT = None
    REFORMATTED = "ignoring formatting"
    NEAR = "ignoring formatting and the outer context lines"


def apply_hunks(text: str, hunks: Sequence[Hunk], match: Match) -> tuple[str, int] | None:
    """The new text, and the hunks' total distance from their stated line numbers."""
    lines, result, done, distance = split_lines(text), [], 0, 0
    for hunk in hunks:
        if match is Match.EXACT:
            places = list(_exact_places(lines, hunk))
        else:
            places = list(
                _reformatted_places(lines, _trimmed(hunk) if match is Match.NEAR else hunk)
            )
        if len(places) != 1 or places[0][0] < done:
            return None
        start, end, replacement = places[0]
        result += [*lines[done:start], *replacement]
        done, distance = end, distance + abs(start - hunk.old_start)
    return "".join([*result, *lines[done:]]), distance


Place = tuple[int, int, list[str]]


def _exact_places(lines: list[str], hunk: Hunk) -> Iterator[Place]:
    """Unlike in a patch file, a hunk may have no context, as from `git diff -U0`."""
    starts = occurrences(lines, hunk.old)
    if hunk.signs.startswith(" ") and hunk.signs.endswith("+"):  # it appends to the file
        starts = [at for at in starts if at + len(hunk.old) == len(lines)]
    for at in [hunk.old_start] if hunk.old_start in starts else starts:
        yield at, at + len(hunk.old), list(hunk.new)


def _reformatted_places(lines: list[str], hunk: Hunk) -> Iterator[Place]:
    """Ignores whitespace and the kind of quotes, so lines may be wrapped differently."""
    squashed = [_squash(line) for line in lines]
    offsets = [0, *accumulate(map(len, squashed))]
    first_line = {offset: at for at, offset in enumerate(offsets)}
    after_line = {offset: at for at, offset in reversed(list(enumerate(offsets)))}
    head, tail = _context(hunk)
    core = _without(hunk, head, tail)
    above, removed, wanted = (_squash("".join(s)) for s in (hunk.old[:head], core.old, hunk.old))
    solid = [line for line in hunk.old if line.strip()]
    for found in re.finditer(f"(?={re.escape(wanted)})", "".join(squashed)) if wanted else ():
        origin, start = found.start(), found.start() + len(above)
        if not {origin, start, start + len(removed), origin + len(wanted)} <= first_line.keys():
            continue
        shift = indent_of(lines[first_line[origin]]) - indent_of(solid[0])
        there = lines[first_line[origin] : after_line[origin + len(wanted)]]
        levels = {(_squash(line), indent_of(line) - shift) for line in there}
        texts = {text for text, _ in levels}
        # Lines that are wrapped alike must also be nested alike.
        if all((_squash(s), indent_of(s)) in levels or _squash(s) not in texts for s in solid):
            low = (first_line if removed else after_line)[start]
            high = after_line[start + len(removed)]
            yield low, high, [shift_line(line, shift) for line in core.new]


def _trimmed(hunk: Hunk) -> Hunk:
    """The hunk with context only as far as the nearest line with a word, on each side."""
    head, tail = _context(hunk)
    above, below = hunk.old[:head], hunk.old[::-1][:tail]  # both from the outside inward
    cuts = (
        max((at for at, line in enumerate(side) if re.search(r"\w", line)), default=0)
        for side in (above, below)
    )
    return _without(hunk, *cuts)


def _context(hunk: Hunk) -> tuple[int, int]:
    """How many context lines are above the first change, and below the last."""
    size = len(hunk.signs)
    return size - len(hunk.signs.lstrip(" ")), size - len(hunk.signs.rstrip(" "))


def _without(hunk: Hunk, head: int, tail: int) -> Hunk:
    part = slice(head, -tail or None)
    return replace(hunk, old=hunk.old[part], new=hunk.new[part], signs=hunk.signs[part])


def _squash(text: str) -> str:
    return "".join(text.split()).replace("'", '"')
