"""What our detectors need to know of a request. SGLang gives a detector little but text."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolgraft.grammar import Thinking

_ATTRIBUTE = "_toolgraft_turn"


class Served:
    """The one model of this process."""

    tokenizer: Any = None


@dataclass(frozen=True)
class Turn:
    """What is known once the prompt is rendered."""

    thinking: Thinking | None
    tools: Sequence[Any]
    keeps_special_tokens: bool

    def attach(self, request: Any) -> None:
        # Not a field, so it is neither validated nor sent anywhere.
        vars(request)[_ATTRIBUTE] = self


def turn_of(request: Any) -> Turn | None:
    return getattr(request, "__dict__", {}).get(_ATTRIBUTE)


class Choice(NamedTuple):
    """What is known of the choice that is being parsed."""

    truncated: bool = False
    prior_calls: int = 0


current_choice = ContextVar("current_choice", default=Choice())  # noqa: B039 (a tuple)
"""Serving code builds a detector and feeds it in one step, so this is the only way in."""
