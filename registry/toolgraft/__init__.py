"""Tool call and reasoning parsers for open models, inside and outside inference engines."""

from typing import TYPE_CHECKING

from toolgraft._lazy import on_first_use

if TYPE_CHECKING:
    from toolgraft._api import parse, render, stream, structural_tag
    from toolgraft._errors import NoGrammarError, ToolgraftError, UsageError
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
else:
    __getattr__, __dir__ = on_first_use(
        globals(),
        {
            "toolgraft._api": "parse render stream structural_tag",
            "toolgraft._errors": "NoGrammarError ToolgraftError UsageError",
            "toolgraft._events": (
                "CallArguments CallEnd CallStart Content Event Message Reasoning ToolCall"
            ),
            "toolgraft.catalog": "catalog",
            "toolgraft.grammar": "Stream grammar",
            "toolgraft.hookspecs": "hookimpl hookspecs",
        },
    )

__all__ = [
    "CallArguments",
    "CallEnd",
    "CallStart",
    "Content",
    "Event",
    "Message",
    "NoGrammarError",
    "Reasoning",
    "Stream",
    "ToolCall",
    "ToolgraftError",
    "UsageError",
    "hookimpl",
    "parse",
    "render",
    "stream",
    "structural_tag",
]
