"""Keeps a call back until it is complete or long.

The source records the text of calls as it is read. Each stretch of it then goes one of two ways:
it is *markup*, because it held a call, or it is *text* after all, and goes back to the reasoning
or content that it interrupted.
"""

import re

from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._schema import Schema
from toolgraft.grammar._source import Malformed, Source
from toolgraft.grammar._tools import Tools
from toolgraft.grammar._wrapped import WRAPPER, may_be_wrapped, unwrapped
from toolgraft.grammar._writer import Call, Writer

MAX_SILENT = 256


class Calls:
    """The calls of one response. A body's reader fills in `current`."""

    def __init__(
        self,
        source: Source,
        writer: Writer,
        detector: ToolCallDetector,
        tools: Tools,
        hold: float,
        prior_calls: int,
    ) -> None:
        self.detector = detector
        self.tools = tools
        self.current = Call()
        self.bare = False
        """No marker vouches for the current call."""
        self.in_section = False
        self.silent = int(min(hold, MAX_SILENT))
        """Nothing is sent of an incomplete call that is shorter than this."""
        self.number = prior_calls
        """How many calls the conversation had before the current one."""
        self.longest = 0
        """The length of the longest call that had a name, complete or not."""
        self.first_name_end = 0
        """The position at which the first call had its name."""
        self.last_end = 0
        """The position after the last complete call."""
        self.has_swallowed = False
        """The first call's value ended at the closers of a call that began inside it."""
        self._source = source
        self._writer = writer
        self._hold = hold
        self._start: int | None = None
        self._joined: list[Call] = []
        self._joined_text, self._joined_end = "", 0

    @property
    def has_name(self) -> bool:
        return self.current.name is not None or bool(self._joined)

    @property
    def schema(self) -> Schema:
        """That of the current call's arguments."""
        return self.tools.schema(self.current.name or "")

    @property
    def is_holding(self) -> bool:
        """Whether a call is being read, none of whose arguments has been sent."""
        return self._start is not None and not self.current.is_streaming

    def begin(self) -> None:
        self._start = self._source.position

    def name(self, name: str) -> None:
        """The name lets the call stream, so a reader gives it only once it is certain."""
        if not (name and name.isprintable()):
            raise Malformed
        needs_a_tool = self.bare or self._source.repaired
        if needs_a_tool or not name.isidentifier():
            meant = self.tools.meant_by(name)
            if meant is None and needs_a_tool:
                raise Malformed
            if meant not in (None, name):
                self.current.id, self._source.repaired = "", True
            name = meant or name
        self.current.name = name
        self.first_name_end = self.first_name_end or self._source.position
        if not self.current.id:
            self.current.id = self.detector.ids.new(name, self.number + len(self._joined))

    def note_swallowed(self) -> None:
        self.has_swallowed |= not self.last_end

    def native_id(self, written: str) -> None:
        if re.fullmatch(self.detector.ids.well_formed, written):
            self.current.id = written

    def join(self) -> None:
        """Go on to another call. While they are short, those before stand or fall with it."""
        self.release()
        self._finish_current()
        if self._measure() >= MAX_SILENT:
            self._send_joined()
            self.begin()

    def complete(self) -> None:
        """The current call is whole. Reading may go on to another."""
        self._finish_current()
        self._send_joined()
        self.begin()

    def _finish_current(self) -> None:
        call = self.current
        call.is_repaired, self._source.repaired = self._source.repaired, False
        if not call.is_streaming:
            arguments = "".join(call.arguments)
            if (wrapper := WRAPPER.match(arguments)) and (inner := unwrapped(wrapper, self.schema)):
                arguments, call.is_repaired = inner, True
            call.arguments = [arguments]
        self._joined.append(call)
        self._joined_text += self._source.drain()
        self._joined_end = self._source.position
        self.current = Call()

    def _send_joined(self) -> None:
        self._measure()
        self._writer.end_reasoning()
        self._writer.markup(self._joined_text)
        for call in self._joined:
            self._writer.end_call(call)
        self.number += len(self._joined)
        self._joined, self._joined_text, self.last_end = [], "", self._joined_end

    def end(self) -> None:
        self._start = None

    def release(self) -> None:
        """Send what is known of the current call, if it has run past the hold.

        This runs after each delta, and again before a call is given up. So whether a failed call
        has streamed depends on its length alone, and not on where the text was split.
        """
        call, writer = self.current, self._writer
        if call.name is None and not self._joined:
            return
        writer.end_reasoning()
        length = self._measure()
        if self._joined and length >= MAX_SILENT:
            self._send_joined()
        if length >= self._hold and call.name is not None and not self._joined:
            writer.markup(self._source.drain())
            writer.start_call(call)
            if call.is_streaming or not may_be_wrapped(call.arguments, self.schema):
                call.is_streaming = call.is_streaming or bool(call.arguments)
                writer.events += writer.more_of(call)

    def give_up(self) -> str:
        """Drop the current call, and return its text unless that has streamed."""
        self.release()
        text = self._joined_text + self._source.drain()
        self.current, self._joined, self._joined_text = Call(), [], ""
        self.end()
        self._source.repaired = False
        return text

    def _measure(self) -> int:
        assert self._start is not None
        length = self._source.position - self._start
        if length > self.longest:
            self.longest = length
        return length
