"""Works around the chat serving code of vLLM up to 0.32, which tells parsers too little.

Parsers do not get the prompt of a non-streaming request. Up to 0.22, they also do not learn which
choice a delta belongs to, or when the text ends. So we watch the engine's outputs on their way in,
and correct the finish reason on the way out. The Anthropic Messages endpoint is built on this one.
"""

import copy
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from toolgraft_vllm.endpoint import Endpoint
from toolgraft_vllm.protocol import count_calls, named_tool, wants_calls
from toolgraft_vllm.response_state import ResponseState, active_or
from toolgraft_vllm.special_tokens import keep_markers

_CALLED = '"finish_reason":"tool_calls"'


class EarlyUnifiedEra(Endpoint):
    replaces: tuple[str, ...] = (
        "chat_completion_stream_generator",
        "chat_completion_full_generator",
    )

    async def chat_completion_stream_generator(
        self, request: Any, results: AsyncIterator[Any], *args: Any, **kwargs: Any
    ) -> AsyncGenerator[str, None]:
        state, reasons = self._new_state(request, *args), dict[int, str]()
        steps = self._steps(_watch(results, state, reasons), state)
        chunks = self._stock.chat_completion_stream_generator(
            self._serving, self._as_vllm_sees(request), steps, *args, **kwargs
        )
        async with aclosing(self._running(chunks, state)) as chunks:
            async for chunk in chunks:
                # These quotes would be escaped in a JSON string, so a model's text cannot match.
                if state.finished and _CALLED in chunk:
                    chunk = chunk.replace(_CALLED, f'"finish_reason":"{reasons[state.choice]}"')
                yield chunk

    async def chat_completion_full_generator(
        self, request: Any, results: AsyncIterator[Any], *args: Any, **kwargs: Any
    ) -> Any:
        state, reasons = self._new_state(request, *args), dict[int, str]()
        steps = _watch(results, state, reasons)
        with state.active():
            response = await self._stock.chat_completion_full_generator(
                self._serving, self._as_vllm_sees(request), steps, *args, **kwargs
            )
        for choice in getattr(response, "choices", ()):
            if choice.finish_reason == "tool_calls":
                choice.finish_reason = reasons[choice.index]
        return response

    def _new_state(
        self, request: Any, _id: str, _model: str, conversation: Any, *_: Any
    ) -> ResponseState:
        state = ResponseState(request)
        state.prior_calls = count_calls(conversation)  # the request's own may be a spent iterator
        return state

    def _as_vllm_sees(self, request: Any) -> Any:
        # Mistral's grammar is already set. With this flag, vLLM would also use Mistral's parser.
        if getattr(request, "_grammar_from_tool_parser", False):
            request._grammar_from_tool_parser = False
        return request

    def _steps(self, results: AsyncIterator[Any], state: ResponseState) -> AsyncIterator[Any]:
        return results

    def _running(
        self, chunks: AsyncGenerator[str, None], state: ResponseState
    ) -> AsyncGenerator[str, None]:
        return chunks


class SplitEra(EarlyUnifiedEra):
    """For serving code that calls the reasoning parser and the tool parser itself (up to 0.22)."""

    replaces = (
        *EarlyUnifiedEra.replaces,
        "create_chat_completion",
        "_parse_tool_calls_from_content",
    )

    async def create_chat_completion(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        """The oldest releases do not let a reasoning parser adjust the request."""
        engine = self._serving.engine_client
        if self._in_use.reasoning and engine.tokenizer is not None:
            keep_markers(request, self._in_use.reasoning, engine.tokenizer)
        return await self._stock.create_chat_completion(self._serving, request, *args, **kwargs)

    def _parse_tool_calls_from_content(self, **kwargs: Any) -> tuple[Any, str | None]:
        calls, content = self._stock._parse_tool_calls_from_content(**kwargs)
        # Without a call, vLLM ignores the parser's content and would leak a truncated call.
        if self._in_use.calls and content and not calls:
            parser = kwargs["tool_parser_cls"](kwargs["tokenizer"])
            state = active_or(parser.own_response_state)
            state.is_repeat = True
            content = parser.extract_tool_calls(content, kwargs["request"]).content
            state.is_repeat = False
        return calls, content

    def _as_vllm_sees(self, request: Any) -> Any:
        """vLLM calls the tool parser only for "auto". A forced call's grammar is already set."""
        request = super()._as_vllm_sees(request)
        if self._in_use.calls and wants_calls(request):
            return request.model_copy(update={"tool_choice": "auto"})
        return request

    def _steps(self, results: AsyncIterator[Any], state: ResponseState) -> AsyncIterator[Any]:
        if self._in_use.calls and wants_calls(state.request):
            state.merged_reasoning = self._in_use.reasoning
        return _pace(results, state)

    def _running(
        self, chunks: AsyncGenerator[str, None], state: ResponseState
    ) -> AsyncGenerator[str, None]:
        return state.during(chunks)


async def _watch(
    results: AsyncIterator[Any], state: ResponseState, reasons: dict[int, str]
) -> AsyncIterator[Any]:
    """Pass the engine's results on, one choice at a time when streaming.

    `reasons` receives the finish reason that each choice should have if it made a tool call.
    """
    ended = "stop" if named_tool(state.request) else "tool_calls"
    async for result in results:
        state.prompt_ids = result.prompt_token_ids or state.prompt_ids
        for output in result.outputs:
            state.choice, state.finished = output.index, output.finish_reason is not None
            if state.finished:
                reasons[output.index] = (
                    ended if output.finish_reason == "stop" else output.finish_reason
                )
            if state.request.stream:
                yield result if len(result.outputs) == 1 else _with_output(result, output)
        if not state.request.stream:
            yield result


async def _pace(results: AsyncIterator[Any], state: ResponseState) -> AsyncIterator[Any]:
    """Give each event an engine step of its own, and add one more step to finish.

    vLLM drops reasoning that shares a step with its closing tag, and rewrites what a parser sends
    in the last step. The Messages endpoint keeps only one part of each delta.
    """
    backlog = state.backlog = deque()
    async for result in results:
        (output,) = result.outputs
        finishing = output.finish_reason is not None
        if finishing:
            state.last_output = output
            yield _with_output(result, replace(output, finish_reason=None))
        else:
            yield result
        while waiting := len(backlog):
            yield _with_output(result, _empty(output, None))
            if len(backlog) == waiting:  # vLLM did not call our parsers in that step
                break
        if finishing:
            yield _with_output(result, _empty(output, output.finish_reason))


def _empty(output: Any, finish_reason: str | None) -> Any:
    return replace(output, text="", token_ids=[], logprobs=[], finish_reason=finish_reason)


def _with_output(result: Any, output: Any) -> Any:
    single = copy.copy(result)
    single.outputs = [output]
    return single
