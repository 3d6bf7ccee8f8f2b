"""Finding literal markers in text whose end may hold half of one."""

import re
from collections.abc import Iterable

_NEVER = "(?!)"


class Markers:
    """A set of literal strings. Where two match at one place, the longer wins."""

    def __init__(self, literals: Iterable[str]) -> None:
        ordered = sorted(set(literals), key=len, reverse=True)
        self.whole = re.compile("|".join(map(re.escape, ordered)) or _NEVER)
        self._initial = re.compile("|".join({re.escape(text[0]) for text in ordered}) or _NEVER)
        self._halves = {text[:size] for text in ordered for size in range(1, len(text))}
        self._longest_half = len(ordered[0]) - 1 if ordered else 0

    def is_half(self, text: str, start: int = 0) -> bool:
        """Whether more text could make a marker of text[start:]."""
        return len(text) - start <= self._longest_half and text[start:] in self._halves

    def plain_length(self, text: str) -> int:
        """How much of the text is surely no part of a marker, or -1 if it holds a whole one."""
        if self._initial.search(text) is None:
            return len(text)
        return -1 if self.whole.search(text) else self.first_half(text, 0)

    def first_half(self, text: str, start: int) -> int:
        """Where the half marker at the end of text[start:] begins, or else len(text)."""
        for initial in self._initial.finditer(text, max(start, len(text) - self._longest_half)):
            if text[initial.start() :] in self._halves:
                return initial.start()
        return len(text)


NO_MARKERS = Markers([])


def framed(markers: Iterable[str], framing: str, most: int = 2) -> set[str]:
    """Each marker, alone and after up to `most` framing characters."""
    return {framing * count + marker for marker in markers for count in range(most + 1)}
