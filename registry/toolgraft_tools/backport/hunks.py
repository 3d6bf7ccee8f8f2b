"""Applies a diff's hunks to a text, each only where it has a single place."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import accumulate

from toolgraft._patches.diff import split_lines
from toolgraft_tools.backport.diffs import Hunk
from toolgraft_tools.backport.statements import indent_of, shift_line


class Match(Enum):
    """How nearly a hunk's lines must be in the text. The values say what is overlooked."""

    EXACT = None
    BLIND = "ignoring formatting"
    NEAR = "ignoring formatting and the outer context lines"


def apply_hunks(text: str, hunks: Sequence[Hunk], match: Match) -> tuple[str, int] | None:
    """The new text, and how many lines off their numbers the hunks were."""
    lines, result, done, distance = split_lines(text), [], 0, 0
    for hunk in hunks:
        if match is Match.EXACT:
            places = list(_exact_places(lines, hunk))
        else:
            places = list(_blind_places(lines, _trimmed(hunk) if match is Match.NEAR else hunk))
        if len(places) != 1 or places[0][0] < done:
            return None
        start, end, replacement = places[0]
        result += [*lines[done:start], *replacement]
        done, distance = end, distance + abs(start - hunk.old_line)
    return "".join([*result, *lines[done:]]), distance


Place = tuple[int, int, list[str]]


def _exact_places(lines: list[str], hunk: Hunk) -> Iterator[Place]:
    old = hunk.side("-")
    if not old:  # a diff with no context, which has nothing to go by but its number
        starts = [] if lines else [0]
    else:
        starts = [at for at, line in enumerate(lines) if line == old[0]]
        starts = [at for at in starts if lines[at : at + len(old)] == old]
    signs = "".join(sign for sign, _ in hunk.lines)
    if signs.startswith(" ") and signs.endswith("+"):  # git gives context wherever there is any
        starts = [at for at in starts if at + len(old) == len(lines)]
    for at in [hunk.old_line] if hunk.old_line in starts else starts:
        yield at, at + len(old), hunk.side("+")


def _blind_places(lines: list[str], hunk: Hunk) -> Iterator[Place]:
    """Matches with whitespace and the kind of quotes left out, so lines may be wrapped anew."""
    squashed = [_squash(line) for line in lines]
    offsets = [0, *accumulate(map(len, squashed))]
    first_line = {offset: at for at, offset in enumerate(offsets)}
    after_line = {offset: at for at, offset in reversed(list(enumerate(offsets)))}
    signs = "".join(sign for sign, _ in hunk.lines)
    head, tail = len(signs) - len(signs.lstrip(" ")), len(signs.rstrip(" "))
    core = Hunk(0, 0, hunk.lines[head:tail])
    above = _squash("".join(text for _, text in hunk.lines[:head]))
    removed, wanted = (_squash("".join(each.side("-"))) for each in (core, hunk))
    solid = [line for line in hunk.side("-") if line.strip()]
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
            yield low, high, [shift_line(line, shift) for line in core.side("+")]


def _trimmed(hunk: Hunk) -> Hunk:
    """The hunk with context only as far as the nearest line with a word, on each side."""
    changed = [at for at, (sign, _) in enumerate(hunk.lines) if sign != " "] or [0]
    worded = [at for at, (_, text) in enumerate(hunk.lines) if re.search(r"\w", text)]
    start = max((at for at in worded if at < changed[0]), default=0)
    end = min((at for at in worded if at > changed[-1]), default=len(hunk.lines))
    return Hunk(hunk.old_line, hunk.new_line, hunk.lines[start : end + 1])


def _squash(text: str) -> str:
    return "".join(text.split()).replace("'", '"')
