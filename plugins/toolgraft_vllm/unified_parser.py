"""vLLM from 0.23, where serving code talks to one Parser for each response.

Where no stock parser takes part, one machine reads the whole output. Otherwise vLLM's own two
stages run, and ours only learn from here what the prompt was and when the text ends.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from vllm.parser.abstract_parser import Parser

from toolgraft import Message, Reasoning, Stream
from toolgraft_vllm.deltas import to_step
from toolgraft_vllm.forced_call import ForcedCall
from toolgraft_vllm.pair import Pair
from toolgraft_vllm.progress import Progress, active_or
from toolgraft_vllm.protocol import count_prior_calls, is_forced, to_function_calls

try:
    from vllm.parser.metrics import record_tool_parser_invocation
except ImportError:
    record_tool_parser_invocation = None

_ROLES = ("tool_parser_cls", "reasoning_parser_cls")


def take_over(stock: type, pair: Pair) -> type:
    members: dict[str, Any] = {"pair": pair}
    for role in _ROLES:
        if hasattr(ours := getattr(stock, role), "graft"):
            # Here they learn from us when the text ends, and must not be flushed again.
            members[role] = type(ours.__name__, (ours,), {"engine_based_streaming": False})
    if pair.calls and hasattr(
        members["tool_parser_cls"].stock.parser_class(), "IS_MISTRAL_TOOL_PARSER"
    ):
        members["always_adjust_request"] = True  # its grammar also covers requests without tools
    return type("GraftParser", (_GraftParser, stock), members)


class _GraftParser(Parser):
    pair: ClassVar[Pair]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._progress = Progress()
        self._progress.switches = kwargs.get("chat_template_kwargs")
        self._prior_calls: int | None = None
        self._reader: Stream | ForcedCall | None = None
        self._is_counted = False
        for parser in (self.tool_parser, self.reasoning_parser):
            if parser is not None and hasattr(parser, "own_progress"):
                parser.own_progress = self._progress
        # vLLM gives these only to the tool parsers that are built on its parser engine.
        if self.pair.calls and _is_engine_based(self.tool_parser):
            self.tool_parser.stock_arguments = {k: v for k, v in kwargs.items() if k != "tools"}

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._progress.prompt_ids = prompt_token_ids
        super().set_prompt_token_ids(prompt_token_ids)

    def set_history_tool_call_count(self, count: int) -> None:
        self._prior_calls = count
        super().set_history_tool_call_count(count)

    def parse(
        self, model_output: str, request: Any, enable_auto_tools: bool = False, **kwargs: Any
    ) -> Any:
        pair, progress = self.pair, self._begin(request)
        if not pair.is_alone(request):
            return super().parse(model_output, request, enable_auto_tools, **kwargs)
        reader = progress.reader(pair.reasoning, pair.calls, self.model_tokenizer, "whole")
        is_cut = self._is_cut(kwargs.get("model_output_token_ids", ()))
        message = Message.from_events(reader.feed(model_output) + reader.finish(is_cut))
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
        reader = self._reader
        if reader is None:
            pair, progress = self.pair, self._progress
            progress.finished = finished
            if progress.request is None:
                progress.prompt_ids = prompt_token_ids or progress.prompt_ids
                self._begin(request)
            if not pair.is_alone(request):
                return super().parse_delta(
                    delta_text, delta_token_ids, request, prompt_token_ids, finished=finished
                )
            reader = progress.reader(pair.reasoning, pair.calls, self.model_tokenizer)
            self._reader = reader
        events = reader.feed(delta_text)
        if finished:
            events += reader.finish(self._is_cut(delta_token_ids))
        delta = to_step(events, request)
        if self._is_counted and not (events and type(events[-1]) is Reasoning):
            record_tool_parser_invocation(
                is_tool_called=bool(delta and delta.tool_calls), is_streaming=True, request=request
            )
        if delta is not None and not getattr(request, "include_reasoning", True):
            delta.reasoning = None
            return delta if delta.content or delta.tool_calls else None
        return delta

    def _is_cut(self, ids: Sequence[int]) -> bool:
        return self._progress.is_cut(self.pair.grafts[0], self.model_tokenizer, ids)

    def _begin(self, request: Any) -> Progress:
        progress, counted = self._progress, self._prior_calls
        progress.request = request
        progress.prompt_ids = progress.prompt_ids or active_or(progress).prompt_ids
        progress.prior_calls = count_prior_calls(request) if counted is None else counted
        self._is_counted = bool(record_tool_parser_invocation) and self._stock_would_count(request)
        return progress

    def _stock_would_count(self, request: Any) -> bool:
        """vLLM's counter is of the requests that reach the tool parser."""
        if self.pair.calls is None:
            return False
        if request.tool_choice == "none":
            parsers = filter(None, (self.tool_parser, self.reasoning_parser))
            unwraps_answers = self.pair.calls.tool_calls and self.pair.calls.tool_calls.answer
            return bool(unwraps_answers) or all(map(_is_engine_based, parsers))
        stock = self.tool_parser.stock.parser_class(self.model_tokenizer)
        return not (is_forced(request) and getattr(stock, "supports_required_and_named", False))


def _is_engine_based(parser: Any) -> bool:
    """Whether it is, or the stock parser that it stands in for."""
    stock = (
        parser.stock.parser_class(parser.model_tokenizer) if hasattr(parser, "graft") else parser
    )
    return bool(getattr(stock, "engine_based_streaming", False))
