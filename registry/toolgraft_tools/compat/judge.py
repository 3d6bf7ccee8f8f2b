"""Compares what a client received with what a case expects."""

import json
from dataclasses import dataclass, field
from typing import Any

from toolgraft._events import ToolCall
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.matrix.score import Difference


@dataclass(frozen=True)
class Reply:
    reasoning: str | None = None
    content: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str | None = None
    error: str | None = None


def differences(case: Case, reply: Reply) -> list[Difference]:
    """Text is compared without surrounding whitespace, and arguments as parsed JSON."""
    if reply.error is not None:
        return [Difference("error", None, reply.error)]
    if case.ignore_invalid_calls:
        valid = [call for call in reply.tool_calls if isinstance(_decoded(call.arguments), dict)]
        if len(valid) < len(reply.tool_calls):  # then its text is not in the content
            reply = Reply(reply.reasoning, case.content, valid, case.finish_reason)
    names = [call.name for call in case.tool_calls], [call.name for call in reply.tool_calls]
    pairs: list[tuple[str, Any, Any]] = [("calls", *names)]
    if names[0] == names[1]:
        for index, (want, got) in enumerate(zip(case.tool_calls, reply.tool_calls, strict=True)):
            pairs.append((f"calls[{index}].id", want.id or got.id, got.id))
            pairs.append((f"calls[{index}].arguments", want.arguments, _decoded(got.arguments)))
    if not case.any_text:
        pairs.append(("reasoning", _trimmed(case.reasoning), _trimmed(reply.reasoning)))
        pairs.append(("content", _trimmed(case.content), _trimmed(reply.content)))
    pairs.append(("finish_reason", case.finish_reason, reply.finish_reason))
    return [Difference(*pair) for pair in pairs if not _same(pair[1], pair[2])]


def _trimmed(text: str | None) -> str | None:
    return (text or "").strip() or None


def _decoded(arguments: str) -> Any:
    try:
        return json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments


def _same(one: Any, other: Any) -> bool:
    """Python's equality, except that true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
