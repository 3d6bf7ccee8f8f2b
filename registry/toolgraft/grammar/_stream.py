"""The one state machine that a reasoning detector and a tool-call detector compose into.

    state       on                  goes to
    ---------   -----------------   -----------------------------------------------------
    start       reasoning opener    reasoning (also without one, if the prompt opened it)
                anything else       content
    reasoning   reasoning closer    content
                call opener         calls, then content if one was real, else reasoning
    content     call opener         calls, then content

It does no I/O, and whole outputs take the same path as streamed ones.
"""

import math
from typing import Literal

from toolgraft._errors import UsageError
from toolgraft._events import Event
from toolgraft.grammar._calls import CallsReader
from toolgraft.grammar._detectors import ReasoningDetector, Thinking, ToolCallDetector
from toolgraft.grammar._source import MAX_GAP, Reading, Source
from toolgraft.grammar._syntax import NO_MARKERS, compile_syntax
from toolgraft.grammar._tools import ToolList, Tools
from toolgraft.grammar._writer import VerbatimWriter, Writer

Hold = int | Literal["whole"]
DEFAULT_HOLD = 256


class Stream:
    """Parses one response. With `verbatim`, calls are handed on as content, for a second stage."""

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
    ) -> None:
        self._syntax = compile_syntax(reasoning, tool_calls)
        self._source = Source()
        framing = tool_calls.framing if tool_calls else ""
        self._writer = VerbatimWriter(framing) if verbatim else Writer(framing)
        self._calls: CallsReader | None = None
        if tool_calls:
            limit = math.inf if hold == "whole" else hold
            self._calls = CallsReader(
                self._source,
                self._writer,
                tool_calls,
                self._syntax,
                Tools(tools),
                limit,
                prior_calls,
            )
        self._reading = self._read(thinking if reasoning else "off", verbatim)

    def feed(self, delta: str) -> list[Event]:
        """Take the next piece of the output, and return the events that it decides."""
        if self._source.ended:
            raise UsageError("This stream is finished; start a new one for each response.")
        self._source.push(delta)
        return self._advance()

    def finish(self, truncated: bool = False) -> list[Event]:
        """End the output, and return the events for whatever was kept back.

        `truncated` says that the token limit cut the output. It matters only to a format whose
        calls have no closing marker.
        """
        self._source.ended = True
        return self._advance()

    def _advance(self) -> list[Event]:
        next(self._reading, None)
        if self._calls:
            self._calls.release()
        events, self._writer.events = self._writer.events, []
        return events

    def _read(self, thinking: Thinking, verbatim: bool) -> Reading[None]:
        source, writer, syntax = self._source, self._writer, self._syntax
        if thinking != "off":
            space = yield from source.space()
            opened = yield from source.take(syntax.reasoning_opener)
            writer.in_reasoning = opened or thinking == "open"
            if opened:
                yield from source.run(syntax.reasoning_framing, MAX_GAP)
            else:
                writer.text(space.lstrip(syntax.framing) if writer.in_reasoning else space)

        # Where a call ends the reasoning, its closer may still follow, and is still markup.
        closer_due = writer.in_reasoning
        content_markers = NO_MARKERS if verbatim else syntax.in_content
        while marker := (
            yield from source.until(
                syntax.in_reasoning if closer_due else content_markers, writer.text
            )
        ):
            if marker in syntax.reasoning_closers:
                source.skip(marker)
                closer_due = False
                writer.end_reasoning()
                yield from source.run(syntax.reasoning_framing, MAX_GAP)
            else:
                assert self._calls is not None
                yield from self._calls.read()
        writer.finish()
