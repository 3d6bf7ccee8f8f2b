"""Recognizes damaged markers. Each kind of damage has a cost, and the cheapest candidate wins."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from unicodedata import category

from toolgraft.grammar._lookahead import IN_ASCII, Ahead
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._markup import CallMarkup
from toolgraft.grammar._patterns import Pattern, chars, either, literal

TYPO = 2  # a wrong, missing, extra or swapped character
CUT = 5  # the end is missing
DROPPED = 6  # there is no marker at all
WRONG_END = 7  # the last character is wrong, so it may be the first of the following text
OTHER_TAG = 8  # a different tag stands in its place

MAX_STRAYS = 8
TAG = "<" + chars(r"[^\s<>]", 1, 64) + ">"
REST_OF_A_TAG = chars(r"[^\s<>]", 0, 24) + ">"
_TAG_OF_WORDS = "<" + chars(r'[^\n<>"=]', 1, 64) + ">"
_ANY_CLOSER = "</" + chars(r"[^\s<>]", 1, 64) + ">"
_BRACKETS = chars(r"[}\]),;]", 1, MAX_STRAYS)
_TYPOS_FOR_A_BRACKET = ("=", ":", "]", "}", ")")
_SHARED_START = 5  # characters that a different tag must have in common with the marker


class Candidate(NamedTuple):
    """A stretch of text that may stand for a marker."""

    cost: int
    end: int
    marker: str


def candidates(ahead: Ahead, marker: str, at: int) -> Iterator[Candidate]:
    """Each stretch of text from `at` that may be the marker: intact, misspelled or cut."""
    same = ahead.in_common(marker, at)
    if same == len(marker):
        yield Candidate(0 if ahead.text.startswith(marker, at) else TYPO, at + same, marker)
        return
    # Only in the same case, or a cut marker would take the capital letter that follows it.
    if kept := max(n for n in range(same + 1) if ahead.text.startswith(marker[:n], at)):
        yield Candidate(CUT, at + kept, marker)
    for cost, end in _misspellings(ahead, marker[same:], at + same, 1 if len(marker) < 7 else 2):
        if marker not in ahead.text[at:end]:  # otherwise it is some text, and then the marker
            yield Candidate(cost, end, marker)


def _misspellings(ahead: Ahead, rest: str, at: int, typos: int) -> Iterator[tuple[int, int]]:
    """The costs and ends of `rest` at a position where its first character does not match."""
    char = ahead.char(at)
    # That character is missing, or comes after an extra one, or is replaced; never by a line break.
    edited = [(rest[1:], at)] + ([(rest, at + 1), (rest[1:], at + 1)] if char.strip("\n") else [])
    if len(rest) > 2 and char == rest[1] and ahead.char(at + 1) == rest[0]:
        edited.append((rest[2:], at + 2))
    for expected, start in edited:
        if not expected:
            if start > at and char.strip():  # otherwise it is a cut
                yield (TYPO if char in _TYPOS_FOR_A_BRACKET else WRONG_END), start
        elif (same := ahead.in_common(expected, start)) == len(expected):
            yield TYPO, start + same
        elif typos > 1:
            for cost, end in _misspellings(ahead, expected[same:], start + same, typos - 1):
                yield TYPO + cost, end


def nearest(ahead: Ahead, markers: Iterable[str], at: int) -> list[Candidate]:
    """The candidates for several markers, with tags that only begin like one. Best first."""
    found: list[Candidate] = []
    for marker in markers:
        found += candidates(ahead, marker, at)
        if ahead.in_common(marker, at) >= _SHARED_START and (tag := ahead.match(_TAG_OF_WORDS, at)):
            found.append(Candidate(OTHER_TAG, tag.end(), marker))
    return sorted(found, key=lambda each: (each.cost, -each.end))


def has_clear_end(ahead: Ahead, found: Candidate) -> bool:
    """Whether a damaged marker cannot have taken the start of the next word."""
    if found.cost not in (CUT, WRONG_END, WRONG_END + TYPO) and ahead.text[found.end - 1] != "=":
        return True
    after = ahead.char(found.end)  # whitespace, or a bracket that may open the next marker
    return not after.strip() or after in ("<", found.marker[0]) or category(after) in ("Ps", "Pi")


def lookalikes(markers: Iterable[str]) -> Pattern:
    """How these markers begin when they are damaged: the hint that tells a scan where to look.

    One typo leaves either the first few characters intact, or those after them.
    """
    to_ascii = str.maketrans(IN_ASCII)
    starts = {
        each[:8] for tag in filter(_is_tag, markers) for each in (tag, tag.translate(to_ascii))
    }
    options = []
    for start in sorted(starts):
        size = 3 if len(start) == 8 else 2
        intact_start = literal(start[1 : 1 + size], "\n" + start[0], start[:2])
        cut_early = literal(start[1:2], start[1:3]) + chars(r"[\s<]")
        intact_later = chars(r"[^\s>]", 0, 6) + literal(start[-size:], start[2:6])
        options.append(start[0] + either(intact_start, cut_early, intact_later))
    return either(*options)


def initials(markers: Iterable[str]) -> set[str]:
    """The characters that their lookalikes begin with."""
    return {marker[0] for marker in markers if _is_tag(marker)}


def _is_tag(marker: str) -> bool:
    """A short marker, or a word, has too many lookalikes in ordinary text."""
    return len(marker) > 4 and not (marker[0].isalnum() or marker[0] in "` \n")


class Strays:
    """Markup that a model leaves around a call: closers that are doubled, cut or misspelled."""

    def __init__(self, markup: CallMarkup, closers: Iterable[str] = (), others: Iterable[str] = ()):
        """A body may add closers of a call, and other markers."""
        every = (*markup.call.closers, *markup.outer.closers, *closers)
        # A code fence closes only the call that it opened.
        self.closers = {closer for closer in every if not closer.startswith("`")}
        self._markers = sorted({*self.closers, *markup.body_markers, *others})
        self._known = Markers([*markup.markers, *self._markers])
        self._initials = {marker[0] for marker in self._markers}

    def pieces(self, ahead: Ahead, at: int) -> Iterator[Candidate]:
        """The strays in a row from here. One that is not the format's own has no `marker`."""
        for _ in range(MAX_STRAYS):
            if (piece := self._piece(ahead, ahead.past_space(at))) is None:
                return
            yield piece
            at = piece.end

    def _piece(self, ahead: Ahead, at: int) -> Candidate | None:
        char = ahead.char(at)
        if char in self._initials:
            intact = ahead.match(self._known, at)
            intact_end = intact.end() if intact else at
            near = nearest(ahead, self._markers, at)
            if found := [each for each in near if _is_stray(ahead, each, at, intact_end)]:
                # The longest wins, since a short marker may be the start of a damaged long one.
                return min(found, key=lambda each: (CUT < each.cost != OTHER_TAG, -each.end))
            if intact:
                return None
        other = ahead.match(_ANY_CLOSER if char == "<" else _BRACKETS, at)
        return Candidate(OTHER_TAG, other.end(), "") if other else None


def _is_stray(ahead: Ahead, found: Candidate, start: int, intact_end: int) -> bool:
    """`intact_end` is the end of any undamaged marker of the format that begins there."""
    if not found.cost:
        return found.end >= intact_end
    if found.end <= intact_end or (intact_end > start and found.cost == OTHER_TAG):
        return False
    is_punctuation = found.end - start < 3 and (found.cost != CUT or ahead.char(found.end) == " ")
    return has_clear_end(ahead, found) and not is_punctuation
