"""Collects a call, and holds it back until it is complete or long.

The source records the text of a call as it is read. If the call completes, that text was markup.
If it fails while it is held, the text goes back into the reasoning or content that it interrupted.

state       on                               goes to
---------   ------------------------------   --------------------------------------------
unnamed     `name`                           held
held        `release`, `hold` characters     streaming: CallStart, then CallArguments
any         `complete`                       sent, with CallEnd
any         `give_up`                        text; what has streamed just gets no CallEnd
named       invalid, and then `complete`     sent, with arguments that are not JSON
"""

import json
import re

from toolgraft._events import CallArguments
from toolgraft.grammar._markup import CallMarkup
from toolgraft.grammar._source import Malformed, Source
from toolgraft.grammar._tools import Schema, Tools
from toolgraft.grammar._writer import Call, Writer

MAX_SILENT = 256
# Models sometimes wrap the arguments in one more object: {"arguments": {...}}.
_WRAPPER_KEYS = ("arguments", "parameters", "args", "params", "input", "kwargs", "properties")
_WRAPPER = re.compile(rf'\{{\s{{0,16}}"({"|".join(_WRAPPER_KEYS)})"\s{{0,4}}:\s{{0,4}}(?=[{{"])')
_PARTIAL_WRAPPER = re.compile(r'(?:\{\s{0,16}(?:"([a-z]{0,10})(?:"\s{0,4}(?::\s{0,4})?)?)?)?')
_MAX_WRAPPER = 48


