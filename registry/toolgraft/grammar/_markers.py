"""Finds literal markers in text that may end in the middle of one. This runs for every token."""

import re
from collections.abc import Iterable
from functools import cached_property

from toolgraft.grammar._patterns import Pattern

_NEVER = "(?!)"


class Markers:
    """A set of literal strings. Where two match at one position, the longer wins.

    `find` also stops where only the `hint` matches: at what may be a damaged marker. It then
    reports just the first character, with any line breaks before it. A hint must begin as one of
    the markers does, or with one of `hint_initials` and then no space.
    """

    def __init__(
        self,
        literals: Iterable[str],
        hint: Pattern | None = None,
        hint_initials: Iterable[str] = (),
    ) -> None:
        ordered = self._literals = sorted(set(literals), key=len, reverse=True)
        self.whole = re.compile("|".join(map(re.escape, ordered)) or _NEVER)
        self._hint, hinted = hint, set(hint_initials)
        # Line breaks and `<` are common, so the second character must fit too.
        initials = {f"{re.escape(char)}(?! )" for char in hinted} | {
            rf"{re.escape(text[0])}(?={re.escape(text[1:2])}|\Z)"
            for text in ordered
            if text[0] not in hinted or text[1:2] == " "
        }
        self.initial = re.compile("|".join(sorted(initials)) or _NEVER)
        self.finals = frozenset(text[-1] for text in ordered)
        self._prefixes = {text[:size] for text in ordered for size in range(1, len(text))}
        self._undecided = self._prefixes | hinted
        self._longest_prefix = len(ordered[0]) - 1 if ordered else 0

    @cached_property
    def without_hint(self) -> "Markers":
        return Markers(self._literals) if self._hint else self

    def is_partial(self, text: str, start: int = 0) -> bool:
        """Whether more text could turn text[start:] into a marker."""
        return len(text) - start <= self._longest_prefix and text[start:] in self._prefixes

    def is_absent(self, text: str, delta: str) -> bool:
        """Whether no marker ends in `delta`, which is the end of the text."""
        return not self.whole.search(text, len(text) - len(delta) - self._longest_prefix)

    def plain_length(self, text: str) -> int:
        """How much of the text cannot be part of a marker, or -1 if it contains one."""
        if (initial := self.initial.search(text)) is None:
            return len(text)
        if text[(start := initial.start()) :] in self._undecided:
            return start
        end, marker = self.find(text, start, ended=False)
        return -1 if marker else end

    def find(self, text: str, start: int, ended: bool) -> tuple[int, str | None]:
        """Where the plain text stops, and the marker there unless more text could change it."""
        while initial := self.initial.search(text, start):
            start = initial.start()
            if not ended and self.is_partial(text, start):
                return start, None
            if marker := self.whole.match(text, start):
                return start, marker[0]
            if hint := self._hint:
                if not ended and hint.is_partial(text, start):
                    return start, None
                if marker := hint.whole.match(text, start):
                    return start, marker[0][: len(marker[0]) - len(marker[0].lstrip()) + 1]
            start += 1
        return len(text), None


NO_MARKERS = Markers([])


def framings(framing: str, most: int = 2) -> set[str]:
    """Zero to `most` framing characters. A line end may be CRLF."""
    kinds = (framing, "\r\n") if framing == "\n" else (framing,)
    return {kind * count for kind in kinds for count in range(most + 1)}


def framed(markers: Iterable[str], framing: str, most: int = 2) -> set[str]:
    """Each marker, alone and with such framing before it."""
    return {before + marker for marker in markers for before in framings(framing, most)}
