"""vLLM's wire types, wherever this release keeps them, and our events as those types."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from vllm.tool_parsers import abstract_tool_parser

from toolgraft import CallArguments, CallStart, Content, Event, Message, Reasoning

_types = import_module(abstract_tool_parser.DeltaMessage.__module__)


def to_delta(events: Iterable[Event]) -> Any:
    """One DeltaMessage, or None. Fields that say nothing stay unset, and so off the wire."""
    reasoning = content = ""
    calls: dict[int, Any] = {}
    for event in events:
        if isinstance(event, Content):
            content += event.text
        elif isinstance(event, Reasoning):
            reasoning += event.text
        elif isinstance(event, CallStart):
            function = _types.DeltaFunctionCall(name=event.name, arguments="")
            calls[event.index] = _types.DeltaToolCall(
                index=event.index, id=event.id, type="function", function=function
            )
        elif isinstance(event, CallArguments):
            if event.index in calls:
                calls[event.index].function.arguments += event.text
            else:
                function = _types.DeltaFunctionCall(arguments=event.text)
                calls[event.index] = _types.DeltaToolCall(index=event.index, function=function)
    fields = {"reasoning": reasoning, "content": content, "tool_calls": list(calls.values())}
    fields = {name: value for name, value in fields.items() if value}
    return _types.DeltaMessage(**fields) if fields else None


def to_extracted_calls(message: Message) -> Any:
    calls = [
        _types.ToolCall(
            id=call.id, function=_types.FunctionCall(name=call.name, arguments=call.arguments)
        )
        for call in message.tool_calls
    ]
    return _types.ExtractedToolCallInformation(
        tools_called=bool(calls), tool_calls=calls, content=message.content
    )


def to_function_calls(message: Message) -> list[Any]:
    return [
        _types.FunctionCall(id=call.id, name=call.name, arguments=call.arguments)
        for call in message.tool_calls
    ]
