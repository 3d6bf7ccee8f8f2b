"""The model's text, as readers see it.

A reader is a generator that reads as if the whole output were there. Where it is not there yet,
the methods below yield, and the stream resumes them at the next delta. No reader can tell where
the text was split, so no result can depend on it.

The position only moves forward, and at most half a marker waits unread between deltas, so reading
takes time linear in the length of the output.
"""

import re
from collections.abc import Callable, Generator
from typing import TypeVar

from toolgraft.grammar._markers import Markers

T = TypeVar("T")
Reading = Generator[None, None, T]
Sink = Callable[[str], None]

MAX_GAP = 256
"""The most characters of whitespace or filler between two parts of markup."""

_SPACE = re.compile(r"\s*")


class Malformed(Exception):
    """The text at the position does not fit the format."""


class Cut(Exception):
    """The output ended where the format needs more."""


def discard(text: str) -> None:
    """A sink for text that means nothing."""


class Source:
    __slots__ = ("_offset", "_tape", "_tape_start", "at", "ended", "text")

    def __init__(self) -> None:
        self.text = ""
        self.at = 0
        self.ended = False
        self._offset = 0
        self._tape: list[str] | None = None
        self._tape_start = 0

    @property
    def position(self) -> int:
        """How many characters of the output have been read."""
        return self._offset + self.at

    @property
    def exhausted(self) -> bool:
        return self.ended and self.at == len(self.text)

    def push(self, delta: str) -> None:
        if self._tape is not None:
            self._tape.append(self.text[self._tape_start : self.at])
            self._tape_start = 0
        self._offset += self.at
        self.text = self.text[self.at :] + delta
        self.at = 0

    def record(self) -> None:
        """Keep what is read from here on, in case it turns out not to be markup."""
        self._tape, self._tape_start = [], self.at

    def drain(self) -> str:
        """Hand over what has been recorded, and go on recording."""
        assert self._tape is not None
        recorded = "".join(self._tape) + self.text[self._tape_start : self.at]
        self.record()
        return recorded

    def stop_recording(self) -> None:
        self._tape = None

    def skip(self, seen: str) -> None:
        """Read past text that `peek`, `until` or `next_char` has just returned."""
        self.at += len(seen)

    def next_char(self) -> Reading[str]:
        """The next character, left unread."""
        while self.at == len(self.text):
            if self.ended:
                raise Cut
            yield
        return self.text[self.at]

    def peek(self, markers: Markers) -> Reading[str | None]:
        """The marker at the position, left unread, if there is one."""
        while not self.ended and (self.at == len(self.text) or markers.is_half(self.text, self.at)):
            yield
        match = markers.whole.match(self.text, self.at)
        return match[0] if match else None

    def take(self, markers: Markers) -> Reading[bool]:
        """Read past a marker, if one is at the position."""
        marker = yield from self.peek(markers)
        self.skip(marker or "")
        return marker is not None

    def expect(self, markers: Markers) -> Reading[str]:
        """The marker that must be at the position, left unread."""
        marker = yield from self.peek(markers)
        if marker is not None:
            return marker
        if self.exhausted or markers.is_half(self.text, self.at):
            self.at = len(self.text)
            raise Cut
        raise Malformed

    def until(self, markers: Markers, sink: Sink, limit: int | None = None) -> Reading[str | None]:
        """Pass text on up to the next marker, and return that marker, left unread.

        Returns None at the end of the output, or once `limit` characters have been passed on.
        """
        while True:
            text, start = self.text, self.at
            decided = len(text) if self.ended else markers.first_half(text, start)
            match = markers.whole.search(text, start)
            found = match is not None and match.start() < decided
            end = match.start() if match and found else decided
            too_far = limit is not None and end - start > limit
            if limit is not None:
                end = min(end, start + limit)
                limit -= end - start
            if end > start:
                self.at = end
                sink(text[start:end])
            if too_far or (self.ended and not found):
                return None
            if match and found:
                return match[0]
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
        return self.run(_SPACE, MAX_GAP)
