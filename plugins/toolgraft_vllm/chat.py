"""Chat completions, where vLLM shows parsers too little (up to 0.32).

That code shows them neither the prompt of an unstreamed answer nor, up to 0.22, which choice a
delta belongs to or when the text ends. So we watch the engine's outputs on their way in, and put
the finish reason right on the way out. Anthropic's Messages endpoint is built on this one.
"""

import copy
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from toolgraft_vllm.endpoint import Endpoint
from toolgraft_vllm.markers import keep_markers
from toolgraft_vllm.progress import Progress
from toolgraft_vllm.protocol import count_calls, named_tool, wants_calls

_CALLED = '"finish_reason":"tool_calls"'


class Unified(Endpoint):
    replaces: tuple[str, ...] = (
        "chat_completion_stream_generator",
        "chat_completion_full_generator",
    )

    async def chat_completion_stream_generator(
        self, request: Any, results: AsyncIterator[Any], *args: Any, **kwargs: Any
    ) -> AsyncGenerator[str, None]:
        progress, reasons = self._progress(request, *args), dict[int, str]()
        steps = self._steps(_watch(results, progress, reasons), progress)
        chunks = self._stock.chat_completion_stream_generator(
            self._serving, self._as_vllm_sees(request), steps, *args, **kwargs
        )
        async with aclosing(self._running(chunks, progress)) as chunks:
            async for chunk in chunks:
                # In a JSON string these quotes would be escaped, so this is never a model's text.
                if progress.finished and _CALLED in chunk:
                    chunk = chunk.replace(_CALLED, f'"finish_reason":"{reasons[progress.choice]}"')
                yield chunk

    async def chat_completion_full_generator(
        self, request: Any, results: AsyncIterator[Any], *args: Any, **kwargs: Any
    ) -> Any:
        progress, reasons = self._progress(request, *args), dict[int, str]()
        steps = _watch(results, progress, reasons)
        with progress.active():
            response = await self._stock.chat_completion_full_generator(
                self._serving, self._as_vllm_sees(request), steps, *args, **kwargs
            )
        for choice in getattr(response, "choices", ()):
            if choice.finish_reason == "tool_calls":
                choice.finish_reason = reasons[choice.index]
        return response

    def _progress(
        self, request: Any, _id: str, _model: str, conversation: Any, *_: Any
    ) -> Progress:
        progress = Progress(request)
        progress.prior_calls = count_calls(conversation)  # older requests' own are used up by now
        return progress

    def _as_vllm_sees(self, request: Any) -> Any:
        # Mistral's grammar is in place by now. With this, vLLM would insist on its own parser too.
        if getattr(request, "_grammar_from_tool_parser", False):
            request._grammar_from_tool_parser = False
        return request

    def _steps(self, results: AsyncIterator[Any], progress: Progress) -> AsyncIterator[Any]:
        return results

    def _running(
        self, chunks: AsyncGenerator[str, None], progress: Progress
    ) -> AsyncGenerator[str, None]:
        return chunks


class Split(Unified):
    """For serving code that drives a reasoning and a tool parser itself."""

    replaces = (*Unified.replaces, "create_chat_completion", "_parse_tool_calls_from_content")

    async def create_chat_completion(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        """The oldest releases do not let a reasoning parser adjust the request."""
        engine = self._serving.engine_client
        if self._pair.reasoning and engine.tokenizer is not None:
            keep_markers(request, self._pair.reasoning, engine.tokenizer)
        return await self._stock.create_chat_completion(self._serving, request, *args, **kwargs)

    def _parse_tool_calls_from_content(self, **kwargs: Any) -> tuple[Any, str | None]:
        calls, content = self._stock._parse_tool_calls_from_content(**kwargs)
        # With no call, vLLM ignores the parser's content, and would leak a cut one.
        if self._pair.calls and content and not calls:
            parser = kwargs["tool_parser_cls"](kwargs["tokenizer"])
            content = parser.extract_tool_calls(content, kwargs["request"]).content
        return calls, content

    def _as_vllm_sees(self, request: Any) -> Any:
        """Only under "auto" does a tool parser get the text. The constraint is in place by now."""
        request = super()._as_vllm_sees(request)
        if self._pair.calls and wants_calls(request):
            return request.model_copy(update={"tool_choice": "auto"})
        return request

    def _steps(self, results: AsyncIterator[Any], progress: Progress) -> AsyncIterator[Any]:
        if self._pair.calls and wants_calls(progress.request):
            progress.merged = self._pair.reasoning
        return _pace(results, progress)

    def _running(
        self, chunks: AsyncGenerator[str, None], progress: Progress
    ) -> AsyncGenerator[str, None]:
        return progress.during(chunks)


async def _watch(
    results: AsyncIterator[Any], progress: Progress, reasons: dict[int, str]
) -> AsyncIterator[Any]:
    """Pass the engine's results on, a streamed one choice by choice.

    `reasons` gets each choice's finish reason, for the case that it made a call.
    """
    ended = "stop" if named_tool(progress.request) else "tool_calls"
    async for result in results:
        progress.prompt_ids = result.prompt_token_ids or progress.prompt_ids
        for output in result.outputs:
            progress.choice, progress.finished = output.index, output.finish_reason is not None
            if progress.finished:
                reasons[output.index] = (
                    ended if output.finish_reason == "stop" else output.finish_reason
                )
            if progress.request.stream:
                yield result if len(result.outputs) == 1 else _with_output(result, output)
        if not progress.request.stream:
            yield result


async def _pace(results: AsyncIterator[Any], progress: Progress) -> AsyncIterator[Any]:
    """Give each event a step of its own, and finish in one more.

    vLLM drops reasoning that shares a step with its closer and rewrites what a parser sends in the
    finishing step, and the Messages endpoint keeps only one part of each delta.
    """
    backlog = progress.backlog = deque()
    async for result in results:
        (output,) = result.outputs
        finishing = output.finish_reason is not None
        if finishing:
            progress.last_output = output
            yield _with_output(result, replace(output, finish_reason=None))
        else:
            yield result
        while waiting := len(backlog):
            yield _with_output(result, _empty(output, None))
            if len(backlog) == waiting:  # no parser of ours was asked
                break
        if finishing:
            yield _with_output(result, _empty(output, output.finish_reason))


def _empty(output: Any, finish_reason: str | None) -> Any:
    return replace(output, text="", token_ids=[], logprobs=[], finish_reason=finish_reason)


def _with_output(result: Any, output: Any) -> Any:
    single = copy.copy(result)
    single.outputs = [output]
    return single
