"""What vLLM's serving code knows about a response but does not tell a parser."""

from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any, TypeVar

from toolgraft import Event
from toolgraft.adapter import (
    BlindStream,
    ForcedCallStream,
    Graft,
    ServedStream,
    is_cut,
    settings,
    thinking_from_model,
    thinking_from_prompt,
)
from toolgraft.grammar import DEFAULT_HOLD, Hold, Stream, Thinking
from toolgraft_vllm.current_output import current_output
from toolgraft_vllm.deltas import to_delta, to_step
from toolgraft_vllm.protocol import (
    NEEDS_OBJECTS,
    is_forced_as_json,
    named_tool,
    offered_tools,
    wants_calls,
)
from toolgraft_vllm.stock_parser import ServedModel

T = TypeVar("T")

_active: ContextVar["ResponseState | None"] = ContextVar("toolgraft_response_state", default=None)


class ResponseState:
    """An endpoint module or the unified parser updates it, and both of our parsers read it."""

    def __init__(self, request: Any = None) -> None:
        self.request = request
        self.prompt_ids: Sequence[int] | None = None
        self.switches: dict[str, Any] | None = None
        """The `chat_template_kwargs`, for when the prompt is not known."""
        self.prior_calls = 0
        self.choice = 0
        self.finished = False
        self.is_repeat = False
        """The text has been parsed and counted before."""
        self.last_output: Any = None
        """The output that finished this choice, if vLLM was given a modified copy of it."""
        self.merged_reasoning: Graft | None = None
        """The reasoning graft, if the tool parser's stream parses the reasoning too."""
        self.backlog: deque[Any] | None = None
        """Deltas for the next steps, on releases that can send only one part per step."""

    @cached_property
    def is_served(self) -> bool:
        """Whether a server will provide the finish reason. Read it only while parsing."""
        return current_output() is not None

    def is_cut(self, graft: Graft, tokenizer: Any, ids: Sequence[int] = ()) -> bool:
        """`ids` are the output's last tokens, for when the finish reason is not known."""
        if output := self.last_output or current_output():
            return is_cut(output.finish_reason, output.stop_reason, graft.tool_calls, tokenizer)
        return not ids or is_cut("stop", ids[-1], graft.tool_calls, tokenizer)

    def _stream_class(self, is_whole: bool, is_first: bool = True) -> Callable[..., Stream]:
        if not self.is_served:
            return BlindStream
        # At the end of a Responses stream, vLLM parses the entire text again.
        is_repeat = self.is_repeat or (is_whole and getattr(self.request, "stream", False))
        return partial(
            ServedStream,
            counts_response=is_first and not is_repeat,
            counts_calls=not is_repeat,
            needs_objects=NEEDS_OBJECTS in getattr(self.request, "__dict__", ()),
        )

    def thinking(self, graft: Graft, tokenizer: Any) -> Thinking:
        assert graft.reasoning is not None
        if self.prompt_ids:
            continued = bool(getattr(self.request, "continue_final_message", False))
            return thinking_from_prompt(graft.reasoning, tokenizer, self.prompt_ids, continued)
        return thinking_from_model(graft.reasoning, tokenizer, self.switches)

    def first_stage(self, graft: Graft | None, tokenizer: Any, hold: Hold) -> Stream:
        """A stream that separates the reasoning, and passes tool calls on as unchanged text."""
        if graft is None:
            return Stream(None, None)
        return self._stream_class(hold == "whole")(
            graft.reasoning,
            graft.tool_calls,
            tools=offered_tools(self.request),
            thinking=self.thinking(graft, tokenizer),
            hold=hold,
            verbatim=True,
            before_stock=hold == 0,  # the hold is 0 only before a stock tool parser
        )

    def new_stream(
        self,
        reasoning: Graft | None,
        calls: Graft | None,
        tokenizer: Any,
        is_whole: bool = False,
    ) -> Stream | ForcedCallStream:
        """A stream that parses one choice completely, with no stock parser after it."""
        first_hold: Hold = "whole" if is_whole else DEFAULT_HOLD
        if calls is None or not wants_calls(self.request):
            return self.first_stage(reasoning, tokenizer, first_hold)
        assert calls.tool_calls is not None
        options: dict[str, Any] = {
            "tools": offered_tools(self.request),
            "hold": "whole" if is_whole else settings().hold,
            "prior_calls": self.prior_calls,
        }
        is_alone = all(graft.role == "tool" for graft in ServedModel.grafts)
        if is_forced_as_json(self.request):
            first, name = (
                self.first_stage(reasoning, tokenizer, first_hold),
                named_tool(self.request),
            )
            second = self._stream_class(is_whole, is_alone)
            return ForcedCallStream(first, second, calls.tool_calls, name, **options)
        return self._stream_class(is_whole, is_alone or reasoning is not None)(
            reasoning.reasoning if reasoning else None,
            calls.tool_calls,
            thinking=self.thinking(reasoning, tokenizer) if reasoning else "off",
            **options,
        )

    def deliver(self, events: list[Event]) -> Any:
        """The delta that goes to the client at this step."""
        if self.backlog is None or (len(events) < 2 and not self.backlog):
            return to_step(events, self.request)
        self.backlog.extend(filter(None, (to_delta([event]) for event in events)))
        return self.backlog.popleft() if self.backlog else to_step([], self.request)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Within this block and task, the parsers that vLLM calls use this state."""
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    async def during(self, stock: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
        """Active only while vLLM's generator runs: a later request can inherit the context."""
        async with aclosing(stock):
            while True:
                with self.active():
                    try:
                        item = await anext(stock)
                    except StopAsyncIteration:
                        return
                yield item


def active_or(own: ResponseState) -> ResponseState:
    return _active.get() or own
