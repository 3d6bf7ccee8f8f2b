"""The Parser for vLLM 0.23 and later, where the serving code uses one for each response.

If no stock parser takes part, one stream parses the entire output. Otherwise vLLM runs its own two
stages, and this class only tells our stage what the prompt was and when the text ends.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from vllm.parser.abstract_parser import Parser

from toolgraft import Message, Reasoning, Stream
from toolgraft.adapter import ForcedCallStream
from toolgraft_vllm.deltas import to_step
from toolgraft_vllm.parsers_in_use import ParsersInUse
from toolgraft_vllm.protocol import count_prior_calls, is_forced, to_function_calls
from toolgraft_vllm.response_state import ResponseState, active_or
from toolgraft_vllm.special_parser import grammar_keepers

try:
    from vllm.parser.metrics import record_tool_parser_invocation
except ImportError:
    record_tool_parser_invocation = None

_ROLES = ("tool_parser_cls", "reasoning_parser_cls")


def take_over(stock: type, in_use: ParsersInUse) -> type:
    members: dict[str, Any] = {"in_use": in_use}
    for role in _ROLES:
        if hasattr(ours := getattr(stock, role), "graft"):
            # This class tells them when the text ends, so vLLM must not flush them again.
            members[role] = type(ours.__name__, (ours,), {"engine_based_streaming": False})
    if in_use.calls and hasattr(
        members["tool_parser_cls"].stock.parser_class(), "IS_MISTRAL_TOOL_PARSER"
    ):
        members["always_adjust_request"] = True  # its grammar also covers requests without tools
    return type("GraftParser", (_GraftParser, *grammar_keepers(stock, in_use), stock), members)


class _GraftParser(Parser):
    in_use: ClassVar[ParsersInUse]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._response_state = ResponseState()
        self._response_state.switches = kwargs.get("chat_template_kwargs")
        self._prior_calls: int | None = None
        self._graft_stream: Stream | ForcedCallStream | None = None
        self._is_counted = False
        for parser in (self.tool_parser, self.reasoning_parser):
            if parser is not None and hasattr(parser, "own_response_state"):
                parser.own_response_state = self._response_state
        # vLLM gives these only to the tool parsers that are built on its parser engine.
        if self.in_use.calls and _is_engine_based(self.tool_parser):
            self.tool_parser.stock_arguments = {k: v for k, v in kwargs.items() if k != "tools"}

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._response_state.prompt_ids = prompt_token_ids
        super().set_prompt_token_ids(prompt_token_ids)

    def set_history_tool_call_count(self, count: int) -> None:
        self._prior_calls = count
        super().set_history_tool_call_count(count)

    def parse(
        self, model_output: str, request: Any, enable_auto_tools: bool = False, **kwargs: Any
    ) -> Any:
        in_use, state = self.in_use, self._begin(request)
        if not in_use.needs_no_stock_parser(request):
            return super().parse(model_output, request, enable_auto_tools, **kwargs)
        stream = state.new_stream(
            in_use.reasoning, in_use.calls, self.model_tokenizer, is_whole=True
        )
        is_cut = self._is_cut(kwargs.get("model_output_token_ids", ()))
        message = Message.from_events(stream.feed(model_output) + stream.finish(is_cut))
        if self._is_counted:
            record_tool_parser_invocation(
                is_tool_called=bool(message.tool_calls), is_streaming=False, request=request
            )
        return message.reasoning, message.content, to_function_calls(message) or None

    def parse_delta(
        self,
        delta_text: str,
        delta_token_ids: list[int],
        request: Any,
        prompt_token_ids: list[int] | None = None,
        *,
        finished: bool,
    ) -> Any:
        stream = self._graft_stream
        if stream is None:
            in_use, state = self.in_use, self._response_state
            state.finished = finished
            if state.request is None:
                state.prompt_ids = prompt_token_ids or state.prompt_ids
                self._begin(request)
            if not in_use.needs_no_stock_parser(request):
                return super().parse_delta(
                    delta_text, delta_token_ids, request, prompt_token_ids, finished=finished
                )
            stream = state.new_stream(in_use.reasoning, in_use.calls, self.model_tokenizer)
            self._graft_stream = stream
        events = stream.feed(delta_text)
        if finished:
            events += stream.finish(self._is_cut(delta_token_ids))
        delta = to_step(events, request)
        # Stock counts a delta only once the reasoning has ended.
        if self._is_counted and not (events and type(events[-1]) is Reasoning):
            record_tool_parser_invocation(
                is_tool_called=bool(delta and delta.tool_calls), is_streaming=True, request=request
            )
        if delta is not None and not getattr(request, "include_reasoning", True):
            delta.reasoning = None
            return delta if delta.content or delta.tool_calls else None
        return delta

    def _is_cut(self, ids: Sequence[int]) -> bool:
        return self._response_state.is_cut(self.in_use.grafts[0], self.model_tokenizer, ids)

    def _begin(self, request: Any) -> ResponseState:
        state, counted = self._response_state, self._prior_calls
        state.request = request
        state.prompt_ids = state.prompt_ids or active_or(state).prompt_ids
        state.prior_calls = count_prior_calls(request) if counted is None else counted
        self._is_counted = bool(record_tool_parser_invocation) and self._stock_would_count(request)
        return state

    def _stock_would_count(self, request: Any) -> bool:
        """vLLM's metric counts the requests that reach the tool parser."""
        if self.in_use.calls is None:
            return False
        if request.tool_choice == "none":
            parsers = filter(None, (self.tool_parser, self.reasoning_parser))
            unwraps_answers = self.in_use.calls.tool_calls and self.in_use.calls.tool_calls.answer
            return bool(unwraps_answers) or all(map(_is_engine_based, parsers))
        stock = self.tool_parser.stock.parser_class(self.model_tokenizer)
        return not (is_forced(request) and getattr(stock, "supports_required_and_named", False))


def _is_engine_based(parser: Any) -> bool:
    """Whether this parser, or the stock one that it replaces, uses vLLM's parser engine."""
    stock = (
        parser.stock.parser_class(parser.model_tokenizer) if hasattr(parser, "graft") else parser
    )
    return bool(getattr(stock, "engine_based_streaming", False))
