"""Presents a reasoning detector as a vLLM ReasoningParser, the first of two stages.

It passes tool calls on as unchanged text, so any tool parser can follow it.
"""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from toolgraft import Content, Event, Message, Reasoning, Stream
from toolgraft.adapter import Graft, encode_output
from toolgraft.grammar import DEFAULT_HOLD
from toolgraft_vllm.deltas import to_delta
from toolgraft_vllm.grammar_gate import GrammarGate
from toolgraft_vllm.protocol import wants_calls
from toolgraft_vllm.response_state import ResponseState, active_or
from toolgraft_vllm.special_tokens import keep_markers
from toolgraft_vllm.stock_parser import StockParser, adjusted_by


def reasoning_parser_class(graft: Graft, stock: StockParser) -> type:
    members = {"graft": graft, "detector": graft.reasoning, "stock": stock}
    return type(f"GraftReasoningParser[{graft.format}]", (GraftReasoningParser,), members)


class GraftReasoningParser(GrammarGate):
    graft: ClassVar[Graft]
    stock: ClassVar[StockParser]
    engine_based_streaming = True
    """This tells a program that embeds the class to call `finish_streaming`."""

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, **kwargs)
        self.own_response_state = ResponseState()
        self.own_response_state.switches = kwargs.get("chat_template_kwargs")
        self._arguments = args, kwargs
        self._has_closed = False
        self._last_ids: Sequence[int] = ()
        self._streams: dict[int, Stream] = {}
        self._handed_off: dict[int, str] = {}

    def adjust_request(self, request: Any) -> Any:
        args, kwargs = self._arguments
        stock = self.stock.parser(self.model_tokenizer, *args, **kwargs)
        if hasattr(stock, "adjust_request"):
            if self.own_response_state.prompt_ids and hasattr(stock, "set_prompt_token_ids"):
                stock.set_prompt_token_ids(self.own_response_state.prompt_ids)
            request = adjusted_by(stock, request)
        keep_markers(request, self.graft, self.model_tokenizer)
        return request

    def extract_reasoning(self, model_output: str, request: Any) -> tuple[str | None, str | None]:
        state = active_or(self.own_response_state)
        state.request = state.request or request
        stream = state.first_stage(self.graft, self.model_tokenizer, "whole")
        is_cut = state.is_cut(self.graft, self.model_tokenizer)
        message = Message.from_events(stream.feed(model_output) + stream.finish(is_cut))
        return message.reasoning, message.content

    def extract_reasoning_streaming(
        self,
        previous_text: str,
        current_text: str,
        delta_text: str,
        previous_token_ids: Sequence[int],
        current_token_ids: Sequence[int],
        delta_token_ids: Sequence[int],
    ) -> Any:
        state = active_or(self.own_response_state)
        # A program that embeds this class gives us no request, and may have a tool parser.
        choice, is_embedded = state.choice, state.request is None
        second_stage = is_embedded or wants_calls(state.request)
        if choice in self._handed_off:
            return to_delta([Content(delta_text)])
        if choice not in self._streams:
            # Stock tool parsers lose a call that arrives in one delta, so do not hold it.
            hold = 0 if second_stage else DEFAULT_HOLD
            self._streams[choice] = state.first_stage(self.graft, self.model_tokenizer, hold)
        stream = self._streams[choice]
        events = stream.feed(delta_text) if delta_text else []
        if state.finished:
            events += stream.finish(state.is_cut(self.graft, self.model_tokenizer))
        elif second_stage and _text_of(Content, events):
            # vLLM switches to the tool parser for good, so release all held text now.
            events += stream.finish(truncated=False)
        delta = state.deliver([kind(_text_of(kind, events)) for kind in (Reasoning, Content)])
        if second_stage and delta and delta.content:
            self._handed_off[choice] = delta.content
        if is_embedded:
            self._has_closed |= current_text.endswith(self.closers)
            self._last_ids = delta_token_ids
        return delta

    # For programs that drive this class themselves, such as Dynamo.

    def adjust_initial_state_from_prompt(self, prompt_token_ids: Sequence[int]) -> None:
        self.own_response_state.prompt_ids = prompt_token_ids

    def has_engine_confirmed_reasoning_end(self) -> bool:
        return self._has_closed or bool(self._handed_off)

    def finish_streaming(self) -> Any:
        stream = self._streams.pop(0, None)
        if stream is None or self._handed_off:
            return None
        is_cut = self.own_response_state.is_cut(self.graft, self.model_tokenizer, self._last_ids)
        return to_delta(stream.finish(is_cut))

    # The API server calls these about text that it has fed us. Text can lag behind token ids, so
    # the text decides. The engine core has no response state, and gets GrammarGate's results.

    def is_reasoning_end(self, input_ids: Sequence[int]) -> bool:
        state = active_or(self.own_response_state)
        if state.request is None:
            return super().is_reasoning_end(input_ids)
        return state.merged_reasoning is not None or state.choice in self._handed_off

    def is_reasoning_end_streaming(
        self, input_ids: Sequence[int], delta_ids: Iterable[int]
    ) -> bool:
        if active_or(self.own_response_state).request is None:
            return super().is_reasoning_end_streaming(input_ids, delta_ids)
        return self.is_reasoning_end(input_ids)

    def extract_content_ids(self, input_ids: list[int]) -> list[int]:
        # Stock tool parsers count marker ids, which may have come in steps that we held back.
        content = self._handed_off.get(active_or(self.own_response_state).choice, "")
        return encode_output(self.model_tokenizer, content)

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        thinking = active_or(self.own_response_state).thinking(self.graft, self.model_tokenizer)
        return self.reasoning_length(token_ids, thinking)


def _text_of(kind: type[Reasoning] | type[Content], events: list[Event]) -> str:
    return "".join(event.text for event in events if isinstance(event, kind))
