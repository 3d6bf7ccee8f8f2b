"""Converts events to vLLM's DeltaMessage. Empty fields stay unset, so that they are not sent.

vLLM's validators are Python code, and cost several times as much as parsing. So each common kind of
delta is validated once with a placeholder, and then copied with the real text.
"""

from collections.abc import Callable, Sequence
from typing import Any

from vllm.tool_parsers.abstract_tool_parser import DeltaMessage

from toolgraft import CallArguments, CallEnd, CallStart, Content, Event, Reasoning

_PLACEHOLDER = "text"


def to_delta(events: Sequence[Event]) -> Any:
    """One DeltaMessage, or None."""
    if len(events) != 1:
        return _validated(events) if events else None
    event = events[0]
    if type(event) is CallArguments:
        function = _function({"arguments": event.text})
        return _with_calls({"tool_calls": [_call({"index": event.index, "function": function})]})
    if type(event) is Content and event.text:
        return _content({"content": event.text, "tool_calls": []})
    if type(event) is Reasoning and event.text:
        return _reasoning(dict.fromkeys(_REASONING_FIELDS, event.text) | {"tool_calls": []})
    return _validated(events)


def to_step(events: Sequence[Event], request: Any) -> Any:
    """Like `to_delta`, but not None if logprobs are requested: most releases would drop them."""
    delta = to_delta(events)
    if delta is None and getattr(request, "logprobs", False) and request.include_reasoning:
        return DeltaMessage()
    return delta


def _validated(events: Sequence[Event]) -> Any:
    fields: dict[str, Any] = {}
    for event in events:
        if isinstance(event, CallArguments):
            calls = fields.setdefault("tool_calls", [])
            if calls and calls[-1]["index"] == event.index:
                calls[-1]["function"]["arguments"] += event.text
            else:
                calls.append({"index": event.index, "function": {"arguments": event.text}})
        elif isinstance(event, CallStart):
            function = {"name": event.name, "arguments": ""}
            call = {"index": event.index, "id": event.id, "type": "function", "function": function}
            fields.setdefault("tool_calls", []).append(call)
        elif not isinstance(event, CallEnd) and event.text:
            name = "content" if isinstance(event, Content) else "reasoning"
            fields[name] = fields.get(name, "") + event.text
    return DeltaMessage.model_validate(fields) if fields else None


def _copier(model: Any) -> Callable[[dict[str, Any]], Any]:
    """The same as pydantic's `model_copy(update=...)`, in a third of the time."""
    kind, fields, given = type(model), vars(model), model.model_fields_set
    extra, private = model.model_extra, model.__pydantic_private__
    new, assign = object.__new__, object.__setattr__

    def copy(update: dict[str, Any]) -> Any:
        made = new(kind)
        assign(made, "__dict__", fields | update)
        assign(made, "__pydantic_fields_set__", given.copy())
        assign(made, "__pydantic_extra__", None if extra is None else extra.copy())
        assign(made, "__pydantic_private__", None if private is None else private.copy())
        return made

    return copy


_REASONING = _validated([Reasoning(_PLACEHOLDER)])
_REASONING_FIELDS = [name for name, value in _REASONING if value == _PLACEHOLDER]
"""Older releases repeat it under a second name."""
_ARGUMENTS = _validated([CallArguments(0, _PLACEHOLDER)])

_reasoning = _copier(_REASONING)
_content = _copier(_validated([Content(_PLACEHOLDER)]))
_with_calls = _copier(_ARGUMENTS)
_call = _copier(_ARGUMENTS.tool_calls[0])
_function = _copier(_ARGUMENTS.tool_calls[0].function)
