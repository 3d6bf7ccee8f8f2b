"""Reads vLLM's requests and builds its response objects, wherever this release defines them."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

from vllm.tool_parsers import abstract_tool_parser, utils

from toolgraft import Message

_types = import_module(abstract_tool_parser.DeltaMessage.__module__)
NEEDS_OBJECTS = "_toolgraft_needs_objects"
"""Set on a chat request that was converted from a Messages request."""
STRUCTURAL_TAG = "_toolgraft_structural_tag"
"""Holds our constraint, since most releases have no field for one on a Responses request."""


def wants_calls(request: Any) -> bool:
    return request is not None and bool(request.tools) and request.tool_choice != "none"


def is_forced(request: Any) -> bool:
    return request.tool_choice == "required" or named_tool(request) is not None


def is_forced_as_json(request: Any) -> bool:
    """A structural tag forces the format's own markup. Without one, vLLM forces bare JSON."""
    return is_forced(request) and getattr(constraint_on(request), "structural_tag", None) is None


def constraint_on(request: Any) -> Any:
    """On a Responses request, a stock parser may put its grammar in a private field."""
    places = STRUCTURAL_TAG, "_parser_structured_outputs", "structured_outputs"
    return next(filter(None, (getattr(request, place, None) for place in places)), None)


def named_tool(request: Any) -> str | None:
    """Chat requests have the name one level further down than Responses requests."""
    return getattr(getattr(request.tool_choice, "function", request.tool_choice), "name", None)


def offered_tools(request: Any) -> Iterator[dict[str, Any]]:
    for tool in getattr(request, "tools", None) or ():
        if tool.type == "namespace" and hasattr(utils, "iter_response_function_tool_dicts"):
            yield from utils.iter_response_function_tool_dicts([tool])
        else:
            yield tool.model_dump()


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
    return count_calls(getattr(request, "messages", None) or getattr(request, "input", None) or ())


def count_calls(turns: Iterable[Any]) -> int:
    fields = (turn if isinstance(turn, dict) else getattr(turn, "__dict__", {}) for turn in turns)
    return sum(
        (turn.get("type") == "function_call") + len(list(turn.get("tool_calls") or ()))
        for turn in fields
    )
