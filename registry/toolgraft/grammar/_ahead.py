"""Looking ahead at unread text, where a reader is in doubt. Well-formed text never comes here.

There are two ways. `decide` runs a plain function that may look at any place nearby. `look_ahead`
runs a reader over a copy of what is unread. Both wait until more text cannot change the answer,
so it does not depend on the split, and both are paid for from `Source.patience`, so time stays
linear however much of the output is damaged.
"""

import re
from collections.abc import Callable, Iterable

from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import NOTHING, SPACE, Pattern
from toolgraft.grammar._source import Markup, Reading, Source, T

MAX_AHEAD = 4096
"""The most characters that are held while something is undecided."""
_LOOK_AHEAD_PRICE = 4
_PATIENCE_AHEAD = 48
_PLAIN = {"\N{FULLWIDTH VERTICAL LINE}": "|", "▁": "_"}


class _Undecided(Exception):
    """The answer depends on text that has not arrived."""


def plainly(marker: str) -> str:
    """As a model writes it that spells a special token out in ASCII."""
    return "".join(_PLAIN.get(char, char) for char in marker)


class Ahead:
    """The unread text, by position."""

    def __init__(self, source: Source) -> None:
        self.text, self.start = source.text, source.at
        self._ended = source.ended and not source.truncated

    def char(self, at: int) -> str:
        """Empty at the end of the output."""
        if at >= len(self.text) and not self._ended:
            raise _Undecided
        return self.text[at : at + 1]

    def match(self, markup: Markup, at: int) -> re.Match[str] | None:
        if self.char(at) and not self._ended and markup.is_half(self.text, at):
            raise _Undecided
        return markup.whole.match(self.text, at)

    def past_space(self, at: int) -> int:
        space = self.match(SPACE, at)
        return space.end() if space else at

    def in_common(self, expected: str, at: int) -> int:
        """How many characters here are those that `expected` begins with, in any style."""
        if self.text.startswith(expected, at):
            return len(expected)
        found = self.text[at : at + len(expected)]
        for count, (char, wanted) in enumerate(zip(found, expected, strict=False)):
            if char != wanted and char.lower() not in (wanted.lower(), _PLAIN.get(wanted)):
                return count
        if len(found) < len(expected):
            self.char(at + len(found))  # more of it may come
        return len(found)


def decide(source: Source, judge: Callable[[Ahead], T | None]) -> Reading[T | None]:
    """The judge's verdict, or None. A position in it holds until the caller next waits."""
    if source.patience <= 0:
        return None
    source.patience -= 1
    while True:
        try:
            return judge(Ahead(source))
        except _Undecided:
            if source.ended:  # the output was cut, so nobody knows what came next
                return None
            yield


def look_ahead(
    source: Source, read: Callable[[Source], Reading[T]], skip: int = 0, limit: int = MAX_AHEAD
) -> Reading[T]:
    """Run a reader from `skip` to `limit` characters ahead. To it, the output is cut there."""
    copy = Source(patience=_PATIENCE_AHEAD, reserve=0)
    reading, given = read(copy), skip
    if source.patience <= 0:
        limit = skip
    source.patience -= _LOOK_AHEAD_PRICE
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
            verdict: T = done.value
            return verdict
        yield


def is_mention(before: str) -> bool:
    """Whether a marker after this text stands in a sentence or between quotes."""
    return before.endswith((" ", "`", '"', "'"))


class Nesting:
    """Openers and closers that pair up, as those of a sample inside a value do."""

    def __init__(
        self, openers: Iterable[str], closers: Iterable[str], whole_opener: Pattern = NOTHING
    ) -> None:
        self._closers = set(closers)
        self._markers = Markers([*openers, *self._closers])
        self._whole_opener = whole_opener

    def closes_later(self, source: Source, skip: int = 0, depth: int = 0) -> Reading[bool | None]:
        """Whether a closer is left over further on. None if the output is cut, or too long.

        `depth` counts the openers before `skip` whose closers are still to come. An opener that
        is only named does not count, so that an error leaves text as text.
        """

        def read(copy: Source) -> Reading[bool | None]:
            level, before = depth, [""]
            while marker := (yield from copy.until(self._markers, before.append)):
                if marker in self._closers:
                    level -= 1
                elif not is_mention(before[-1]) and (yield from copy.match(self._whole_opener)):
                    level += 1
                if level < 0:
                    return True
                copy.skip(marker)
                before.append(marker)
            return None if copy.truncated else False

        return look_ahead(source, read, skip)
