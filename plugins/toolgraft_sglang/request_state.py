"""What our detectors need to know about a request. SGLang gives a detector little but the text."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from toolgraft.adapter import BlindStream, Graft, HistoryFixer, Role, ServedStream, is_cut
from toolgraft.grammar import Stream, Thinking

_ATTRIBUTE = "_toolgraft_request_state"
NEEDS_OBJECTS = "_toolgraft_needs_objects"
"""Set on a chat request that was converted from a Messages request."""


class ServedModel:
    """The model that this process serves."""

    tokenizer: Any = None
    history: HistoryFixer | None = None


@dataclass(frozen=True)
class RequestState:
    """What is known once the prompt is rendered."""

    thinking: Thinking | None = None
    tools: Sequence[Any] = ()
    tool_graft: Graft | None = None
    has_our_tag: bool = False
    """Our structural tag constrains it, so even a forced call is in the model's own syntax."""
    prior_calls: int = 0
    one_call_only: bool = False
    has_reasoning_graft: bool = False
    needs_objects: bool = False
    disabled_parameters: Sequence[str] = ()
    """The sampling parameters that would drop markers from the text, or put spaces in them."""

    def attach(self, request: Any) -> None:
        # Not a field, so it is neither validated nor sent anywhere.
        vars(request)[_ATTRIBUTE] = self


def state_of(request: Any) -> RequestState:
    """The state is empty if there is no prompt, as on `/separate_reasoning`."""
    state: RequestState = getattr(request, "__dict__", {}).get(_ATTRIBUTE) or RequestState()
    return state


def as_dicts(tools: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """The tools of `/parse_function_call` are not pydantic models, and have no `model_dump`."""
    for tool in tools:
        function = {"name": tool.function.name, "parameters": tool.function.parameters}
        yield {"type": "function", "function": function}


def keep_markers(convert: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    """Wraps a request's `to_sampling_params`."""
    disabled = dict.fromkeys(state_of(request).disabled_parameters, False)
    return convert(request, *args, **kwargs) | disabled


class ChoiceState(NamedTuple):
    """What is known about the choice that is being parsed."""

    request_state: RequestState = RequestState()
    finish_reason: dict[str, Any] | None = None
    on_call: Callable[[str, str], None] | None = None
    """It is called with each call's id and name."""
    in_order: "Iterator[ChoiceState] | None" = None
    """The choices of a non-streaming response. The reasoning detector gets them in this order."""

    def stream_class(self, role: Role) -> Callable[..., Stream]:
        if self is _NOT_SERVED:
            return BlindStream
        state = self.request_state
        counts_response = role == "reasoning" or not state.has_reasoning_graft
        return partial(
            ServedStream, counts_response=counts_response, needs_objects=state.needs_objects
        )

    def is_cut(self, graft: Graft) -> bool:
        ended = self.finish_reason or {}
        reason, stop = ended.get("type"), ended.get("matched")
        return is_cut(reason, stop, graft.tool_calls, ServedModel.tokenizer)

    @contextmanager
    def current(self) -> Iterator[None]:
        before = current_choice.set(self)
        try:
            yield
        finally:
            current_choice.reset(before)


_NOT_SERVED = ChoiceState()
"""The state on `/parse_function_call`, and in a program that embeds the detectors."""

current_choice = ContextVar("current_choice", default=_NOT_SERVED)
"""The serving code builds and feeds a detector in one step, so state can reach it only this way."""


def is_random(call_id: str) -> bool:
    """Whether an id has the form that both SGLang and toolgraft use for random ids."""
    return call_id.startswith("call_")
