"""Works around the Responses endpoint of vLLM up to 0.32, which loses calls or their ids.

Up to 0.22, its streaming code cannot handle a turn with several parts, so we build the output items
ourselves if no stock parser takes part. Later releases only replace the ids, which we restore.
"""

import copy
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

from openai.types.responses.response import IncompleteDetails

from toolgraft import Event
from toolgraft_vllm.endpoint import Endpoint
from toolgraft_vllm.protocol import count_prior_calls, is_forced
from toolgraft_vllm.response_items import Items
from toolgraft_vllm.response_state import ResponseState, active_or


class EarlyUnifiedEra(Endpoint):
    replaces: tuple[str, ...] = (
        "_process_simple_streaming_events",
        "responses_full_generator",
        "responses_stream_generator",
    )

    async def responses_stream_generator(
        self, request: Any, *args: Any, **kwargs: Any
    ) -> AsyncGenerator[Any, None]:
        """These releases end every stream with `response.completed`, even a truncated one."""
        self._prepare(request)
        stock = self._stock.responses_stream_generator(self._serving, request, *args, **kwargs)
        async with aclosing(stock):
            async for event in stock:
                if event.type == "response.completed" and event.response.status == "incomplete":
                    event = event.model_copy(update={"type": "response.incomplete"})
                yield event

    def _prepare(self, request: Any) -> None:
        pass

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
        state = getattr(context, "toolgraft_response_state", None) or _ResponsesState(request)
        results = _watch(results, state)
        with state.active():
            response = await self._stock.responses_full_generator(
                self._serving, request, params, results, context, *args, **kwargs
            )
        last = getattr(context, "last_output", None)
        is_truncated = last and last.outputs and last.outputs[0].finish_reason == "length"
        if is_truncated and getattr(response, "status", None) == "completed":
            response.status = "incomplete"
            response.incomplete_details = IncompleteDetails(reason="max_output_tokens")
        return response


class SplitEra(EarlyUnifiedEra):
    """For serving code that calls the reasoning parser and the tool parser itself (up to 0.22)."""

    replaces = (*EarlyUnifiedEra.replaces, "create_responses", "_make_response_output_items")

    async def create_responses(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        """The oldest releases fail on an earlier call without an item id, which is optional."""
        for item in request.input if isinstance(request.input, list) else ():
            if getattr(item, "type", None) == "function_call" and item.id is None:
                item.id = ""
        return await self._stock.create_responses(self._serving, request, *args, **kwargs)

    def _prepare(self, request: Any) -> None:
        if is_forced(request):
            request.text = None  # the constraint is already set, and vLLM would fail to echo it

    async def _process_simple_streaming_events(
        self, request: Any, params: Any, results: Any, context: Any, *args: Any
    ) -> AsyncGenerator[Any, None]:
        _, tokenizer, *_, numbered = args
        state = context.toolgraft_response_state = _ResponsesState(request)
        results = _watch(results, state)
        if self._is_ours(request):
            events = self._stream(state, results, tokenizer, numbered)
        else:
            stock = self._stock._process_simple_streaming_events
            events = state.during(stock(self._serving, request, params, results, context, *args))
        async with aclosing(events):
            async for event in events:
                yield event

    def _make_response_output_items(self, request: Any, output: Any, tokenizer: Any) -> Any:
        if not self._is_ours(request):
            return self._stock._make_response_output_items(
                self._serving, request, output, tokenizer
            )
        state = active_or(_ResponsesState(request))
        assert isinstance(state, _ResponsesState)
        # Reuse the streamed items, so that the final response has the same ids.
        if state.streamed is not None:
            return state.streamed.done
        stream = state.new_stream(
            self._in_use.reasoning, self._in_use.calls, tokenizer, is_whole=True
        )
        items = Items(self._serving)
        is_cut = state.is_cut(self._in_use.grafts[0], tokenizer)
        events = _allowed(stream.feed(output.text) + stream.finish(is_cut), request)
        for _ in (*items.stream(events), *items.close()):
            pass
        return items.done

    async def _stream(
        self,
        state: "_ResponsesState",
        results: AsyncIterator[Any],
        tokenizer: Any,
        numbered: Callable[[Any], Any],
    ) -> AsyncGenerator[Any, None]:
        request, stream = state.request, None
        items = state.streamed = Items(self._serving)
        async for context in results:
            for output in context.last_output.outputs if context.last_output else ():
                self._serving._raise_if_error(output.finish_reason, request.request_id)
                stream = stream or state.new_stream(
                    self._in_use.reasoning, self._in_use.calls, tokenizer
                )
                events = stream.feed(output.text)
                if state.finished:
                    events += stream.finish(state.is_cut(self._in_use.grafts[0], tokenizer))
                for event in items.stream(_allowed(events, request)):
                    yield numbered(event)
        for event in items.close():
            yield numbered(event)

    def _is_ours(self, request: Any) -> bool:
        return (
            self._in_use.needs_no_stock_parser(request) and not request.is_include_output_logprobs()
        )


class _ResponsesState(ResponseState):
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


async def _watch(results: AsyncIterator[Any], state: ResponseState) -> AsyncIterator[Any]:
    async for context in results:
        if result := getattr(context, "last_output", None):
            state.prompt_ids = result.prompt_token_ids or state.prompt_ids
            state.finished = result.finished
        yield context


def _allowed(events: list[Event], request: Any) -> list[Event]:
    if request.parallel_tool_calls is False:
        return [event for event in events if getattr(event, "index", 0) == 0]
    return events