class Calls:
    """The calls of one response. A body's reader fills in `current`."""

    def __init__(
        self, source: Source, writer: Writer, markup: CallMarkup, tools: Tools, hold: float
    ) -> None:
        self.source, self.writer, self.markup, self.tools = source, writer, markup, tools
        self.current = Call()
        self.bare = False  # no marker confirms that the current call is one
        self.in_section = self.returns_invalid = False
        self.silent = int(min(hold, MAX_SILENT))  # nothing of a shorter call is sent early
        self.number = 0  # how many calls the conversation had before the current one
        # For a dry run (`_quoting.py`): the length of the longest call that had a name, where the
        # first name and the last complete call ended, and whether two calls were read as one.
        self.longest = self.first_name_end = self.last_end = 0
        self.has_merged = False
        self._hold = hold
        self._start: int | None = None
        self._joined: list[Call] = []
        self._joined_text, self._joined_end = "", 0

    @property
    def has_name(self) -> bool:
        return self.current.name is not None or bool(self._joined)

    @property
    def schema(self) -> Schema:
        """The schema of the current call's arguments."""
        return self.tools.schema(self.current.name or "")

    @property
    def is_holding(self) -> bool:
        """Whether a call is being read, and none of its arguments has been sent."""
        return self._start is not None and not self.current.is_streaming

    def begin(self) -> None:
        self._start = self.source.position

    def end(self) -> None:
        self._start = None

    def name(self, name: str) -> None:
        """The name lets the call stream, so a reader gives it only once it is certain."""
        if not (name and name.isprintable()):
            raise Malformed
        needs_a_tool = self.bare or self.source.repaired  # as evidence that this is a call
        if needs_a_tool or not name.isidentifier():
            meant = self.tools.meant_by(name)
            if meant is None and needs_a_tool:
                raise Malformed
            if meant not in (None, name):
                self.current.id, self.source.repaired = "", True
            name = meant or name
        self.current.name = name
        self.first_name_end = self.first_name_end or self.source.position
        if not self.current.id:
            self.current.id = self.markup.ids.new(name, self.number + len(self._joined))

    def note_merged(self) -> None:
        """A value has ended at the closers of a call that began inside it."""
        self.has_merged |= not self.last_end

    def native_id(self, written: str) -> None:
        if re.fullmatch(self.markup.ids.well_formed, written):
            self.current.id = written

    def join(self) -> None:
        """Go on to another call. While they are short, the calls succeed or fail together."""
        self.release()
        self._finish_current()
        if self._measure() >= MAX_SILENT:
            self._send_joined()
            self.begin()

    def complete(self) -> None:
        """The current call is complete. Reading may go on to another."""
        self._finish_current()
        self._send_joined()
        self.begin()

    def release(self) -> None:
        """Send what is known of the current call, if it is longer than the hold.

        This runs after each delta, and again before a call is given up. So whether a failed call
        has streamed depends only on its length, and not on where the text was split.
        """
        call, writer = self.current, self.writer
        if call.name is None and not self._joined:
            return
        writer.end_reasoning()
        length = self._measure()
        if self._joined and length >= MAX_SILENT:
            self._send_joined()
        if length >= self._hold and call.name is not None and not self._joined:
            writer.markup(self.source.drain())
            writer.start_call(call)
            if call.is_streaming or not _may_be_wrapped(call.arguments, self.schema):
                call.is_streaming = call.is_streaming or bool(call.arguments)
                writer.events += writer.more_of(call)

    def give_up(self) -> str:
        """Drop the current call, and return the part of its text that has not streamed."""
        self.release()
        self.end_streamed()
        text = self._joined_text + self.source.drain()
        self.current, self._joined, self._joined_text = Call(), [], ""
        self._start, self.source.repaired = None, False
        return text

    def end_streamed(self) -> None:
        """Keep a client from completing and running the part of a failed call that it has."""
        for call in (*self._joined, self.current) if self.returns_invalid else ():
            if call.index is not None and not call.is_invalid:
                call.invalidate()
                self.writer.events.append(CallArguments(call.index, call.arguments.pop()))

    def _finish_current(self) -> None:
        call = self.current
        call.is_repaired, self.source.repaired = self.source.repaired, False
        call.is_repaired &= not call.is_invalid
        if not (call.is_streaming or call.is_invalid):
            arguments = "".join(call.arguments)
            if (found := _WRAPPER.match(arguments)) and (inner := _unwrapped(found, self.schema)):
                arguments, call.is_repaired = inner, True
            call.arguments = [arguments]
        self._joined.append(call)
        self._joined_text += self.source.drain()
        self.current, self._joined_end = Call(), self.source.position

    def _send_joined(self) -> None:
        self._measure()
        self.writer.end_reasoning()
        self.writer.markup(self._joined_text)
        for call in self._joined:
            self.writer.end_call(call)
        self.number += len(self._joined)
        self._joined, self._joined_text, self.last_end = [], "", self._joined_end

    def _measure(self) -> int:
        assert self._start is not None
        length = self.source.position - self._start
        if length > self.longest:
            self.longest = length
        return length


def _may_be_wrapped(arguments: list[str], schema: Schema) -> bool:
    """Whether arguments that begin like this must be complete before any of them is sent."""
    start = "".join(piece[:_MAX_WRAPPER] for piece in arguments[:_MAX_WRAPPER])
    if partial := _PARTIAL_WRAPPER.fullmatch(start):
        is_possible = any(key.startswith(partial[1] or "") for key in _WRAPPER_KEYS)
    else:
        is_possible = bool((found := _WRAPPER.match(start)) and found[1] not in schema.declared)
    return is_possible and bool(schema.declared)


def _unwrapped(wrapper: re.Match[str], schema: Schema) -> str | None:
    """The inner object, if the wrapper has nothing else and it has only the tool's parameters."""
    if wrapper[1] in schema.declared or not schema.declared:
        return None
    # Integers stay text here, since Python refuses to convert very long ones.
    inner, end = json.JSONDecoder(parse_int=str).raw_decode(wrapper.string, wrapper.end())
    text = wrapper.string[wrapper.end() : end]
    if isinstance(inner, str):
        try:
            text = inner.strip()
            text.encode()  # raises for half a surrogate pair
            inner = json.loads(text, parse_int=str, parse_constant=int)  # which refuses NaN
        except (ValueError, RecursionError):
            return None
    fits = isinstance(inner, dict) and inner.keys() <= schema.declared
    return text if fits and wrapper.string[end:].strip() == "}" else None
