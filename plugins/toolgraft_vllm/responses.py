"""The Responses endpoint, where vLLM loses calls or their ids on the way out.

Up to 0.22 its streaming code cannot carry a turn of several parts, so where no stock parser takes
part we write the items ourselves. Later it only replaces ids.
"""

import copy
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

from toolgraft import Event
from toolgraft_vllm.endpoint import Endpoint
from toolgraft_vllm.progress import Progress, active_or
from toolgraft_vllm.protocol import count_prior_calls, is_forced
from toolgraft_vllm.response_items import Items


class Unified(Endpoint):
    replaces: tuple[str, ...] = ("_process_simple_streaming_events", "responses_full_generator")

    async def _process_simple_streaming_events(
        self, request: Any, params: Any, results: Any, context: Any, *args: Any
    ) -> AsyncGenerator[Any, None]:
        serving, ids, by_item = self._serving, list[str](), dict[str, str]()
        if hasattr(context, "response_parser"):
            _noting_ids(context.response_parser, ids)
        else:  # 0.23 builds the parser as the stream begins
            serving = copy.copy(serving)
            serving.parser = lambda *a, **kw: _noting_ids(self._serving.parser(*a, **kw), ids)
        stock = self._stock._process_simple_streaming_events
        async with aclosing(stock(serving, request, params, results, context, *args)) as events:
            async for event in events:
                item = getattr(event, "item", None)
                if item is not None and item.type == "function_call":
                    if item.id not in by_item:
                        by_item[item.id] = ids.pop(0) if ids else item.call_id
                    item.call_id = by_item[item.id]
                yield event

    async def responses_full_generator(
        self, request: Any, params: Any, results: Any, context: Any, *args: Any, **kwargs: Any
    ) -> Any:
        progress = getattr(context, "toolgraft_progress", None) or _Progress(request)
        results = _watch(results, progress)
        with progress.active():
            return await self._stock.responses_full_generator(
                self._serving, request, params, results, context, *args, **kwargs
            )


class Split(Unified):
    """For serving code that drives a reasoning and a tool parser itself."""

    replaces = (*Unified.replaces, "responses_stream_generator", "_make_response_output_items")

    def responses_stream_generator(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if is_forced(request):
            request.text = None  # the constraint is in place, and vLLM would fail to echo it
        return self._stock.responses_stream_generator(self._serving, request, *args, **kwargs)

    async def _process_simple_streaming_events(
        self, request: Any, params: Any, results: Any, context: Any, *args: Any
    ) -> AsyncGenerator[Any, None]:
        _, tokenizer, *_, numbered = args
        progress = context.toolgraft_progress = _Progress(request)
        results = _watch(results, progress)
        if self._is_ours(request):
            events = self._stream(progress, results, tokenizer, numbered)
        else:
            stock = self._stock._process_simple_streaming_events
            events = progress.during(stock(self._serving, request, params, results, context, *args))
        async with aclosing(events):
            async for event in events:
                yield event

    def _make_response_output_items(self, request: Any, output: Any, tokenizer: Any) -> Any:
        if not self._is_ours(request):
            return self._stock._make_response_output_items(
                self._serving, request, output, tokenizer
            )
        progress = active_or(_Progress(request))
        assert isinstance(progress, _Progress)
        if progress.streamed is not None:
            return progress.streamed.done
        reader = progress.reader(self._pair.reasoning, self._pair.calls, tokenizer, "whole")
        items = Items(self._serving)
        is_cut = progress.is_cut(self._pair.grafts[0], tokenizer)
        events = _allowed(reader.feed(output.text) + reader.finish(is_cut), request)
        for _ in (*items.stream(events), *items.close()):
            pass
        return items.done

    async def _stream(
        self,
        progress: "_Progress",
        results: AsyncIterator[Any],
        tokenizer: Any,
        numbered: Callable[[Any], Any],
    ) -> AsyncGenerator[Any, None]:
        request, reader = progress.request, None
        items = progress.streamed = Items(self._serving)
        async for context in results:
            for output in context.last_output.outputs if context.last_output else ():
                self._serving._raise_if_error(output.finish_reason, request.request_id)
                reader = reader or progress.reader(
                    self._pair.reasoning, self._pair.calls, tokenizer
                )
                events = reader.feed(output.text)
                if progress.finished:
                    events += reader.finish(progress.is_cut(self._pair.grafts[0], tokenizer))
                for event in items.stream(_allowed(events, request)):
                    yield numbered(event)
        for event in items.close():
            yield numbered(event)

    def _is_ours(self, request: Any) -> bool:
        return self._pair.is_alone(request) and not request.is_include_output_logprobs()


class _Progress(Progress):
    def __init__(self, request: Any) -> None:
        super().__init__(request)
        self.prior_calls = count_prior_calls(request)
        self.streamed: Items | None = None


def _noting_ids(parser: Any, ids: list[str]) -> Any:
    parse_delta = parser.parse_delta

    def parse_and_note(**kwargs: Any) -> Any:
        delta = parse_delta(**kwargs)
        ids.extend(call.id for call in (delta.tool_calls if delta else ()) if call.id)
        return delta

    parser.parse_delta = parse_and_note
    return parser


async def _watch(results: AsyncIterator[Any], progress: Progress) -> AsyncIterator[Any]:
    async for context in results:
        if result := getattr(context, "last_output", None):
            progress.prompt_ids = result.prompt_token_ids or progress.prompt_ids
            progress.finished = result.finished
        yield context


def _allowed(events: list[Event], request: Any) -> list[Event]:
    if request.parallel_tool_calls is False:
        return [event for event in events if getattr(event, "index", 0) == 0]
    return events
