"""The probe's questions, and the facts that it reads from a server's reply to each."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from toolgraft_tools import chat_replies
from toolgraft_tools.chat_replies import Json, as_object, as_text, first_choice, tool_calls_of
from toolgraft_tools.doctor.probe.connection import END_OF_STREAM, reason_in

MAX_TOKENS = 1024
TOOL, PARAMETER = "get_weather", "city"
_PROPERTIES = {PARAMETER: {"type": "string", "description": "The city's name."}}
_SCHEMA = {"type": "object", "properties": _PROPERTIES, "required": [PARAMETER]}
_ABOUT = {"name": TOOL, "description": "Get the current weather in a city."}
TOOLS = [{"type": "function", "function": {**_ABOUT, "parameters": _SCHEMA}}]


class Unreadable(Exception):
    """The body is not a chat completion. The message may contain the server's own text."""


@dataclass
class Call:
    id: str = ""
    name: str = ""
    arguments: str = ""
    is_text: bool = True
    """Whether the arguments came as a string, as the API requires."""

    @property
    def values(self) -> dict[str, Any] | None:
        try:
            values = json.loads(self.arguments, parse_constant=int)  # rejects NaN and Infinity
        except (ValueError, RecursionError):
            return None
        return values if isinstance(values, dict) else None


@dataclass
class Reply:
    streamed: bool
    reasoning: str = ""
    reasoning_key: str | None = None
    content: str = ""
    finish_reason: str | None = None
    tokens: int | None = None
    reasoning_tokens: int = 0
    calls: list[Call] = field(default_factory=list)

    @classmethod
    def read(cls, body: str, streamed: bool) -> "Reply":
        try:
            response = chat_replies.accumulate(map(_chunk, _events(body) if streamed else [body]))
        except RecursionError:
            raise Unreadable("JSON that is nested too deeply") from None
        if "choices" not in response:
            raise Unreadable("no stream of chunks" if streamed else "JSON with no choices")
        choice, usage = first_choice(response), as_object(response.get("usage"))
        message = as_object(choice.get("delta" if streamed else "message"))
        # Some releases send the same text under both keys.
        key = next((key for key in chat_replies.REASONING_KEYS if as_text(message.get(key))), None)
        details = as_object(usage.get("completion_tokens_details")) or usage
        return cls(
            streamed,
            reasoning=message[key] if key else "",
            reasoning_key=key,
            content=message.get("content", ""),
            finish_reason=as_text(choice.get("finish_reason")) or None,
            tokens=_count(usage.get("completion_tokens")),
            reasoning_tokens=_count(details.get("reasoning_tokens")) or 0,
            calls=[_call(call, function) for call, function in tool_calls_of(message)],
        )

    @property
    def is_cut(self) -> bool:
        return self.finish_reason == "length"

    @property
    def missing_tokens(self) -> int:
        """At least this many counted tokens are not in the text, as a token has a byte or more."""
        size, thought = (len(t.encode(errors="replace")) for t in (self.content, self.reasoning))
        return (self.tokens or 0) - (self.reasoning_tokens or thought) - size


def _chunk(text: str) -> Json:
    chunk = json_object(text)
    if chunk.get("error") or chunk.get("object") == "error":
        raise Unreadable(f"an error: {reason_in(text)}")
    return chunk


def _call(call: Json, function: Json) -> Call:
    name, arguments = function.get("name"), function.get("arguments", "")
    is_text = isinstance(arguments, str)
    return Call(as_text(call.get("id")), as_text(name), as_text(arguments), is_text)


def _count(value: object) -> int | None:
    return value if isinstance(value, int) else None


def _events(body: str) -> Iterator[str]:
    for event in re.sub(r"\r\n?", "\n", body).split("\n\n"):
        lines = (line[5:] for line in event.split("\n") if line.startswith("data:"))
        if (data := "\n".join(lines).strip()) not in ("", END_OF_STREAM):
            yield data


def json_object(text: str) -> dict[str, Any]:
    try:
        return as_object(json.loads(text))
    except (ValueError, RecursionError):
        raise Unreadable(f"text that is not JSON: {text}" if text else "an empty body") from None


@dataclass(frozen=True)
class Question:
    label: str
    messages: list[dict[str, Any]]
    tool_choice: str | None = None
    """None if no tools are offered."""

    def label_when(self, streamed: bool) -> str:
        return f"{self.label}, {'streaming' if streamed else 'non-streaming'}"

    def request(self, model: str, streamed: bool, max_tokens: int) -> dict[str, Any]:
        request = {"model": model, "messages": self.messages, "max_tokens": max_tokens}
        if self.tool_choice:
            request |= {"tools": TOOLS, "tool_choice": self.tool_choice}
        usage = {"stream_options": {"include_usage": True}} if streamed else {}
        return {**request, "stream": streamed, **usage}


@dataclass(frozen=True)
class Exchange:
    question: Question
    reply: Reply
    earlier: Reply | None = None
    """The reply in the previous turn."""

    @property
    def label(self) -> str:
        return self.question.label_when(self.reply.streamed)


def _user(text: str) -> dict[str, Any]:
    return {"role": "user", "content": text}


PLAIN = Question("a plain question", [_user("What is 17 + 25? Think briefly, then answer.")])
FIRST_CALL = Question(
    "a tool call", [_user(f"What is the weather in Paris? Use the {TOOL} tool.")], "auto"
)
UNPARSED_CALL = Question('a tool call under tool_choice "none"', FIRST_CALL.messages, "none")
"""A server that rejects tool calling may still show the tools to the model, which reveals its raw
call."""


def second_call(first: Reply) -> Question:
    """Continue the conversation as a client would, with the server's own call ids."""
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in first.calls
    ]
    thought = {first.reasoning_key: first.reasoning} if first.reasoning_key else {}
    messages = [
        *FIRST_CALL.messages,
        {"role": "assistant", "content": first.content, **thought, "tool_calls": calls},
        *({"role": "tool", "tool_call_id": c.id, "content": "18 C, clear"} for c in first.calls),
        # Some templates reject a user message directly after a tool message.
        {"role": "assistant", "content": "It is 18 C and clear in Paris."},
        _user(f"And in Tokyo? Use the {TOOL} tool again."),
    ]
    return Question("a second turn", messages, "auto")
