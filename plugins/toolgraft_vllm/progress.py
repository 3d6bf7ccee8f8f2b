"""What vLLM's serving code knows about a response, and does not tell a parser."""

from collections import deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, TypeVar

from toolgraft import Event
from toolgraft.adapter import (
    BlindStream,
    Graft,
    SafeStream,
    is_cut,
    thinking_from_model,
    thinking_from_prompt,
)
from toolgraft.grammar import DEFAULT_HOLD, Hold, Stream, Thinking
from toolgraft_vllm.deltas import to_delta, to_step
from toolgraft_vllm.ending import output_in_hand
from toolgraft_vllm.forced_call import ForcedCall, is_forced_as_json
from toolgraft_vllm.protocol import offered_tools, wants_calls

T = TypeVar("T")

_active: ContextVar["Progress | None"] = ContextVar("toolgraft_progress", default=None)


class Progress:
    """Each era's module keeps one up to date, and both parsers read it."""

    def __init__(self, request: Any = None) -> None:
        self.request = request
        self.prompt_ids: Sequence[int] | None = None
        self.switches: dict[str, Any] | None = None
        """The `chat_template_kwargs`, for where the prompt is not known."""
        self.prior_calls = 0
        self.choice = 0
        self.finished = False
        self.last_output: Any = None
        """The one that finished this choice, where we show vLLM another in its place."""
        self.merged: Graft | None = None
        """Our reasoning parser's graft, where the tool parser does that job as well."""
        self.backlog: deque[Any] | None = None
        """Deltas for the coming steps, where vLLM can take only one part at each."""

    @cached_property
    def is_served(self) -> bool:
        """Whether we will learn the finish reason. Ask only while parsing."""
        return output_in_hand() is not None

    def is_cut(self, graft: Graft, tokenizer: Any, ids: Sequence[int] = ()) -> bool:
        """`ids` are the last of the output, for where the finish reason is not known."""
        if output := self.last_output or output_in_hand():
            return is_cut(output.finish_reason, output.stop_reason, graft.tool_calls, tokenizer)
        return not ids or is_cut("stop", ids[-1], graft.tool_calls, tokenizer)

    @property
    def _stream_class(self) -> type[Stream]:
        return SafeStream if self.is_served else BlindStream

    def thinking(self, graft: Graft, tokenizer: Any) -> Thinking:
        assert graft.reasoning is not None
        if self.prompt_ids:
            continued = bool(getattr(self.request, "continue_final_message", False))
            return thinking_from_prompt(graft.reasoning, tokenizer, self.prompt_ids, continued)
        return thinking_from_model(graft.reasoning, tokenizer, self.switches)

    def first_stage(self, graft: Graft, tokenizer: Any, hold: Hold) -> Stream:
        """A stream that splits reasoning off, and hands calls on as they were written."""
        return self._stream_class(
            graft.reasoning,
            graft.tool_calls,
            tools=offered_tools(self.request),
            thinking=self.thinking(graft, tokenizer),
            hold=hold,
            verbatim=True,
            before_stock=hold == 0,  # that is what nothing is held for
        )

    def reader(
        self,
        reasoning: Graft | None,
        calls: Graft | None,
        tokenizer: Any,
        hold: Hold = DEFAULT_HOLD,
    ) -> Stream | ForcedCall:
        """What reads one choice to its end, with no stock parser after it."""
        if calls is None or not wants_calls(self.request):
            return self.first_stage(reasoning, tokenizer, hold) if reasoning else Stream(None, None)
        assert calls.tool_calls is not None
        if is_forced_as_json(self.request):
            before = self.reader(reasoning, None, tokenizer, hold)
            return ForcedCall(
                before, self._stream_class, calls.tool_calls, self.request, hold, self.prior_calls
            )
        return self._stream_class(
            reasoning.reasoning if reasoning else None,
            calls.tool_calls,
            tools=offered_tools(self.request),
            thinking=self.thinking(reasoning, tokenizer) if reasoning else "off",
            hold=hold,
            prior_calls=self.prior_calls,
        )

    def deliver(self, events: list[Event]) -> Any:
        """The delta that goes to the client at this step."""
        if self.backlog is None or (len(events) < 2 and not self.backlog):
            return to_step(events, self.request)
        self.backlog.extend(filter(None, (to_delta([event]) for event in events)))
        return self.backlog.popleft() if self.backlog else to_step([], self.request)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Parsers that vLLM calls meanwhile, in this task, belong to this response."""
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    async def during(self, stock: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
        """Active only while vLLM's generator runs: a later request can inherit a task's context."""
        async with aclosing(stock):
            while True:
                with self.active():
                    try:
                        item = await anext(stock)
                    except StopAsyncIteration:
                        return
                yield item


def active_or(own: Progress) -> Progress:
    return _active.get() or own
