"""The types and helpers that the re-parsing modules share."""

from collections.abc import Iterable
from typing import NamedTuple

from toolgraft import _api
from toolgraft._events import Message, ToolCall
from toolgraft._registry import Format
from toolgraft.grammar import Thinking, ToolList

SENTINEL = "\ufffc"
"""Appended to a text before parsing. It comes back as content unless the text ends inside an
unfinished call."""
MAX_MARKERS = 128
"""How many markers are examined in one text, which bounds the time for hostile input."""


class Turn(NamedTuple):
    """The parts of an assistant message that repair may change."""

    reasoning: str
    content: str
    calls: tuple[ToolCall, ...] = ()


class Context(NamedTuple):
    """What the record says about its request and response, as arguments of `toolgraft.parse`."""

    tools: ToolList
    prior_calls: int
    truncated: bool


def all_markers(format: Format) -> list[str]:
    reasoning, calls = format.reasoning, format.tool_calls
    markers = [marker for each in (reasoning, calls) if each for marker in each.markers]
    return [*markers, *(calls.openers if calls else ())]


def without_closer(text: str, closers: Iterable[str], framing: str = "") -> str:
    """Remove the first of the closers that ends the text, and the framing before it."""
    closer = next(filter(text.rstrip().endswith, closers), None)
    return text.rstrip().removesuffix(closer).rstrip(framing) if closer else text


def parse(format: Format, text: str, context: Context, thinking: Thinking = "off") -> Message:
    return _api.parse(text, format.name, thinking=thinking, **context._asdict())
