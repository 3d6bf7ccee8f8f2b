"""Presents a reasoning detector as one of SGLang's, the first of two stages.

It passes tool calls on as unchanged text, so any tool detector can follow it.
"""

from typing import Any, ClassVar

from sglang.srt.parser.reasoning_parser import BaseReasoningFormatDetector, StreamingParseResult

from toolgraft import Content, Event, Reasoning, Stream
from toolgraft.adapter import Graft, thinking_from_model
from toolgraft.grammar import DEFAULT_HOLD, Hold, ReasoningDetector, Thinking
from toolgraft_sglang.request_state import ServedModel, as_dicts, current_choice, state_of


def reasoning_detector_class(graft: Graft, stock: type | None) -> type:
    """Everything but parsing is inherited: the scheduler and grammars read the stock settings."""
    bases = (_GraftReasoningDetector, stock or _NoStockDetector)
    members = {"graft": graft, "detector": graft.reasoning, "stock": stock}
    return type(f"GraftReasoningDetector[{graft.format}]", bases, members)


class _NoStockDetector(BaseReasoningFormatDetector):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(self.detector.tags.open, self.detector.tags.close, **kwargs)


class _GraftReasoningDetector:
    # No __init__: SGLang reads the stock one's signature to decide what to pass.
    # No base either: not every stock detector has the usual one.
    graft: ClassVar[Graft]
    detector: ClassVar[ReasoningDetector]
    request: Any = None
    stream_reasoning: bool
    _in_reasoning = True
    _stream: Stream | None = None
    _force_nonempty_content = _sends_at_once = _answered = False
    _sent = _unsent = ""

    def detect_and_parse(self, text: str) -> Any:
        stream, choice = self._new_stream("whole"), current_choice.get()
        if choice.in_order:
            choice = next(choice.in_order, choice)
        events = stream.feed(text) + stream.finish(choice.is_cut(self.graft))
        return self._result(events, last=True)

    def detect_and_parse_block_sequence(self, text: str) -> list[tuple[str, str]]:
        """For `/separate_reasoning`, which would otherwise use the stock detector's."""
        result = self.detect_and_parse(text)
        reasoning = [("reasoning", result.reasoning_text)] if result.reasoning_text else []
        return [*reasoning, ("text", result.normal_text)]

    def parse_streaming_increment(self, new_text: str) -> Any:
        stream = self._stream
        if stream is None:
            # A program that embeds this class may never call `finish`, and would lose a held call.
            hold = 0 if ServedModel.tokenizer is None else DEFAULT_HOLD
            stream = self._stream = self._new_stream(hold)
            self._sends_at_once = self.stream_reasoning and not self._force_nonempty_content
        elif stream.hands_on and self._sends_at_once and not self._in_reasoning:
            # Reasoning has ended, and the rest of the text passes through unchanged.
            return StreamingParseResult(new_text, "")
        events = stream.feed(new_text) if new_text else []
        if len(events) == 1 and self._sends_at_once:  # the fast path, for nearly every delta
            event: Any = events[0]
            self._in_reasoning = type(event) is Reasoning
            if self._in_reasoning:
                return StreamingParseResult("", event.text)
            return StreamingParseResult(event.text, "")
        return self._result(events, last=False)

    def finish(self) -> Any:
        truncated = current_choice.get().is_cut(self.graft)
        return self._result(self._stream.finish(truncated) if self._stream else [], last=True)

    def _result(self, events: list[Event], last: bool) -> Any:
        reasoning, content = self._unsent, ""
        for event in events:
            if isinstance(event, Reasoning):
                reasoning += event.text
            elif isinstance(event, Content):
                content += event.text
        if reasoning or content:
            self._in_reasoning = not content
        if self._force_nonempty_content and not self._answered:
            # The request asks for its reasoning as the content if there is no other content.
            self._answered = bool(content)
            self._sent += reasoning if self.stream_reasoning else ""
            if last and not content:
                return StreamingParseResult(normal_text=self._sent or reasoning)
        if self.stream_reasoning or content or last:
            self._unsent = ""
            return StreamingParseResult(normal_text=content, reasoning_text=reasoning)
        self._unsent = reasoning
        return StreamingParseResult()

    def _new_stream(self, hold: Hold) -> Stream:
        state = state_of(self.request)
        return current_choice.get().stream_class("reasoning")(
            self.detector,
            self.graft.tool_calls,
            tools=as_dicts(state.tools),
            thinking=state.thinking or self._thinking_without_prompt(),
            hold=hold,
            verbatim=True,
            before_stock=hold == 0
            or (hold != "whole" and bool(state.tools) and not state.tool_graft),
        )

    def _thinking_without_prompt(self) -> Thinking:
        # This is SGLang's `force_reasoning`, which means "not off", never "open".
        if not self._in_reasoning:
            return "auto"
        switches = getattr(self.request, "chat_template_kwargs", None)
        return thinking_from_model(self.detector, ServedModel.tokenizer, switches)
