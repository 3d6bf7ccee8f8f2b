"""Finds a record's assistant messages, and the tools and earlier calls of their requests."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from toolgraft_tools.chat_replies import Json, as_object

JsonPath = tuple[str | int, ...]
Ending = tuple[JsonPath, Json]

MAX_WRAPPERS = 4
_WRAPPERS = ("response", "body")
_REQUESTS = ("request", "body")
_CONVERSATIONS = ("messages", "conversations")
_ROLE_KEYS = ("role", "from", "speaker", "sender", "author")
_KEYS_OF_ANY_ROLE = frozenset((*_ROLE_KEYS, "type"))
_ASSISTANT = {"", "assistant", "gpt", "chatgpt", "model", "ai", "bot", "chatbot"}
_NOT_ASSISTANT = re.compile(
    r"(?:human|user|system|developer|tool|function|observation|ipython)"
    r"(?:_?(?:call_?)?(?:response|result|output|message))?"
)


@dataclass(slots=True)
class Location:
    """An assistant message in a record."""

    path: JsonPath
    message: Json
    ending: Ending
    """The path and the object that hold its finish_reason, if there is one."""
    tools: list[Json] | None
    prior_calls: int
    text_key: str = "content"


@dataclass(frozen=True, slots=True)
class _Request:
    tools: list[Json] | None = None
    calls: int = 0


def messages_in(record: object, field: str | None) -> Iterator[Location]:
    """Yield lazily, so that a conversation's calls are counted after earlier ones are repaired."""
    if field is None:
        return _in_value(record, (), _Request(), MAX_WRAPPERS)
    steps = [field] if isinstance(record, dict) and field in record else field.split(".")
    return _in_field(record, (), _Request(), steps, ((), {}))


def _in_value(value: object, path: JsonPath, request: _Request, depth: int) -> Iterator[Location]:
    if depth < 0:
        return
    if isinstance(value, list):
        yield from _in_list(value, path, request, depth)
        return
    if not isinstance(value, dict):
        return
    is_sharegpt = "value" in value and "content" not in value
    has_role = value.get("role") or (value.get("from") and (is_sharegpt or "content" in value))
    if has_role and _may_be_assistant(value):
        tools, key = _request_in(value, request).tools, "value" if is_sharegpt else "content"
        yield Location(path, value, (path, value), tools, request.calls, key)
        return
    for key in _CONVERSATIONS:
        if isinstance(messages := value.get(key), list):
            before = _Request(_request_in(value, request).tools)
            for place in _in_list(messages, (*path, key), before, depth):
                if place.message is messages[-1] and "finish_reason" in value:
                    place.ending = path, value
                yield place
    if _has_other_role(value):
        return
    request = _request_in(value, request)
    if isinstance(choices := value.get("choices"), list):
        for index, choice in enumerate(choices):
            yield from _in_choice(as_object(choice), (*path, "choices", index), request)
    yield from _in_choice(value, path, request)
    for key in _WRAPPERS:
        if key in value:
            yield from _in_value(value[key], (*path, key), request, depth - 1)


def _in_choice(choice: Json, path: JsonPath, request: _Request) -> Sequence[Location]:
    message = choice.get("message")
    if not (isinstance(message, dict) and _may_be_assistant(message)):
        return ()
    return [Location((*path, "message"), message, (path, choice), request.tools, request.calls)]


def _in_list(items: list[Any], path: JsonPath, request: _Request, depth: int) -> Iterator[Location]:
    calls = 0
    for index, item in enumerate(items):
        yield from _in_value(item, (*path, index), _Request(request.tools, calls), depth - 1)
        calls += _count_calls([item])


def _in_field(
    value: object, path: JsonPath, request: _Request, steps: list[str], ending: Ending
) -> Iterator[Location]:
    """Follow `--field`. In a list, a step is an index or `*`, or else applies to every item."""
    if isinstance(value, dict):
        is_turn = bool(path) and isinstance(path[-1], int)
        if _has_other_role(value) or (is_turn and not _may_be_assistant(value)):
            return
        if "finish_reason" in value:
            ending = path, value
    if not steps:
        if isinstance(value, dict) and "content" in value and _may_be_assistant(value):
            yield Location(path, value, ending, _request_in(value, request).tools, request.calls)
        else:
            yield from _in_value(value, path, request, MAX_WRAPPERS)
    elif isinstance(value, list):
        is_index = steps[0].isdecimal()
        rest = steps[1:] if is_index or steps[0] == "*" else steps
        for index, item in enumerate(value):
            if not is_index or str(index) == steps[0]:
                yield from _in_field(item, (*path, index), request, rest, ending)
    elif isinstance(value, dict) and steps[0] in value:
        key, request = steps[0], _request_in(value, request)
        if len(steps) > 1 or not isinstance(value[key], str | None):
            yield from _in_field(value[key], (*path, key), request, steps[1:], ending)
        elif _may_be_assistant(value, ("role", "from") if key == "value" else ("role",)):
            yield Location(path, value, ending, request.tools, request.calls, key)


def _may_be_assistant(message: Json, keys: tuple[str, ...] = _ROLE_KEYS) -> bool:
    """The first role key that is present decides. An unknown role is not the assistant."""
    for key in keys:
        if role := message.get(key):
            return role == "assistant" or _role(role) in _ASSISTANT
    return True


def _has_other_role(holder: Json) -> bool:
    """Outside a conversation these keys may mean anything, so only known roles count."""
    keys = _KEYS_OF_ANY_ROLE.intersection(holder)
    return bool(keys) and any(_NOT_ASSISTANT.fullmatch(_role(holder[key])) for key in keys)


def _role(value: object) -> str:
    return str((value.get("role") if isinstance(value, dict) else value) or "").strip().lower()


def _request_in(record: Json, outer: _Request) -> _Request:
    """Read the tools and earlier calls from an object, or from the request saved in it."""
    holder, found = record, outer
    for key in (None, *_REQUESTS):
        if key is not None:
            if not isinstance(holder.get(key), dict):
                continue
            holder = holder[key]
        if "tools" in holder:
            found = _Request(_tools(holder["tools"]) or found.tools, found.calls)
        if isinstance(holder.get("messages"), list):
            found = _Request(found.tools, _count_calls(holder["messages"]))
    return found


def _tools(value: object) -> list[Json] | None:
    if isinstance(value, str):  # datasets with a fixed schema store tools as JSON text
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, list) else None


def _count_calls(messages: list[Any]) -> int:
    lists = (message.get("tool_calls") for message in messages if isinstance(message, dict))
    return sum(len(calls) for calls in lists if isinstance(calls, list))
