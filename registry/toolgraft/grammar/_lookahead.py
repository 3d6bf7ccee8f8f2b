"""Looks ahead at unread text, where a reader is in doubt. Well-formed text never needs this.

`decide` runs a plain function that may inspect any nearby position. `look_ahead` runs a reader over
a copy of the unread text. Both wait until more text cannot change the answer, so it does not depend
on the split. Both draw on `Source.budget`, so time stays linear however damaged the output is.
"""

import re
from collections.abc import Callable, Iterable

from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import EMPTY, SPACE, Pattern
from toolgraft.grammar._source import Matcher, Reading, Source, T

MAX_AHEAD = 4096  # characters that are held while something is undecided
_LOOK_AHEAD_COST, _BUDGET_OF_A_COPY = 4, 48
IN_ASCII = {"\N{FULLWIDTH VERTICAL LINE}": "|", "▁": "_"}  # how models misspell special tokens


class _Undecided(Exception):
    """The answer depends on text that has not arrived."""


class Ahead:
    """Random access to the unread text, which begins at `start`."""

    def __init__(self, source: Source) -> None:
        self.text, self.start = source.text, source.at
        self._ended = source.ended and not source.truncated

    def char(self, at: int) -> str:
        """Empty at the end of the output."""
        if at >= len(self.text) and not self._ended:
            raise _Undecided
        return self.text[at : at + 1]

    def match(self, markup: Matcher, at: int) -> re.Match[str] | None:
        if self.char(at) and not self._ended and markup.is_partial(self.text, at):
            raise _Undecided
        return markup.whole.match(self.text, at)

    def past_space(self, at: int) -> int:
        space = self.match(SPACE, at)
        return space.end() if space else at

    def in_common(self, expected: str, at: int) -> int:
        """How many characters here match the start of `expected`, in any case or in ASCII."""
        if self.text.startswith(expected, at):
            return len(expected)
        found = self.text[at : at + len(expected)]
        for count, (char, wanted) in enumerate(zip(found, expected, strict=False)):
            if char != wanted and char.lower() not in (wanted.lower(), IN_ASCII.get(wanted)):
                return count
        if len(found) < len(expected):
            self.char(at + len(found))  # more of it may come
        return len(found)


def decide(source: Source, judge: Callable[[Ahead], T | None]) -> Reading[T | None]:
    """The judge's result, or None. A position in it is valid until the caller next waits."""
    if source.budget <= 0:
        return None
    source.budget -= 1
    while True:
        try:
            return judge(Ahead(source))
        except _Undecided:
            if source.ended:  # the output was truncated, so nobody knows what came next
                return None
            yield


def look_ahead(source: Source, read: Callable[[Source], Reading[T]], skip: int = 0) -> Reading[T]:
    """Run a reader from `skip` to `MAX_AHEAD` characters ahead, where its output is truncated."""
    copy = Source(_BUDGET_OF_A_COPY, reserve=0)
    reading, given, limit = read(copy), skip, MAX_AHEAD if source.budget > 0 else skip
    source.budget -= _LOOK_AHEAD_COST
    while True:
        more = source.text[source.at + given : source.at + limit]
        given += len(more)
        copy.drop_read()
        copy.push(more)
        try:
            if copy.awaited is None:
                next(reading)
            if given >= limit or source.ended:
                copy.at_limit = given >= limit
                copy.end(truncated=copy.at_limit or source.truncated)
                next(reading)
        except StopIteration as done:
            result: T = done.value
            return result
        yield


def is_mention(before: str) -> bool:
    """Whether a marker after this text is in a sentence or in quotes, and so only mentioned."""
    return before.endswith((" ", "`", '"', "'"))


class Nesting:
    """Openers and closers that pair up, as those of a sample call inside a value do."""

    def __init__(self, openers: Iterable[str], closers: Iterable[str], opener: Pattern = EMPTY):
        self._closers, self._complete_opener = set(closers), opener
        self._markers = Markers([*openers, *self._closers])

    def closes_later(self, source: Source, skip: int = 0, depth: int = 0) -> Reading[bool | None]:
        """Whether an unmatched closer comes later. None if the output is truncated or too long.

        `depth` counts the openers before `skip` that are still open. An opener that is only
        mentioned does not count, so that a mistake here leaves text as text.
        """

        def read(copy: Source) -> Reading[bool | None]:
            level, before = depth, [""]
            while marker := (yield from copy.until(self._markers, before.append)):
                if marker in self._closers:
                    level -= 1
                elif not is_mention(before[-1]) and (yield from copy.match(self._complete_opener)):
                    level += 1
                if level < 0:
                    return True
                before.append(copy.skip(marker))
            return None if copy.truncated else False

        return look_ahead(source, read, skip)
