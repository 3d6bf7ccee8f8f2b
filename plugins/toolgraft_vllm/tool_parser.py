"""A tool-call detector as vLLM's ToolParser."""

from collections.abc import Sequence
from typing import Any, ClassVar

from vllm.tool_parsers.abstract_tool_parser import ToolParser

from toolgraft import Message, Stream
from toolgraft.adapter import Graft
from toolgraft.grammar import DEFAULT_HOLD, Hold
from toolgraft_vllm.progress import Progress, offered_tools, wants_calls
from toolgraft_vllm.protocol import to_extracted_calls
from toolgraft_vllm.reasoning_parser import GraftReasoningParser

# These decide which grammar vLLM puts on a request, and that must not change under our name.
_GRAMMAR_SETTINGS = (
    "structural_tag_model",
    "default_tool_strict_level",
    "supports_required_and_named",
)


def tool_parser_class(graft: Graft, stock: type | None) -> type:
    settings = {name: getattr(stock, name) for name in _GRAMMAR_SETTINGS if hasattr(stock, name)}
    return type(
        f"GraftToolParser[{graft.format}]", (GraftToolParser,), {"graft": graft, **settings}
    )


class GraftToolParser(ToolParser):
    graft: ClassVar[Graft]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.progress = Progress()
        self.reasoner: GraftReasoningParser | None = None
        """Set where this parser gets the raw output, and one machine does both jobs."""
        self._streams: dict[int, Stream] = {}

    def adjust_request(self, request: Any) -> Any:
        request = super().adjust_request(request)
        if wants_calls(request):
            request.skip_special_tokens = False  # markers may be special tokens
        return request

    def parse_whole(self, text: str, request: Any) -> Message:
        stream = self._new_stream(request, "whole")
        return Message.from_events(stream.feed(text) + stream.finish())

    def parse_step(self, text: str, request: Any) -> Any:
        progress = self.progress
        stream = self._streams.get(progress.choice)
        if stream is None:
            stream = self._streams[progress.choice] = self._new_stream(request, DEFAULT_HOLD)
        events = stream.feed(text) if text else []
        if progress.finished:
            events += stream.finish()
        return progress.deliver(events)

    def extract_tool_calls(self, model_output: str, request: Any) -> Any:
        return to_extracted_calls(self.parse_whole(model_output, request))

    def extract_tool_calls_streaming(
        self,
        previous_text: str,
        current_text: str,
        delta_text: str,
        previous_token_ids: Sequence[int],
        current_token_ids: Sequence[int],
        delta_token_ids: Sequence[int],
        request: Any,
    ) -> Any:
        return self.parse_step(delta_text, request)

    def _new_stream(self, request: Any, hold: Hold) -> Stream:
        return Stream(
            self.reasoner.detector if self.reasoner else None,
            self.graft.tool_calls,
            tools=offered_tools(request),
            thinking=self.reasoner.thinking(request) if self.reasoner else "off",
            hold=hold,
            prior_calls=self.progress.prior_calls,
        )
