"""The ways in which one marker goes wrong, and what each costs. The cheapest reading wins."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from unicodedata import category

from toolgraft.grammar._ahead import Ahead, plainly
from toolgraft.grammar._patterns import Pattern, either, literal, repeated, sequence

EDIT, CUT, DROPPED, RAGGED, STRANGE = 2, 5, 6, 7, 8
"""A wrong, missing, extra or swapped character; a missing end; no marker at all; a wrong last
character; some other tag in its place."""

_NO_SPACE = r"[^\s<>]"
TAG = sequence(literal("<"), repeated(_NO_SPACE, 1, 64), literal(">"))
REST_OF_A_TAG = sequence(repeated(_NO_SPACE, 0, 24), literal(">"))
_TAG_OF_WORDS = sequence(literal("<"), repeated(r'[^\n<>"=]', 1, 64), literal(">"))
_IN_PLACE_OF_A_BRACKET = ("=", ":", "]", "}", ")")
_SHARED_START = 5


class Slip(NamedTuple):
    cost: int
    end: int
    marker: str


def slips(ahead: Ahead, marker: str, at: int) -> Iterator[Slip]:
    """Each stretch of text from `at` that may be the marker: intact, misspelt or cut."""
    same = ahead.in_common(marker, at)
    if same == len(marker):
        yield Slip(0 if ahead.text.startswith(marker, at) else EDIT, at + same, marker)
        return
    # Only in the same case, or a cut marker would take the capital that follows it.
    if kept := max(n for n in range(same + 1) if ahead.text.startswith(marker[:n], at)):
        yield Slip(CUT, at + kept, marker)
    for cost, end in _misspellings(ahead, marker[same:], at + same, 1 if len(marker) < 7 else 2):
        if marker not in ahead.text[at:end]:  # else it is text, and then the marker
            yield Slip(cost, end, marker)


def _misspellings(ahead: Ahead, rest: str, at: int, edits: int) -> Iterator[tuple[int, int]]:
    """The text at `at` differs from `rest` in its first character."""
    char = ahead.char(at)
    # A marker does not reach across lines.
    edited = [(rest[1:], at)] + ([(rest, at + 1), (rest[1:], at + 1)] if char.strip("\n") else [])
    if len(rest) > 2 and char == rest[1] and ahead.char(at + 1) == rest[0]:
        edited.append((rest[2:], at + 2))
    for expected, start in edited:
        if not expected:
            if start > at and char.strip():  # else it is a cut
                yield (EDIT if char in _IN_PLACE_OF_A_BRACKET else RAGGED), start
            continue
        same = ahead.in_common(expected, start)
        if same == len(expected):
            yield EDIT, start + same
        elif edits > 1:
            for cost, end in _misspellings(ahead, expected[same:], start + same, edits - 1):
                yield EDIT + cost, end


def nearest(ahead: Ahead, markers: Iterable[str], at: int) -> list[Slip]:
    """The same for several markers, and for a tag that begins like one. The likeliest is first."""
    found: list[Slip] = []
    for marker in markers:
        found += slips(ahead, marker, at)
        if ahead.in_common(marker, at) >= _SHARED_START and (tag := ahead.match(_TAG_OF_WORDS, at)):
            found.append(Slip(STRANGE, tag.end(), marker))
    return sorted(found, key=lambda slip: (slip.cost, -slip.end))


def stands_alone(ahead: Ahead, slip: Slip) -> bool:
    """Whether the end of a damaged marker is plain to see, so that no word loses a part to it.

    It is before whitespace, or a bracket that may open the next marker.
    """
    if slip.cost not in (CUT, RAGGED, RAGGED + EDIT) and ahead.text[slip.end - 1] != "=":
        return True
    after = ahead.char(slip.end)
    return not after.strip() or after in ("<", slip.marker[0]) or category(after) in ("Ps", "Pi")


def lookalikes(markers: Iterable[str]) -> Pattern:
    """How these markers begin when they are damaged. It tells a scan where to stop and look.

    One slip leaves either the first characters intact or those after them.
    """
    starts = {each[:8] for tag in filter(_is_tag, markers) for each in (tag, plainly(tag))}
    options = []
    for start in sorted(starts):
        first, cuts = literal(start[0]), literal([start[1:2], start[1:3]])
        size = 3 if len(start) == 8 else 2
        rest = either(
            literal([start[1 : 1 + size], "\n" + start[0], start[:2]]),
            sequence(cuts, repeated(r"[\s<]", 1, 1)),
            sequence(repeated(r"[^\s>]", 0, 6), literal([start[-size:], start[2:6]])),
        )
        options.append(sequence(first, rest))
    return either(*options)


def initials(markers: Iterable[str]) -> set[str]:
    """The characters with which their lookalikes begin."""
    return {marker[0] for marker in markers if _is_tag(marker)}


def _is_tag(marker: str) -> bool:
    return len(marker) > 4 and not (marker[0].isalnum() or marker[0] in "` \n")
