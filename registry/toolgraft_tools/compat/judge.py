"""Compares what a client received with what a case expects."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from toolgraft._events import ToolCall
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.matrix.failure_kinds import kinds_of
from toolgraft_tools.matrix.score import POLICY, Difference, Failure


@dataclass(frozen=True)
class Reply:
    reasoning: str | None = None
    content: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str | None = None
    error: str | None = None


def judged(case: Case, mode: str, reply: Reply, parses_reasoning: bool = True) -> Failure:
    """A failure with no differences if the reply is right."""
    if not parses_reasoning:
        reply = _as_if_split(case, reply)
    found = differences(case, reply)
    if found and _is_policy(case, reply, found):
        kinds = [POLICY]
    else:
        kinds = [kind.name for kind in kinds_of(Difference(x.field, *x.texts) for x in found)]
    return Failure(case.id, (mode,), tuple(found), tuple(kinds), not case.is_well_formed)


def _as_if_split(case: Case, reply: Reply) -> Reply:
    """A server with no reasoning parser is right to leave the reasoning in the content."""
    has_answer = (_trimmed(case.content) or "") in (reply.content or "")
    if has_answer and (case.reasoning or case.thinking == "open"):
        return replace(reply, reasoning=case.reasoning, content=case.content)
    return reply


def _is_policy(case: Case, reply: Reply, found: list[Difference]) -> bool:
    """Whether the reply is a reasonable one, though not the expected one."""
    fields = {each.field for each in found}
    if reply.error is not None:
        return False
    if case.ambiguous or all(map(_is_spacing, found)):
        return True
    if "reasoning" in fields:
        return False
    if case.truncated:  # once a client knows of the cut, any part of the answer may be sent
        return "finish_reason" not in fields
    return case.damaged and _declines_to_repair(case, reply)


def _is_spacing(difference: Difference) -> bool:
    if difference.field not in ("reasoning", "content"):
        return False
    expected, actual = (
        "".join((x or "").split()) for x in (difference.expected, difference.actual)
    )
    return expected == actual


def _declines_to_repair(case: Case, reply: Reply) -> bool:
    """Whether no wrong call would run, and what was not parsed still reaches the client."""
    expected = [[call.name, call.arguments] for call in case.tool_calls]
    returned = [[call.name, _decoded(call.arguments)] for call in reply.tool_calls]
    runnable = (call for call in returned if isinstance(call[1], dict))
    if not all(any(_same(call, each) for each in expected) for call in runnable):
        return False
    extra_text = len(_trimmed(reply.content) or "") - len(_trimmed(case.content) or "")
    return (
        extra_text > 0
        or len(returned) > len(expected)
        or (extra_text == 0 and len(returned) == len(expected))
    )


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
