"""One reply, whole or streamed, added up as clients do. Nothing here trusts the server's types."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from toolgraft_tools.doctor.probe.connection import END_OF_STREAM, reason_in

REASONING_KEYS = ("reasoning_content", "reasoning")


class Unreadable(Exception):
    """It is no chat completion. The message may hold the server's own text."""


@dataclass
class Call:
    id: str = ""
    name: str = ""
    arguments: str = ""
    is_text: bool = True
    """Whether the arguments came as JSON text, as they must."""

    @property
    def values(self) -> dict[str, Any] | None:
        try:
            values = json.loads(self.arguments, parse_constant=int)  # NaN is no JSON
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
    _calls: dict[object, Call] = field(default_factory=dict)

    @classmethod
    def read(cls, body: str, streamed: bool) -> "Reply":
        reply, has_choice = cls(streamed), False
        for text in _events(body) if streamed else [body]:
            chunk = json_object(text)
            if chunk.get("error") or chunk.get("object") == "error":
                raise Unreadable(f"an error: {reason_in(text)}")
            for choice in objects_in(chunk.get("choices"))[:1]:
                has_choice = True
                reply._add(_object(choice.get("delta" if streamed else "message")))
                reply.finish_reason = _text(choice.get("finish_reason")) or reply.finish_reason
            reply._count(_object(chunk.get("usage")))
        if not has_choice:
            raise Unreadable("no stream of chunks" if streamed else "JSON with no choices")
        return reply

    @property
    def calls(self) -> list[Call]:
        return list(self._calls.values())

    @property
    def is_cut(self) -> bool:
        return self.finish_reason == "length"

    @property
    def missing_tokens(self) -> int:
        """How many tokens at least are not in the text, given that none is shorter than a byte."""
        size, thought = (len(t.encode(errors="replace")) for t in (self.content, self.reasoning))
        return (self.tokens or 0) - (self.reasoning_tokens or thought) - size

    def _add(self, part: dict[str, Any]) -> None:
        # Some releases send the same text under both keys.
        if key := next((key for key in REASONING_KEYS if _text(part.get(key))), None):
            self.reasoning, self.reasoning_key = self.reasoning + part[key], key
        content = part.get("content")
        self.content += _text(content) or "".join(_text(p.get("text")) for p in objects_in(content))
        for position, piece in enumerate(objects_in(part.get("tool_calls"))):
            index = str(piece.get("index", position)) if self.streamed else position
            call, function = self._calls.setdefault(index, Call()), _object(piece.get("function"))
            call.id = call.id or _text(piece.get("id"))
            call.name += _text(function.get("name"))
            call.arguments += _text(function.get("arguments"))
            call.is_text &= isinstance(function.get("arguments"), str | None)

    def _count(self, usage: dict[str, Any]) -> None:
        details = _object(usage.get("completion_tokens_details")) or usage
        if isinstance(total := usage.get("completion_tokens"), int):
            self.tokens = total
        if isinstance(thought := details.get("reasoning_tokens"), int):
            self.reasoning_tokens = thought


def _events(body: str) -> Iterator[str]:
    for event in re.sub(r"\r\n?", "\n", body).split("\n\n"):
        lines = (line[5:] for line in event.split("\n") if line.startswith("data:"))
        if (data := "\n".join(lines).strip()) not in ("", END_OF_STREAM):
            yield data


def json_object(text: str) -> dict[str, Any]:
    try:
        return _object(json.loads(text))
    except (ValueError, RecursionError):
        raise Unreadable(f"text that is not JSON: {text}" if text else "an empty body") from None


def objects_in(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
