"""A reasoning detector as SGLang's: the first of two stages.

It hands calls on as they were written, so any tool detector can follow it.
"""

from typing import Any, ClassVar

from sglang.srt.parser.reasoning_parser import BaseReasoningFormatDetector, StreamingParseResult

from toolgraft import Content, Event, Reasoning, Stream
from toolgraft.adapter import Graft, thinking_from_model, thinking_from_prompt
from toolgraft.grammar import DEFAULT_HOLD, Hold, ReasoningDetector, Thinking
from toolgraft_sglang.serving import Served, prompt_of


def reasoning_detector_class(graft: Graft, stock: type | None) -> type:
    """All but the parsing is inherited: the scheduler and the grammars read the stock settings."""
    bases = (_GraftReasoningDetector, stock or _NoStockDetector)
    members = {"graft": graft, "detector": graft.reasoning}
    return type(f"GraftReasoningDetector[{graft.format}]", bases, members)


class _NoStockDetector(BaseReasoningFormatDetector):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(self.detector.tags.open, self.detector.tags.close, **kwargs)


class _GraftReasoningDetector(BaseReasoningFormatDetector):
    # No __init__: SGLang reads the stock one's signature to decide what to pass.
    graft: ClassVar[Graft]
    detector: ClassVar[ReasoningDetector]
    request: Any = None
    _stream: Stream | None = None
    _answered = False
    _sent = _unsent = ""

    def detect_and_parse(self, text: str) -> Any:
        stream = self._new_stream("whole")
        return self._result(stream.feed(text) + stream.finish(), last=True)

    def parse_streaming_increment(self, new_text: str) -> Any:
        if self._stream is None:
            self._stream = self._new_stream(DEFAULT_HOLD)
        return self._result(self._stream.feed(new_text) if new_text else [], last=False)

    def finish(self) -> Any:
        return self._result(self._stream.finish() if self._stream else [], last=True)

    def _result(self, events: list[Event], last: bool) -> Any:
        reasoning, content = self._unsent, ""
        for event in events:
            if isinstance(event, Reasoning):
                reasoning += event.text
            elif isinstance(event, Content):
                content += event.text
        if reasoning or content:
            self._in_reasoning = not content
        if getattr(self, "_force_nonempty_content", False) and not self._answered:
            # The request wants its reasoning as the answer if no other comes.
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
        tools = getattr(self.request, "tools", None) or ()
        return Stream(
            self.detector,
            self.graft.tool_calls,
            tools=(tool.model_dump() for tool in tools),
            thinking=self._thinking(),
            hold=hold,
            verbatim=True,
        )

    def _thinking(self) -> Thinking:
        if prompt := prompt_of(self.request):
            continued = self.request.continue_final_message
            return thinking_from_prompt(self.detector, Served.tokenizer, prompt, continued)
        # This is SGLang's `force_reasoning`, which means "not off", never "open".
        if not self._in_reasoning:
            return "auto"
        switches = getattr(self.request, "chat_template_kwargs", None)
        return thinking_from_model(self.detector, Served.tokenizer, switches)
