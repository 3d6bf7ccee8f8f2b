"""What our detectors need to know of a request. SGLang gives a detector little but text."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolgraft.adapter import BlindStream, Graft, SafeStream, is_cut
from toolgraft.grammar import Stream, Thinking

_ATTRIBUTE = "_toolgraft_turn"


class Served:
    """The one model of this process."""

    tokenizer: Any = None


@dataclass(frozen=True)
class Turn:
    """What is known once the prompt is rendered."""

    thinking: Thinking | None = None
    tools: Sequence[Any] = ()
    tool_graft: Graft | None = None
    prior_calls: int = 0
    one_call_only: bool = False
    switched_off: Sequence[str] = ()
    """The sampling parameters that would drop markers from the text, or put spaces in them."""

    def attach(self, request: Any) -> None:
        # Not a field, so it is neither validated nor sent anywhere.
        vars(request)[_ATTRIBUTE] = self


def turn_of(request: Any) -> Turn:
    """An empty one where there is no prompt, as on `/separate_reasoning`."""
    turn: Turn = getattr(request, "__dict__", {}).get(_ATTRIBUTE) or Turn()
    return turn


def as_dicts(tools: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """Those of `/parse_function_call` are no pydantic models, and have no `model_dump`."""
    for tool in tools:
        function = {"name": tool.function.name, "parameters": tool.function.parameters}
        yield {"type": "function", "function": function}


def keep_markers(convert: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    """Wraps a request's `to_sampling_params`."""
    return convert(request, *args, **kwargs) | dict.fromkeys(turn_of(request).switched_off, False)


class Choice(NamedTuple):
    """What is known of the choice that is being parsed."""

    turn: Turn = Turn()
    finish_reason: dict[str, Any] | None = None
    on_call: Callable[[str, str], None] | None = None
    """It is told each call's id and name."""
    in_order: "Iterator[Choice] | None" = None
    """All of an unstreamed answer. The reasoning stage is not told which it has, but gets each."""

    @property
    def stream_class(self) -> type[Stream]:
        return BlindStream if self is _NOT_SERVED else SafeStream

    def is_cut(self, graft: Graft) -> bool:
        ended = self.finish_reason or {}
        return is_cut(ended.get("type"), ended.get("matched"), graft.tool_calls, Served.tokenizer)

    @contextmanager
    def current(self) -> Iterator[None]:
        before = current_choice.set(self)
        try:
            yield
        finally:
            current_choice.reset(before)


_NOT_SERVED = Choice()
"""As on `/parse_function_call`, or in a program that embeds the detectors."""

current_choice = ContextVar("current_choice", default=_NOT_SERVED)
"""Serving code builds a detector and feeds it in one step, so this is the only way in."""


def is_random(call_id: str) -> bool:
    """Whether an id has the form that both SGLang and toolgraft give where any will do."""
    return call_id.startswith("call_")
