"""The model's text, as readers see it.

A reader is a generator that reads as if the whole output were there. Where it is not there yet,
the methods below yield, and the stream resumes them at the next delta. No reader can tell where
the text was split, so no result can depend on it.

The position only moves forward, and only a bounded amount waits unread between deltas, so
reading takes time linear in the length of the output. A reader in doubt looks ahead (`_ahead.py`).
"""

import re
from collections.abc import Callable, Generator
from typing import TypeVar

from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import MAX_GAP, Pattern

T = TypeVar("T")
Reading = Generator[None, None, T]
Sink = Callable[[str], None]
Markup = Markers | Pattern
Passing = tuple[Callable[[str], object], Callable[[str], int], Sink]
"""What a reader does while it only passes text on, so that the stream can do so in its place.

The second function tells how much of the unread text the reader would give the sink before it waits
again in the same state, or -1 if it would do more than that. Unless the first finds something, that
is all of it.
"""

_SPACE = re.compile(r"\s*")


class Malformed(Exception):
    """The text at the position does not fit the format."""


class TooDeep(Malformed):
    """It nests past the limit."""


class Cut(Exception):
    """The output ended where the format needs more."""


def discard(text: str) -> None:
    """A sink for text that means nothing."""


PATIENCE = 3072
"""How many times one output may make readers look ahead. After that, damage is not repaired."""
RESERVE = 1024
"""This much of it is not spent on lookalikes of markers."""


class Source:
    def __init__(self, patience: int = PATIENCE, reserve: int = RESERVE) -> None:
        self.text = ""
        self.at = 0
        self.ended = False
        self.truncated = False
        self.at_limit = False
        """This is a copy for looking ahead, and the output goes on past its end."""
        self.patience, self._reserve = patience, reserve
        self.repaired = False
        """Set by a reader that has read past damage in the current call."""
        self.passing: Passing | None = None
        """Set by a reader just before it waits."""
        self.awaited: Markup | None = None
        """What the reader waits for. It must not be resumed before `push` has cleared this."""
        self.gathering: tuple[frozenset[str], int] | None = None
        """The last characters of the markers that `gather` waits for, and its limit."""
        self._offset = 0
        self._tape: list[str] | None = None
        self._tape_start = 0

    @property
    def position(self) -> int:
        """How many characters readers have read. Text that bypassed them does not count."""
        return self._offset + self.at

    @property
    def exhausted(self) -> bool:
        return self.ended and self.at == len(self.text)

    def push(self, delta: str) -> None:
        """Add text, after `drop_read`."""
        self.text += delta
        if self.gathering is not None:
            assert isinstance(self.awaited, Markers)
            if len(self.text) < self.gathering[1] and self.awaited.is_absent(self.text, delta):
                return
        elif self.awaited is not None and self.awaited.is_half(self.text):
            return
        self.stop_waiting()

    def end(self, truncated: bool = False) -> None:
        self.ended, self.truncated = True, truncated
        self.stop_waiting()

    def stop_waiting(self) -> None:
        self.passing = self.awaited = self.gathering = None

    def drop_read(self) -> None:
        """Leave only the unread text."""
        if self._tape is not None:
            self._tape.append(self.text[self._tape_start : self.at])
            self._tape_start = 0
        self._offset += self.at
        self.text = self.text[self.at :]
        self.at = 0

    def record(self, already_read: str = "") -> None:
        """Keep what is read from here on, in case it turns out not to be markup."""
        self._tape, self._tape_start = [already_read], self.at

    def drain(self) -> str:
        """Hand over what has been recorded, and go on recording."""
        if self._tape is None:
            return ""
        recorded = "".join(self._tape) + self.text[self._tape_start : self.at]
        self.record()
        return recorded

    def stop_recording(self) -> None:
        self._tape = None

    def skip(self, seen: str) -> None:
        """Read past text that `match`, `until` or `next_char` has just returned."""
        self.at += len(seen)

    def repair(self, end: int) -> None:
        """Read past damaged markup, up to this position."""
        self.at, self.repaired = end, True

    def next_char(self) -> Reading[str]:
        """The next character, left unread."""
        while self.at == len(self.text):
            if self.ended:
                raise Cut
            yield
        return self.text[self.at]

    def gather(self, markers: Markers, limit: int) -> Reading[None]:
        """Wait until the unread text holds a marker, or `limit` characters. Nothing is read."""
        unread = self.text[self.at : self.at + limit]
        if len(unread) < limit and not (self.ended or markers.whole.search(unread)):
            self.awaited, self.gathering = markers, (markers.finals, limit)
            yield

    def match(self, markup: Markup, take: bool = False) -> Reading[re.Match[str] | None]:
        """The markup at the position, if it is there. It is left unread, unless taken."""
        while self.at == len(self.text) and not self.ended:
            yield
        if markup.is_half(self.text, self.at) and not self.ended:
            self.awaited = markup
            yield
        match = markup.whole.match(self.text, self.at)
        if match and take:
            self.at = match.end()
        return match

    def take(self, markup: Markup) -> Reading[re.Match[str] | None]:
        """Read past the markup, if it is at the position."""
        return self.match(markup, True)

    def expect(self, markup: Markup) -> Reading[re.Match[str]]:
        """The markup that must be at the position, left unread."""
        if match := (yield from self.match(markup)):
            return match
        if self.exhausted or markup.is_half(self.text, self.at):
            self.at = len(self.text)
            raise Cut
        raise Malformed

    def require(self, markup: Markup) -> Reading[re.Match[str]]:
        """Read past the markup that must be at the position."""
        match = yield from self.expect(markup)
        self.at = match.end()
        return match

    def until(self, markers: Markers, sink: Sink, limit: int | None = None) -> Reading[str | None]:
        """Pass text on up to the next marker, and return that marker, left unread.

        Returns None at the end of the output, or once `limit` characters have been passed on.
        """
        if self.patience <= self._reserve:
            markers = markers.exact
        while True:
            text, start = self.text, self.at
            end, marker = markers.find(text, start, self.ended)
            too_far = limit is not None and end - start > limit
            if limit is not None:
                end = min(end, start + limit)
                limit -= end - start
            if end > start:
                self.at = end
                sink(text[start:end])
            if too_far:
                return None
            if marker or self.ended:
                return marker
            if limit is None:
                self.passing = markers.initial.search, markers.plain_length, sink
            self.awaited = markers
            yield

    def run(self, characters: re.Pattern[str], limit: int) -> Reading[str]:
        """Read up to `limit` characters of one class; `characters` is that class with a `*`."""
        found = ""
        while True:
            match = characters.match(self.text, self.at, self.at + limit - len(found))
            assert match is not None
            found += match[0]
            self.at = match.end()
            if self.at < len(self.text) or self.ended:
                return found
            yield

    def space(self) -> Reading[str]:
        if self.text[self.at : self.at + 1].strip():  # as usual, there is none
            return ""
        return (yield from self.run(_SPACE, MAX_GAP))


class Subreader:
    """Runs a reader over text that another reader has picked out or decoded.

    A failure is kept until it is asked for. Raised at once, it would leave the outer reader at a
    position that depends on the split.
    """

    def __init__(self, read: Callable[[Source], Reading[None]]) -> None:
        self.failure: type[Exception] | None = None
        self._source = Source()
        self._reading = read(self._source)

    def feed(self, text: str, last: bool = False) -> None:
        if self.failure is not None:
            return
        self._source.drop_read()
        self._source.push(text)
        if last:
            self._source.end()
        if self._source.awaited is None:
            try:
                next(self._reading, None)
            except (Cut, Malformed) as failure:
                self.failure = type(failure)
