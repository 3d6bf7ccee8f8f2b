"""Presents a tool call detector as a vLLM ToolParser."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from vllm.tool_parsers.abstract_tool_parser import ToolParser

from toolgraft import Message, Stream
from toolgraft.adapter import ForcedCallStream, Graft, settings
from toolgraft_vllm.deltas import to_delta
from toolgraft_vllm.protocol import to_extracted_calls, wants_calls
from toolgraft_vllm.response_state import ResponseState, active_or
from toolgraft_vllm.special_tokens import keep_markers
from toolgraft_vllm.stock_parser import ServedModel, StockParser, adjusted_by
from toolgraft_vllm.strict_calls import as_all_strict, constrain, has_own_constraint

# These decide which grammar vLLM puts on a request, which must be the same under our name.
_GRAMMAR_SETTINGS = ("structural_tag_model", "default_tool_strict_level")


def tool_parser_class(graft: Graft, stock: StockParser) -> type:
    assert graft.tool_calls is not None
    members = {"graft": graft, "stock": stock, **_grammar_settings(stock.parser_class())}
    # Dynamo sends what follows reasoning to the client unparsed, unless it finds this in it.
    members["tool_call_start_token"] = next(iter(graft.tool_calls.openers), None)
    return type(f"GraftToolParser[{graft.format}]", (GraftToolParser,), members)


def _grammar_settings(stock: type | None) -> dict[str, Any]:
    known = (name for name in _GRAMMAR_SETTINGS if hasattr(ToolParser, name))
    found = {name: getattr(stock or ToolParser, name) for name in known}
    if settings().strict and (level := found.get("default_tool_strict_level")) is not None:
        found["default_tool_strict_level"] = type(level).PARAMETER
    return found


class GraftToolParser(ToolParser):
    graft: ClassVar[Graft]
    stock: ClassVar[StockParser]
    supports_required_and_named = False
    """This makes vLLM pass forced calls to us too."""
    engine_based_streaming = True
    """This tells a program that embeds the class to call `finish_streaming`."""

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, **kwargs)
        self.__dict__.update(_grammar_settings(self.stock.parser_class(tokenizer)))
        self.own_response_state = ResponseState()
        self.stock_arguments: dict[str, Any] = kwargs
        self._arguments = tokenizer, *args
        self._streams: dict[int, Stream | ForcedCallStream] = {}
        self._embedded: Stream | ForcedCallStream | None = None
        self._last_ids: Sequence[int] = ()

    @cached_property
    def _stock_parser(self) -> Any:
        return self.stock.parser(*self._arguments, **self.stock_arguments)

    def get_structural_tag(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        parser: Any = self._stock_parser or super()
        request = as_all_strict(request) if settings().strict else request
        return parser.get_structural_tag(request, *args, **kwargs)

    def adjust_request(self, request: Any) -> Any:
        had_own_constraint = has_own_constraint(request)
        if self._stock_parser is not None:
            request = adjusted_by(self._stock_parser, request)
        else:
            # Otherwise a forced call without a structural tag would get no constraint at all.
            self.supports_required_and_named = True
            try:
                request = super().adjust_request(request)
            finally:
                del self.supports_required_and_named
        if wants_calls(request):
            keep_markers(request, self.graft, self.model_tokenizer)
            # A program that embeds this class may not know that a forced call is then no JSON.
            if ServedModel.grafts:
                constrain(request, self.graft, had_own_constraint)
        return request

    def finish_streaming(self) -> Any:
        stream, self._embedded = self._streams.pop(0, self._embedded), None
        return to_delta(stream.finish(self._is_cut(self.own_response_state))) if stream else None

    def extract_tool_calls(self, model_output: str, request: Any) -> Any:
        state = active_or(self.own_response_state)
        state.request = state.request or request
        stream = state.new_stream(None, self.graft, self.model_tokenizer, is_whole=True)
        is_cut = state.is_cut(self.graft, self.model_tokenizer)
        events = stream.feed(model_output) + stream.finish(is_cut)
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
        state = active_or(self.own_response_state)
        stream = self._streams.get(state.choice)
        if stream is None:
            state.request = state.request or request
            stream = self._embedded or state.new_stream(
                state.merged_reasoning, self.graft, self.model_tokenizer
            )
            if state.is_served:
                self._streams[state.choice] = stream
            else:  # not cached, so each step records its ids: the last may end the turn
                self._embedded, self._last_ids = stream, delta_token_ids
        events = stream.feed(delta_text) if delta_text else []
        if state.finished:
            events += stream.finish(self._is_cut(state))
        return state.deliver(events)

    def _is_cut(self, state: ResponseState) -> bool:
        return state.is_cut(self.graft, self.model_tokenizer, self._last_ids)
