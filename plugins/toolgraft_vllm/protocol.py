"""vLLM's wire types, wherever this release keeps them: requests read, and events written."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

from vllm.tool_parsers import abstract_tool_parser, utils

from toolgraft import CallArguments, CallStart, Content, Event, Message, Reasoning
from toolgraft.adapter import Graft, needs_special_tokens

_types = import_module(abstract_tool_parser.DeltaMessage.__module__)


def wants_calls(request: Any) -> bool:
    return request is not None and bool(request.tools) and request.tool_choice != "none"


def is_forced(request: Any) -> bool:
    return request.tool_choice == "required" or named_tool(request) is not None


def named_tool(request: Any) -> str | None:
    """Chat requests have the name one level further down than Responses requests."""
    return getattr(getattr(request.tool_choice, "function", request.tool_choice), "name", None)


def offered_tools(request: Any) -> Iterator[dict[str, Any]]:
    for tool in getattr(request, "tools", None) or ():
        if tool.type == "namespace" and hasattr(utils, "iter_response_function_tool_dicts"):
            yield from utils.iter_response_function_tool_dicts([tool])
        else:
            yield tool.model_dump()


def keep_markers(request: Any, graft: Graft, tokenizer: Any) -> None:
    """Have special tokens decoded, if markers are among them. It takes sampling parameters too."""
    if needs_special_tokens(graft, tokenizer):
        for setting in ("skip_special_tokens", "spaces_between_special_tokens"):
            if hasattr(request, setting):
                setattr(request, setting, False)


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


def count_prior_calls(request: Any) -> int:
    """In a chat request's `messages`, or a Responses request's `input`."""
    turns = getattr(request, "messages", None) or getattr(request, "input", None) or ()
    fields = (turn if isinstance(turn, dict) else getattr(turn, "__dict__", {}) for turn in turns)
    return sum(
        (turn.get("type") == "function_call") + len(list(turn.get("tool_calls") or ()))
        for turn in fields
    )
