"""A tool-call detector as vLLM's ToolParser."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from vllm.tool_parsers.abstract_tool_parser import ToolParser

from toolgraft import Message, Stream
from toolgraft.adapter import Graft
from toolgraft_vllm.deltas import to_delta
from toolgraft_vllm.forced_call import ForcedCall
from toolgraft_vllm.markers import keep_markers
from toolgraft_vllm.progress import Progress, active_or
from toolgraft_vllm.protocol import to_extracted_calls, wants_calls
from toolgraft_vllm.stock import Stock, adjusted_by

# These decide which grammar vLLM puts on a request, and that must not change under our name.
_GRAMMAR_SETTINGS = ("structural_tag_model", "default_tool_strict_level")


def tool_parser_class(graft: Graft, stock: Stock) -> type:
    assert graft.tool_calls is not None
    members = {"graft": graft, "stock": stock, **_grammar_settings(stock.parser_class())}
    # Dynamo sends what follows reasoning to the client unparsed, unless it finds this in it.
    members["tool_call_start_token"] = next(iter(graft.tool_calls.openers), None)
    return type(f"GraftToolParser[{graft.format}]", (GraftToolParser,), members)


def _grammar_settings(stock: type | None) -> dict[str, Any]:
    known = (name for name in _GRAMMAR_SETTINGS if hasattr(ToolParser, name))
    return {name: getattr(stock or ToolParser, name) for name in known}


class GraftToolParser(ToolParser):
    graft: ClassVar[Graft]
    stock: ClassVar[Stock]
    supports_required_and_named = False
    """So that vLLM hands us forced calls too."""
    engine_based_streaming = True
    """So that a program that embeds this class calls `finish_streaming`."""

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, **kwargs)
        self.__dict__.update(_grammar_settings(self.stock.parser_class(tokenizer)))
        self.own_progress = Progress()
        self.stock_arguments: dict[str, Any] = kwargs
        self._arguments = tokenizer, *args
        self._readers: dict[int, Stream | ForcedCall] = {}
        self._embedded: Stream | ForcedCall | None = None
        self._last_ids: Sequence[int] = ()

    @cached_property
    def _stock_parser(self) -> Any:
        return self.stock.parser(*self._arguments, **self.stock_arguments)

    def get_structural_tag(self, *args: Any, **kwargs: Any) -> Any:
        parser: Any = self._stock_parser or super()
        return parser.get_structural_tag(*args, **kwargs)

    def adjust_request(self, request: Any) -> Any:
        if self._stock_parser is not None:
            request = adjusted_by(self._stock_parser, request)
        else:
            # Otherwise a forced call that got no structural tag would get no constraint at all.
            self.supports_required_and_named = True
            try:
                request = super().adjust_request(request)
            finally:
                del self.supports_required_and_named
        if wants_calls(request):
            keep_markers(request, self.graft, self.model_tokenizer)
        return request

    def finish_streaming(self) -> Any:
        reader, self._embedded = self._readers.pop(0, self._embedded), None
        return to_delta(reader.finish(self._is_cut(self.own_progress))) if reader else None

    def extract_tool_calls(self, model_output: str, request: Any) -> Any:
        progress = active_or(self.own_progress)
        progress.request = progress.request or request
        reader = progress.reader(None, self.graft, self.model_tokenizer, "whole")
        is_cut = progress.is_cut(self.graft, self.model_tokenizer)
        events = reader.feed(model_output) + reader.finish(is_cut)
        return to_extracted_calls(Message.from_events(events))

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
            reader = self._embedded or progress.reader(
                progress.merged, self.graft, self.model_tokenizer
            )
            if progress.is_served:
                self._readers[progress.choice] = reader
            else:  # each of its steps comes by here, since the last may show an end of turn
                self._embedded, self._last_ids = reader, delta_token_ids
        events = reader.feed(delta_text) if delta_text else []
        if progress.finished:
            events += reader.finish(self._is_cut(progress))
        return progress.deliver(events)

    def _is_cut(self, progress: Progress) -> bool:
        return progress.is_cut(self.graft, self.model_tokenizer, self._last_ids)
