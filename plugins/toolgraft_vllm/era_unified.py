"""vLLM from 0.26.0, where serving code talks to one Parser for each response.

Where no stock parser takes part, one machine reads the whole output. Otherwise vLLM's own two
stages run, and ours only learn from here what the prompt was and when the text ends.
"""

from collections.abc import Sequence
from typing import Any

from vllm.parser.abstract_parser import Parser
from vllm.parser.utils import count_history_tool_calls

from toolgraft_vllm.progress import Progress, wants_calls
from toolgraft_vllm.protocol import to_function_calls
from toolgraft_vllm.reasoning_parser import GraftReasoningParser
from toolgraft_vllm.tool_parser import GraftToolParser


def take_over(stock: type) -> type:
    return type("GraftParser", (_GraftParser, stock), {})


class _GraftParser(Parser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._progress = Progress()
        self._prior_calls: int | None = None
        self._calls: GraftToolParser | None = None
        self._reasoner: GraftReasoningParser | None = None
        for parser in (self.tool_parser, self.reasoning_parser):
            if isinstance(parser, GraftToolParser | GraftReasoningParser):
                parser.progress = self._progress

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._progress.prompt_ids = prompt_token_ids
        super().set_prompt_token_ids(prompt_token_ids)

    def set_history_tool_call_count(self, count: int) -> None:
        self._prior_calls = count
        super().set_history_tool_call_count(count)

    def parse(
        self, model_output: str, request: Any, enable_auto_tools: bool = False, **kwargs: Any
    ) -> Any:
        self._begin(request)
        if self._calls is None:
            return super().parse(model_output, request, enable_auto_tools, **kwargs)
        message = self._calls.parse_whole(model_output, request)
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
        progress = self._progress
        progress.finished = finished
        if progress.request is None:
            progress.prompt_ids = prompt_token_ids or progress.prompt_ids
            self._begin(request)
        if self._calls is not None:
            delta = self._calls.parse_step(delta_text, request)
        elif self._reasoner is not None:
            delta = self._reasoner.parse_step(delta_text)
        else:
            return super().parse_delta(
                delta_text, delta_token_ids, request, prompt_token_ids, finished=finished
            )
        if delta is not None and not request.include_reasoning:
            delta.reasoning = None
            return delta if delta.content or delta.tool_calls else None
        return delta

    def _begin(self, request: Any) -> None:
        """Pick the parser that reads the raw output, if one of ours can do so alone."""
        counted = self._prior_calls
        self._progress.prior_calls = (
            count_history_tool_calls(request) if counted is None else counted
        )
        self._progress.request = request
        calls, reasoner = self.tool_parser, self.reasoning_parser
        if not isinstance(reasoner, GraftReasoningParser | None):
            return
        if calls is None or not wants_calls(request):
            self._reasoner = reasoner
        elif isinstance(calls, GraftToolParser) and (
            # Otherwise vLLM forces the call as bare JSON, and reads that itself.
            request.tool_choice in ("auto", None) or not calls.supports_required_and_named
        ):
            self._calls, calls.reasoner = calls, reasoner
