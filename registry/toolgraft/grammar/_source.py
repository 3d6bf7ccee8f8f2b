"""The model's text, as readers see it.

A reader is a generator that is written as if the complete output were there. When it is not there
yet, the methods below yield, and the stream resumes them with the next delta. A reader cannot tell
where the text was split, so no result can depend on that.

The position only moves forward, and only a bounded amount of text waits unread between deltas, so
parsing takes linear time. A reader that is in doubt looks ahead (`_lookahead.py`).
"""

import re
from collections.abc import Callable, Generator
from typing import TypeVar

from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import MAX_GAP, Pattern

T = TypeVar("T")
Reading = Generator[None, None, T]
Sink = Callable[[str], None]
Matcher = Markers | Pattern
FastPath = tuple[Callable[[str], object], Callable[[str], int], Sink]
"""What a waiting reader does with plain text, so that the stream can do it without resuming it.

If the first function finds nothing in a delta, all of it goes to the sink. Otherwise the second
tells how much does, or returns -1 if the reader must be resumed.
"""

LOOKAHEAD_BUDGET = 3072  # for one output; once it is spent, damage is no longer repaired
RESERVE = 1024  # the part of the budget that is not spent on text that only resembles a marker
_SPACE = re.compile(r"\s*")


class Malformed(Exception):
    """The text at the current position does not fit the format.

    Its argument, if any, is the start of that text, which the reader has already taken.
    """


class TooDeep(Malformed):
    """A value is nested past the limit."""


class Cut(Exception):
    """The output ended where the format needs more."""


def discard(text: str) -> None:
    """A sink for text that means nothing."""


class Source:
    def __init__(self, budget: int = LOOKAHEAD_BUDGET, reserve: int = RESERVE) -> None:
        self.text, self.at = "", 0
        self.ended = self.truncated = False
        self.at_limit = False  # this is a lookahead copy, and the output goes on past its end
        self.budget, self._reserve = budget, reserve
        self.repaired = False  # a reader has read past damage in the current call
        # A reader sets these just before it waits, and they are cleared when it is resumed.
        self.awaited: Matcher | None = None
        self.fast_path: FastPath | None = None
        self.gathering: tuple[frozenset[str], int] | None = None  # last characters, and a limit
        self._offset = self._recording_start = 0
        self._recording: list[str] | None = None

    @property
    def position(self) -> int:
        """How many characters readers have read. Text that took the fast path does not count."""
        return self._offset + self.at

    @property
    def exhausted(self) -> bool:
        return self.ended and self.at == len(self.text)

    def push(self, delta: str) -> None:
        """Add text, after `drop_read`. The reader may be resumed once `awaited` is None."""
        self.text += delta
        if self.gathering is not None:
            assert isinstance(self.awaited, Markers)
            if len(self.text) < self.gathering[1] and self.awaited.is_absent(self.text, delta):
                return
        elif self.awaited is not None and self.awaited.is_partial(self.text):
            return
        self.stop_waiting()

    def end(self, truncated: bool = False) -> None:
        self.ended, self.truncated = True, truncated
        self.stop_waiting()

    def stop_waiting(self) -> None:
        self.fast_path = self.awaited = self.gathering = None

    def drop_read(self) -> None:
        """Keep only the unread text."""
        if self._recording is not None:
            self._recording.append(self.text[self._recording_start : self.at])
            self._recording_start = 0
        self._offset += self.at
        self.text, self.at = self.text[self.at :], 0

    def record(self, already_read: str = "") -> None:
        """Keep what is read from here on, in case it turns out not to be a call."""
        self._recording, self._recording_start = [already_read], self.at

    def drain(self) -> str:
        """Return what has been recorded, and start a new recording."""
        if self._recording is None:
            return ""
        recorded = "".join(self._recording) + self.text[self._recording_start : self.at]
        self.record()
        return recorded

    def stop_recording(self) -> None:
        self._recording = None

    def skip(self, seen: str) -> str:
        """Read past text that `match`, `until` or `next_char` has just returned."""
        self.at += len(seen)
        return seen

    def peek(self, length: int) -> str:
        """The unread text that a lookahead has just measured."""
        return self.text[self.at : self.at + length]

    def repair(self, end: int) -> None:
        """Read past damaged markup, up to this index of `text`."""
        self.at, self.repaired = end, True

    def next_char(self) -> Reading[str]:
        """The next character, left unread."""
        while self.at == len(self.text):
            if self.ended:
                raise Cut
            yield
        return self.text[self.at]

    def gather(self, markers: Markers, limit: int) -> Reading[None]:
        """Wait until the unread text has a marker, or `limit` characters. Nothing is read."""
        unread = self.text[self.at : self.at + limit]
        if len(unread) < limit and not (self.ended or markers.whole.search(unread)):
            self.awaited, self.gathering = markers, (markers.finals, limit)
            yield

    def match(self, markup: Matcher, take: bool = False) -> Reading[re.Match[str] | None]:
        """The markup at the position, if it is there. It is left unread, unless taken."""
        while self.at == len(self.text) and not self.ended:
            yield
        if markup.is_partial(self.text, self.at) and not self.ended:
            self.awaited = markup
            yield
        match = markup.whole.match(self.text, self.at)
        if match and take:
            self.at = match.end()
        return match

    def take(self, markup: Matcher) -> Reading[re.Match[str] | None]:
        """Read past the markup, if it is at the position."""
        return self.match(markup, True)

    def expect(self, markup: Matcher, take: bool = False) -> Reading[re.Match[str]]:
        """Like `match`, for markup that must be there."""
        if match := (yield from self.match(markup, take)):
            return match
        if self.exhausted or markup.is_partial(self.text, self.at):
            self.at = len(self.text)
            raise Cut
        raise Malformed

    def until(self, markers: Markers, sink: Sink, limit: int | None = None) -> Reading[str | None]:
        """Pass text to the sink up to the next marker, and return that marker, left unread.

        Returns None at the end of the output, or once `limit` characters have been passed on.
        """
        if self.budget <= self._reserve:
            markers = markers.without_hint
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
                self.fast_path = markers.initial.search, markers.plain_length, sink
            self.awaited = markers
            yield

    def span(self, characters: re.Pattern[str], limit: int) -> Reading[str]:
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
        if self.text[self.at : self.at + 1].strip():  # usually there is none
            return ""
        return (yield from self.span(_SPACE, MAX_GAP))


class Subreader:
    """Runs a reader over text that another reader has extracted or decoded.

    A failure is stored and not raised. If it were raised at once, it would leave the outer reader
    at a position that depends on the split.
    """

    def __init__(self, read: Callable[[Source], Reading[None]]) -> None:
        self.failure: type[Exception] | None = None
        self._source = Source()
        self._reading = read(self._source)

    @property
    def unread(self) -> str:
        return self._source.peek(8)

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
