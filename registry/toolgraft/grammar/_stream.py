"""The one state machine that a reasoning detector and a tool-call detector combine into.

It does no I/O, and a complete output takes the same path as a streamed one. The machine is a stack
of generators that all read from one Source (`_source.py`) and report to one Writer (`_writer.py`).
Its state is where those generators are paused. Each layer's module has its own table.

layer                         reads
---------------------------   ------------------------------------------------------------
TaggedOutput, ChannelOutput   reasoning and content, up to where a call may begin
Quoting                       whether that call is real, or only quoted
RunReader                     the markers around and between calls
the detector's body           one call's name and arguments, which Calls buffers

Resuming that stack for every token would be slow, and most tokens are in the middle of prose or of
a long string. So a reader that waits says what it is waiting for, and `feed` takes a shortcut:

the reader waits in            a delta with no marker in it
----------------------------   -----------------------------------------------------------
plain text or a string value   goes straight to an event (`Source.fast_path`)
a held call                    is appended, until the call may be complete (`Source.gather`)
part of a marker               is appended, until the marker is decided (`Source.awaited`)
"""

import math
from typing import Literal

from toolgraft._errors import UsageError
from toolgraft._events import Event
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._channel_output import ChannelOutput
from toolgraft.grammar._detectors import ReasoningDetector, Thinking, ToolCallDetector
from toolgraft.grammar._markers import NO_MARKERS
from toolgraft.grammar._runs import RunReader
from toolgraft.grammar._source import Reading, Source
from toolgraft.grammar._syntax import compile_syntax
from toolgraft.grammar._tagged_output import TaggedOutput
from toolgraft.grammar._tools import ToolList, Tools
from toolgraft.grammar._writer import MAX_RECENT, Call, VerbatimWriter, Writer

Hold = int | Literal["whole"]
InvalidCalls = Literal["text", "call"]
DEFAULT_HOLD = 256


class Stream:
    """Parses one response. With `verbatim`, calls are passed on as content, for a second stage.

    `before_stock` says that the second stage is a stock tool parser, which needs calls unbuffered.
    """

    def __init__(
        self,
        reasoning: ReasoningDetector | None,
        tool_calls: ToolCallDetector | None,
        *,
        tools: ToolList = (),
        thinking: Thinking = "auto",
        hold: Hold = DEFAULT_HOLD,
        prior_calls: int = 0,
        verbatim: bool = False,
        before_stock: bool = False,
        invalid_calls: InvalidCalls = "text",
    ) -> None:
        syntax = compile_syntax(reasoning, tool_calls)
        source = self._source = Source()
        framing = tool_calls.framing if tool_calls else ""
        writer = self._writer = VerbatimWriter(framing) if verbatim else Writer(framing)
        self._calls = runs = None
        if tool_calls:
            limit = math.inf if hold == "whole" else hold
            self._calls = Calls(source, writer, tool_calls, Tools(tools), limit)
            self._calls.number = prior_calls
            self._calls.returns_invalid = invalid_calls == "call" and not verbatim
            runs = RunReader(self._calls, syntax, tool_calls.drafts or not before_stock)
        output = (ChannelOutput if syntax.channels else TaggedOutput)(source, writer, syntax, runs)
        self.hands_on = False
        """True once each further delta would come back unchanged, as content."""
        self._streaming: Call | None = None
        self._in_prose = False
        self._reading = output.read(thinking if reasoning else "off")

    def feed(self, delta: str) -> list[Event]:
        """Take the next piece of the output, and return the events that it decides."""
        source = self._source
        if source.fast_path is not None:
            # Split off the text that the waiting reader would only pass on. The rest stays unread.
            may_stop, plain_length, sink = source.fast_path
            plain, rest = delta, ""
            if source.text or may_stop(delta) or not delta:
                text = source.text + delta
                length = plain_length(text)
                if length == 0:
                    source.text = text
                    return []
                if length < 0:
                    return self._push(delta)
                plain, rest = text[:length], text[length:]
            writer = self._writer
            if self._in_prose and (event := writer.passes_as):  # `Writer.text`, inlined
                source.text = rest
                writer.recent = recent = writer.recent + plain
                if len(recent) > MAX_RECENT:
                    writer.catch_up()
                return [event(plain)]
            try:
                sink(plain)
            except Exception as error:
                source.text = plain + rest
                return self._failed(error)
            source.text = rest
            if self._streaming is not None:
                return writer.more_of(self._streaming, plain)
            events, writer.events = writer.events, []
            return events
        if source.gathering is not None:
            finals, limit = source.gathering
            if finals.isdisjoint(delta) and len(text := source.text + delta) < limit:
                source.text = text
                return []
        return self._push(delta)

    def _push(self, delta: str) -> list[Event]:
        source = self._source
        if source.ended:
            raise UsageError("This stream is finished; start a new one for each response.")
        source.push(delta)
        return self._advance() if source.awaited is None else []

    def finish(self, truncated: bool = False) -> list[Event]:
        """End the output, and return the events for whatever was held.

        `truncated` says that the output was cut short, as by `max_tokens`. A call that could have
        had more arguments is then left out, and one that may have been quoted is not run.
        """
        self._source.end(truncated)
        return self._advance()

    def _failed(self, error: Exception) -> list[Event]:
        """A reader has a bug. Inside a server, `SafeStream` recovers from that."""
        raise error

    def _abandon(self) -> list[Event]:
        """Stop parsing. Returns what has been decided, and then what is held, as text."""
        if self._calls:
            self._calls.end_streamed()
        self._writer.end_reasoning()
        self._writer.text(self._source.drain())
        self._source.stop_recording()
        self._source.stop_waiting()
        self._calls, self._streaming, self._reading = None, None, self._pass_through()
        return self._advance()

    def _pass_through(self) -> Reading[None]:
        yield from self._source.until(NO_MARKERS, self._writer.text)
        self._writer.finish()

    def _advance(self) -> list[Event]:
        source, calls = self._source, self._calls
        try:
            next(self._reading, None)
            if calls:
                calls.release()
        except Exception as error:
            return self._failed(error)
        source.drop_read()
        self.hands_on = self._writer.hands_on
        if source.fast_path is not None:
            self._in_prose = source.fast_path[2] == self._writer.text
            if calls and calls.is_holding:
                source.fast_path = None  # its text must be recorded, and measured against the hold
            self._streaming = calls.current if calls and calls.current.is_streaming else None
        events, self._writer.events = self._writer.events, []
        return events
