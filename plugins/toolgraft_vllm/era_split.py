"""vLLM 0.13 and 0.14, where chat serving code drives a reasoning and a tool parser itself.

That code shows parsers neither the prompt, nor which choice a delta belongs to, nor when the text
ends, and it drops reasoning that shares a step with its closer. So each response is served by a
shallow copy of the serving object, whose parsers watch the engine's outputs through a Progress.
Where both parsers are ours, the copy has only the tool parser, and one machine does both jobs.
"""

import copy
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from vllm.entrypoints.chat_utils import get_history_tool_calls_cnt

from toolgraft import Event
from toolgraft_vllm.progress import Progress
from toolgraft_vllm.protocol import to_delta


class _PacedProgress(Progress):
    """Sends one event a step: the Messages endpoint keeps only one part of each delta."""

    def __init__(self, request: Any) -> None:
        super().__init__(request)
        self.backlog: deque[Any] = deque()

    def deliver(self, events: list[Event]) -> Any:
        self.backlog.extend(filter(None, (to_delta([event]) for event in events)))
        return self.backlog.popleft() if self.backlog else None


def take_over(serving: Any) -> None:
    for name in ("chat_completion_stream_generator", "chat_completion_full_generator"):
        setattr(serving, name, partial(_respond, serving, getattr(type(serving), name)))


def _respond(
    serving: Any,
    stock: Callable[..., Any],
    request: Any,
    result_generator: AsyncIterator[Any],
    request_id: str,
    model_name: str,
    conversation: list[Any],
    *args: Any,
    **kwargs: Any,
) -> Any:
    progress = _PacedProgress(request)
    progress.prior_calls = get_history_tool_calls_cnt(conversation)
    view = copy.copy(serving)
    our_reasoning = hasattr(serving.reasoning_parser, "graft")
    if our_reasoning:
        view.reasoning_parser = partial(_build, serving.reasoning_parser, progress)

    results = _watch(result_generator, progress)
    # Despite its name, this tells whether the tool parser will see the output at all.
    if hasattr(serving.tool_parser, "graft") and view._should_stream_with_auto_tool_parsing(
        request
    ):
        view.tool_parser = partial(_build, serving.tool_parser, progress)
        if not request.stream:
            view._parse_tool_calls_from_content = partial(_parse_calls, serving)
        else:
            results = _pace(results, progress)
            if our_reasoning:
                view.tool_parser = partial(_one_machine, view.tool_parser, view.reasoning_parser)
                view.reasoning_parser = None
    return stock(view, request, results, request_id, model_name, conversation, *args, **kwargs)


def _build(parser_class: type, progress: Progress, *args: Any, **kwargs: Any) -> Any:
    parser = parser_class(*args, **kwargs)
    parser.progress = progress
    return parser


def _one_machine(calls: Callable[..., Any], reasoner: Callable[..., Any], tokenizer: Any) -> Any:
    parser = calls(tokenizer)
    parser.reasoner = reasoner(tokenizer)
    return parser


def _parse_calls(serving: Any, **kwargs: Any) -> tuple[Any, str | None]:
    calls, content = serving._parse_tool_calls_from_content(**kwargs)
    if not calls and content:  # vLLM ignores the parser's content then, and would leak a cut call
        parser = kwargs["tool_parser_cls"](kwargs["tokenizer"])
        content = parser.parse_whole(content, kwargs["request"]).content
    return calls, content


async def _watch(results: AsyncIterator[Any], progress: Progress) -> AsyncIterator[Any]:
    """Pass the engine's results on, a streamed one choice by choice."""
    async for result in results:
        progress.prompt_ids = result.prompt_token_ids or progress.prompt_ids
        if not progress.request.stream:
            yield result
            continue
        for output in result.outputs:
            progress.choice, progress.finished = output.index, output.finish_reason is not None
            yield result if len(result.outputs) == 1 else _with_output(result, output)


async def _pace(results: AsyncIterator[Any], progress: _PacedProgress) -> AsyncIterator[Any]:
    """Add empty steps until the backlog is sent, and finish in a step of its own.

    vLLM rewrites or drops what a parser sends in the finishing step.
    """
    async for result in results:
        (output,) = result.outputs
        finishing = output.finish_reason is not None
        yield _with_output(result, replace(output, finish_reason=None)) if finishing else result
        while progress.backlog:
            yield _with_output(result, _empty(output, None))
        if finishing:
            yield _with_output(result, _empty(output, output.finish_reason))


def _empty(output: Any, finish_reason: str | None) -> Any:
    return replace(output, text="", token_ids=[], logprobs=[], finish_reason=finish_reason)


def _with_output(result: Any, output: Any) -> Any:
    single = copy.copy(result)
    single.outputs = [output]
    return single
