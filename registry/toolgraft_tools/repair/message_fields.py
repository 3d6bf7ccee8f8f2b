"""Reads a message's fields, and works out the edits that turn it into the repaired message."""

import json
from typing import Any

from toolgraft._events import Message, ToolCall
from toolgraft_tools.chat_replies import REASONING_KEYS, Json, as_object
from toolgraft_tools.repair.json_splice import Append, Edits
from toolgraft_tools.repair.message_finder import Location
from toolgraft_tools.repair.turn import Turn


class Unrepairable(Exception):
    """The repair would overwrite a field that holds something else."""


def reasoning_of(place: Location, key: str) -> str:
    for each in _reasoning_keys(place, key):
        if (text := place.message.get(each)) and isinstance(text, str):
            return text
    return ""


def content_of(place: Location) -> str:
    content = place.message.get(place.text_key)
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in _text_parts(content).values())


def calls_of(place: Location) -> tuple[ToolCall, ...]:
    calls = place.message.get("tool_calls")
    return tuple(map(_call, calls)) if isinstance(calls, list) else ()


def add_edits(edits: Edits, place: Location, old: Turn, new: Turn, reasoning_key: str) -> None:
    message, changes = place.message, edits.at(place.path)
    if new.content != old.content:
        parts = _text_parts(message.get(place.text_key))
        # The first text part gets all of the new content, and the others are emptied.
        for order, index in enumerate(parts):
            changes.at((place.text_key, index))["text"] = "" if order else new.content
        if not parts:
            _check(message, place.text_key, str)
            # Tools that read ShareGPT do not accept null.
            changes[place.text_key] = new.content or ("" if place.text_key == "value" else None)
    if new.reasoning != old.reasoning:
        _check(message, reasoning_key, str)
        # Update a copy under the other key too, or it would still contain the call.
        for key in _reasoning_keys(place, reasoning_key):
            if key == reasoning_key or (old.reasoning and message.get(key) == old.reasoning):
                changes[key] = new.reasoning or None
    if added := new.calls[len(old.calls) :]:
        _check(message, "tool_calls", list)
        calls = Message(tool_calls=list(added)).to_openai()["tool_calls"]
        changes["tool_calls"] = Append(calls) if old.calls else calls
        # Update the decoded record too: later messages number their call ids from this count.
        message["tool_calls"] = [*(message.get("tool_calls") or ()), *calls]
    path, ending = place.ending
    is_choice = ending.get("message") is message
    has_reason = is_choice or "finish_reason" in ending
    if new.calls and has_reason and ending.get("finish_reason") in ("stop", None):
        edits.at(path)["finish_reason"] = "tool_calls"


def _reasoning_keys(place: Location, key: str) -> tuple[str, ...]:
    """Return the keys to read. Next to a custom text key, the other key may mean anything."""
    if place.text_key != "content":
        return (key,)
    return REASONING_KEYS if key == REASONING_KEYS[0] else REASONING_KEYS[::-1]


def _text_parts(content: object) -> dict[int, Json]:
    parts = enumerate(map(as_object, content if isinstance(content, list) else ()))
    return {n: p for n, p in parts if p.get("type") == "text" and isinstance(p.get("text"), str)}


def _call(saved: Any) -> ToolCall:
    """Convert a saved call for comparison with new ones. Its text in the record is not changed."""
    call = as_object(saved)
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = function.get("arguments")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(str(call.get("id")), str(function.get("name")), text)


def _check(message: Json, key: str, kind: type) -> None:
    if message.get(key) and not isinstance(message[key], kind):
        raise Unrepairable(f"has a {key} that is not {'text' if kind is str else 'a list'}")
