"""Right reasoning and tool-call parsing for open models, inside and outside inference engines."""

from toolgraft._api import parse, render, stream
from toolgraft._errors import ToolgraftError, UsageError
from toolgraft._events import (
    CallArguments,
    CallEnd,
    CallStart,
    Content,
    Event,
    Message,
    Reasoning,
    ToolCall,
)
from toolgraft.grammar import Stream
from toolgraft.hookspecs import hookimpl

__all__ = [
    "CallArguments",
    "CallEnd",
    "CallStart",
    "Content",
    "Event",
    "Message",
    "Reasoning",
    "Stream",
    "ToolCall",
    "ToolgraftError",
    "UsageError",
    "hookimpl",
    "parse",
    "render",
    "stream",
]
