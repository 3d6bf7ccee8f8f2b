"""A tool-call detector as vLLM's ToolParser."""

from collections.abc import Sequence
from typing import Any, ClassVar

from vllm.tool_parsers.abstract_tool_parser import ToolParser

from toolgraft import Message, Stream
from toolgraft.adapter import Graft
from toolgraft_vllm.forced_call import ForcedCall
from toolgraft_vllm.progress import Progress, active_or
from toolgraft_vllm.protocol import keep_markers, to_extracted_calls, wants_calls

# These decide which grammar vLLM puts on a request, and that must not change under our name.
_GRAMMAR_SETTINGS = ("structural_tag_model", "default_tool_strict_level")


def tool_parser_class(graft: Graft, stock: type | None) -> type:
    members = {name: getattr(stock, name) for name in _GRAMMAR_SETTINGS if hasattr(stock, name)}
    inherited = getattr(ToolParser, "get_structural_tag", None)
    if stock and getattr(stock, "get_structural_tag", inherited) is not inherited:

        def get_structural_tag(self: Any, *args: Any, **kwargs: Any) -> Any:
            return stock(self.model_tokenizer, self.tools).get_structural_tag(*args, **kwargs)

        members["get_structural_tag"] = get_structural_tag
    return type(f"GraftToolParser[{graft.format}]", (GraftToolParser,), {"graft": graft, **members})


class GraftToolParser(ToolParser):
    graft: ClassVar[Graft]
    supports_required_and_named = False
    """So that vLLM hands us forced calls too."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.own_progress = Progress()
        self._readers: dict[int, Stream | ForcedCall] = {}

    def adjust_request(self, request: Any) -> Any:
        # Otherwise a forced call that got no structural tag would get no constraint at all.
        self.supports_required_and_named = True
        try:
            request = super().adjust_request(request)
        finally:
            del self.supports_required_and_named
        if wants_calls(request):
            keep_markers(request, self.graft, self.model_tokenizer)
        return request

    def extract_tool_calls(self, model_output: str, request: Any) -> Any:
        progress = active_or(self.own_progress)
        progress.request = progress.request or request
        reader = progress.reader(None, self.graft, self.model_tokenizer, "whole")
        return to_extracted_calls(Message.from_events(reader.feed(model_output) + reader.finish()))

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
        progress = active_or(self.own_progress)
        reader = self._readers.get(progress.choice)
        if reader is None:
            progress.request = progress.request or request
            reader = progress.reader(progress.merged, self.graft, self.model_tokenizer)
            self._readers[progress.choice] = reader
        events = reader.feed(delta_text) if delta_text else []
        if progress.finished:
            events += reader.finish()
        return progress.deliver(events)
