"""Makes a request's history safe for the chat template.

What a template can render is found out by trying: an adapter renders each of `probes` as its
engine would, and `Template` looks for a word in the results. `fix_history` is then a pure function.
It changes only the messages that need it, so a history that was fine renders as on a stock server.
"""

import hashlib
import json
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from toolgraft.grammar import CallIds

Json = dict[str, Any]

INVALID_KEY = "INVALID_JSON"
REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")
_WORD, _ID = "Zqprobe7", "Zqprobe7x"
_INSTRUCTIONS = ("system", "developer")
_DECODER = json.JSONDecoder(parse_int=str, parse_constant=int)  # which refuses NaN, as engines do


def probes(ids: CallIds) -> dict[str, list[Json]]:
    """Short histories, by name. They are new each time, since engines modify them."""

    def say(role: str, content: str | None = "Hi") -> Json:
        return {"role": role, "content": content}

    def turn(arguments: str = "{}", id: str = ids.new("f", 0), **fields: str) -> list[Json]:
        call = {"id": id, "type": "function", "function": {"name": "f", "arguments": arguments}}
        asked = say("assistant", None) | {"tool_calls": [call]} | fields
        return [say("user"), asked, say("tool") | {"tool_call_id": id}]

    found = {"plain": [say("user", _WORD)], "array": turn(f'["{_WORD}"]')}
    found |= {"call": turn(f'{{"a": "{_WORD}"}}'), "id": turn(id=f"call_{_ID}_{_ID}")}
    for role in (*_INSTRUCTIONS, "user"):
        found[f"first {role}"] = [say(role, _WORD), say("user")]
        found[f"second {role}"] = [say("system"), say(role, _WORD), say("user")]
        found[f"after user {role}"] = [say("user"), say(role, _WORD)]
        found[f"after tool {role}"] = [*turn(), say(role, _WORD)]
        answered = say("user"), say("assistant")
        found[f"after assistant {role}"] = [*answered, say(role, _WORD), say("user")]
    for field in REASONING_FIELDS:
        found[field] = turn(**{field: _WORD})
        found[f"{field} and content"] = turn(content="Hi", **{field: _WORD})
    return found


class Template:
    """What an engine and its chat template made of the probes. One that failed has no prompt."""

    def __init__(self, prompts: Mapping[str, str]) -> None:
        self.shows = {name for name, prompt in prompts.items() if _WORD in prompt}
        self.works = "plain" in self.shows
        self.minds_ids = "id" in self.shows or ("id" not in prompts and "call" in self.shows)

    def role_for(self, role: str, place: str) -> str | None:
        """None if the text must be merged into a neighboring message."""
        roles = (role, "system") if place == "second" else (role, "system", "user")
        return next((each for each in roles if f"{place} {each}" in self.shows), None)


def fix_history(
    messages: Sequence[Any], template: Template, ids: CallIds
) -> tuple[list[Any], set[str]]:
    """The messages to render, and the kinds of fix that they needed. The input is not changed."""
    fixed: list[Any] = []
    kinds: set[str] = set()
    new_ids: dict[str, deque[str]] = {}
    number, place, waiting = 0, "first", list[Json]()
    for message in messages:
        role = message.get("role") if isinstance(message, dict) else None
        if role == "assistant":
            message = _fix_reasoning(message, template, kinds)
            calls, new_ids = message.get("tool_calls") or [], {}
            new = [
                _fix_call(call, number + n, template, ids, new_ids, kinds)
                for n, call in enumerate(calls)
            ]
            message = message if new == calls else message | {"tool_calls": new}
            number += len(calls)
        elif role == "tool" and (queue := new_ids.get(message.get("tool_call_id") or "")):
            # Calls that shared an id get their results in order.
            message = message | {"tool_call_id": queue.popleft() if len(queue) > 1 else queue[0]}
        elif role in _INSTRUCTIONS and template.works:
            new_role = template.role_for(role, place)
            if new_role != role:
                kinds.add("roles")
            if new_role is None:
                if place == "second" and not waiting:
                    fixed[-1] = _merged(fixed[-1], fixed[-1], message)
                else:
                    waiting.append(message)
                continue
            message = message if new_role == role else _merged({"role": new_role}, message)
        if waiting and role == "user":
            message, waiting = _merged(message, *waiting, message), []
        elif waiting and role == "assistant":
            _attach(waiting, fixed)
        if role not in _INSTRUCTIONS:
            place = f"after {role if role in ('user', 'tool') else 'assistant'}"
        elif place == "first":
            place = "second"
        fixed.append(message)
    _attach(waiting, fixed)
    return fixed, kinds


def _attach(waiting: list[Json], fixed: list[Any]) -> None:
    """With no user message after them, instructions join the user message or result before them."""
    if waiting and fixed and isinstance(fixed[-1], dict) and fixed[-1].get("role") != "assistant":
        fixed[-1] = _merged(fixed[-1], fixed[-1], *waiting)
    elif waiting:
        fixed.append(_merged({"role": "user"}, *waiting))
    waiting.clear()


def _merged(base: Json, *messages: Json) -> Json:
    contents = [content for message in messages if (content := message.get("content"))]
    if all(isinstance(content, str) for content in contents):
        return base | {"content": "\n\n".join(contents)}
    parts = ([{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents)
    return base | {"content": [part for each in parts for part in each]}


def _fix_reasoning(message: Json, template: Template, kinds: set[str]) -> Json:
    # Some templates take either reasoning or content with a call, and refuse both.
    suffix = " and content" if message.get("content") and message.get("tool_calls") else ""
    read = [field for field in REASONING_FIELDS if field + suffix in template.shows]
    text = message.get("reasoning_content") or message.get("reasoning")
    if not (text and read) or any(map(message.get, read)):
        return message
    kinds.add("reasoning")
    return message | {read[0]: text}


def _fix_call(
    call: Any,
    number: int,
    template: Template,
    ids: CallIds,
    new_ids: dict[str, deque[str]],
    kinds: set[str],
) -> Any:
    function = call.get("function") if isinstance(call, dict) else None
    if not isinstance(function, dict):
        return call
    arguments, name, id = function.get("arguments"), function.get("name"), call.get("id") or ""
    if (usable := usable_arguments(arguments, "array" in template.shows)) is not arguments:
        call = call | {"function": function | {"arguments": usable}}
        kinds.add("arguments")
    if template.minds_ids and not ids.is_native(id, str(name)):
        # The same history must get the same ids on every turn, or the prefix cache would miss.
        digest = hashlib.sha256(f"{number} {id!a}".encode()).hexdigest()
        call = call | {"id": ids.others.format(random=digest, name=name, number=number)}
        new_ids.setdefault(id, deque()).append(call["id"])
        kinds.add("ids")
    return call


def usable_arguments(arguments: Any, takes_any_json: bool = False) -> Any:
    if not isinstance(arguments, str):
        return "{}" if arguments is None else arguments
    try:
        if isinstance(_DECODER.decode(arguments), dict) or takes_any_json:
            return arguments
    except (ValueError, RecursionError):
        pass
    # The model sees what it wrote, next to the client's error message.
    return "{}" if arguments.strip() in ("", "null") else json.dumps({INVALID_KEY: arguments})
