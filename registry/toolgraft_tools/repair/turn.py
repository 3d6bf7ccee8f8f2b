"""The parser, as repair uses it."""

from typing import NamedTuple

from toolgraft._events import Message, ToolCall
from toolgraft._registry import Format
from toolgraft.grammar import Stream, Thinking, ToolList

PROBE = "\ufffc"
"""Put after a text, it comes back unless an unfinished call swallows the text's end."""
MAX_MARKERS = 128
"""How many are weighed in one text."""


class Turn(NamedTuple):
    reasoning: str
    content: str
    calls: tuple[ToolCall, ...] = ()


class Context(NamedTuple):
    tools: ToolList
    prior_calls: int
    truncated: bool


def parse(format: Format, text: str, context: Context, thinking: Thinking = "off") -> Message:
    stream = Stream(
        format.reasoning,
        format.tool_calls,
        tools=context.tools,
        thinking=thinking,
        hold="whole",
        prior_calls=context.prior_calls,
    )
    return Message.from_events(stream.feed(text) + stream.finish(context.truncated))
