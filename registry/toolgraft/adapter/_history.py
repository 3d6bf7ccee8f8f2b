"""Makes a request's history safe for the chat template.

What a template can render is found out by trying: an adapter renders each of `probes` as its
engine would, and `Template` looks for a word in the results. `fix_history` is then a pure function.
It changes only the messages that need it, so a history that was fine renders as on a stock server.
"""

import hashlib
import json
from collections import deque
from collections.abc import Container, Mapping, Sequence
from copy import deepcopy
from typing import Any

from toolgraft.grammar import CallIds

Json = dict[str, Any]

INVALID_KEY = "INVALID_JSON"
REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")
_WORD, _ID = "Zqprobe7", "Zqprobe7x"
_INSTRUCTIONS = ("system", "developer")
# By whether they accept NaN, which only some engines do. Python refuses very long integers.
_DECODERS = [json.JSONDecoder(parse_int=str, parse_constant=each) for each in (int, str)]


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
    # Some engines move all instructions to the top, but only if there is a developer message.
    for name in [name for name in found if name.startswith("after") and name.endswith("system")]:
        found[f"{name} with developer"] = [say("developer"), *deepcopy(found[name])]
    found["NaN"] = turn(f'{{"a": "{_WORD}", "b": NaN}}')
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

    def role_for(self, role: str, place: str, has_developer: bool) -> str | None:
        """None if the text must be merged into a neighboring message."""
        if has_developer and {f"{place} {role} with developer", "first developer"} <= self.shows:
            return role
        roles = (role, "system") if place == "second" else (role, "system", "user")
        return next((each for each in roles if f"{place} {each}" in self.shows), None)


def fix_history(
    messages: Sequence[Any], template: Template, ids: CallIds
) -> tuple[list[Any], set[str]]:
    """The messages to render, and the kinds of fix that they needed. The input is not changed."""
    kinds: set[str] = set()
    calls, fixed = _Calls(template, ids, kinds), []
    for message in messages:
        if (role := _role(message)) == "assistant":
            message = calls.fix_calls(_fix_reasoning(message, template, kinds))
        fixed.append(calls.fix_result(message) if role == "tool" else message)
    return _fix_roles(fixed, template, kinds) if template.works else fixed, kinds


def _role(message: Any) -> Any:
    return message.get("role") if isinstance(message, dict) else None


def _fix_roles(messages: list[Any], template: Template, kinds: set[str]) -> list[Any]:
    has_developer = "developer" in map(_role, messages)
    fixed, place, waiting = list[Any](), "first", list[Json]()
    for message in messages:
        if (role := _role(message)) in _INSTRUCTIONS:
            if (new_role := template.role_for(role, place, has_developer)) != role:
                kinds.add("roles")
                if not message.get("content"):
                    continue
                if new_role is None and place == "second":
                    fixed[-1] = _merged(fixed[-1], fixed[-1], message)
                    continue
                if new_role is None:
                    waiting.append(message)
                    continue
                message = _merged({"role": new_role}, message)
            place = "second" if place == "first" else place
        else:
            place = f"after {role if role in ('user', 'tool') else 'assistant'}"
        if waiting and role == "user":
            message, waiting = _merged(message, *waiting, message), []
        elif role == "assistant":
            _attach(waiting, fixed)
        fixed.append(message)
    _attach(waiting, fixed)
    return fixed


def _attach(waiting: list[Json], fixed: list[Any]) -> None:
    """With no user message after them, instructions join the user message or result before them."""
    if waiting and fixed and _role(fixed[-1]) in ("user", "tool"):
        fixed[-1] = _merged(fixed[-1], fixed[-1], *waiting)
    elif waiting:
        fixed.append(_merged({"role": "user"}, *waiting))
    waiting.clear()


def _merged(base: Json, *messages: Json) -> Json:
    """Text becomes one string: given a list of parts, a template may show only the first."""
    contents = [content for message in messages if (content := message.get("content"))]
    lists = ([{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents)
    parts = [part for each in lists for part in each]
    texts = [
        part.get("text") if isinstance(part, dict) else getattr(part, "text", None)
        for part in parts
    ]
    return base | {"content": parts if None in texts else "\n\n".join(map(str, texts))}


def _fix_reasoning(message: Json, template: Template, kinds: set[str]) -> Json:
    # Some templates take either reasoning or content with a call, and refuse both.
    suffix = " and content" if message.get("content") and message.get("tool_calls") else ""
    read = [field for field in REASONING_FIELDS if field + suffix in template.shows]
    text = message.get("reasoning_content") or message.get("reasoning")
    if not (text and read) or any(map(message.get, read)):
        return message
    kinds.add("reasoning")
    return message | {read[0]: text}


class _Calls:
    def __init__(self, template: Template, ids: CallIds, kinds: set[str]) -> None:
        self._template, self._ids, self._kinds = template, ids, kinds
        self._used: set[str] = set()
        self._number = 0
        self._new_ids: dict[str, deque[str]] = {}  # for the latest calls that had each old id

    def fix_calls(self, message: Json) -> Json:
        calls, new_ids = message.get("tool_calls") or [], dict[str, deque[str]]()
        fixed = [self._fix(call, new_ids) for call in calls]
        self._new_ids |= new_ids
        return message if fixed == calls else message | {"tool_calls": fixed}

    def fix_result(self, message: Json) -> Json:
        """Calls that shared an id get their results in order."""
        if not (queue := self._new_ids.get(message.get("tool_call_id") or "")):
            return message
        return message | {"tool_call_id": queue.popleft() if len(queue) > 1 else queue[0]}

    def _fix(self, call: Any, new_ids: dict[str, deque[str]]) -> Any:
        function = call.get("function") if isinstance(call, dict) else None
        if not isinstance(function, dict):
            return call
        arguments, name, id = function.get("arguments"), function.get("name"), call.get("id") or ""
        if (usable := usable_arguments(arguments, self._template.shows)) is not arguments:
            call = call | {"function": function | {"arguments": usable}}
            self._kinds.add("arguments")
        if self._template.minds_ids and not self._ids.is_native(id, str(name)):
            call = call | {"id": self._new_id(id, name)}
            new_ids.setdefault(id, deque()).append(call["id"])
            self._kinds.add("ids")
        self._used.add(call.get("id") or "")
        self._number += 1
        return call

    def _new_id(self, old: str, name: object) -> str:
        """It depends only on earlier messages, or the prefix cache would miss on each turn."""
        while True:
            digest = hashlib.sha256(f"{self._number} {old!a}".encode()).hexdigest()
            new = self._ids.others.format(random=digest, name=name, number=self._number)
            if new not in self._used:
                return new
            self._number += 1


def usable_arguments(arguments: Any, shown: Container[str] = ()) -> Any:
    if not isinstance(arguments, str):
        return "{}" if arguments is None else arguments
    try:
        if isinstance(_DECODERS["NaN" in shown].decode(arguments), dict) or "array" in shown:
            return arguments
    except (ValueError, RecursionError):
        pass
    # The model sees what it wrote, next to the client's error message.
    return "{}" if arguments.strip() in ("", "null") else json.dumps({INVALID_KEY: arguments})
