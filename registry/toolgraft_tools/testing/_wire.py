"""Writes outputs in any format, and reads them back."""

import json
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import toolgraft
from toolgraft import CallArguments, CallEnd, CallStart, Content, Event, Message, Stream, ToolCall
from toolgraft._registry import installed
from toolgraft.grammar import Hold, Thinking, ToolCallDetector, ToolList

Call = tuple[str, Any]
"""A name, and the arguments as a dict or as the text of one."""


class Parsed(NamedTuple):
    reasoning: str | None
    content: str | None
    calls: list[tuple[str, str]]
    """Names and arguments. Ids are left out, since some are random."""


def has_calls(format: str) -> bool:
    return format in installed().tool_calls


def has_reasoning(format: str) -> bool:
    return format in installed().reasoning


def has_both(format: str) -> bool:
    return has_calls(format) and has_reasoning(format)


def call_detector(format: str) -> ToolCallDetector:
    return installed().tool_calls[format]


def markers(format: str) -> list[str]:
    detectors = installed().format(format)
    present = filter(None, (detectors.reasoning, detectors.tool_calls))
    return sorted({marker for detector in present for marker in detector.markers})


def tools_for(*calls: Call) -> list[dict[str, Any]]:
    return [
        {"type": "function", "function": {"name": name, "parameters": _schema_of(arguments)}}
        for name, arguments in dict(calls).items()
    ]


def _schema_of(value: object) -> dict[str, Any]:
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: _schema_of(v) for key, v in value.items()}}
    if isinstance(value, list):  # JSON Schema allows no empty `prefixItems`
        return {"type": "array", **({"prefixItems": list(map(_schema_of, value))} if value else {})}
    names = {str: "string", bool: "boolean", int: "integer", float: "number"}
    return {"type": names.get(type(value), "null")}


def write(
    format: str,
    *calls: Call,
    reasoning: str | None = None,
    content: str | None = None,
    thinking: Thinking = "auto",
) -> str:
    tool_calls = [
        ToolCall("", name, json.dumps(each, ensure_ascii=False) if isinstance(each, dict) else each)
        for name, each in calls
    ]
    return toolgraft.render(Message(reasoning, content, tool_calls), format, thinking=thinking)


def feed(stream: Stream, pieces: Iterable[str], truncated: bool = False) -> list[Event]:
    return [event for piece in pieces for event in stream.feed(piece)] + stream.finish(truncated)


def cut_at(text: str, cuts: Iterable[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text)])]


def summary(message: Message) -> Parsed:
    calls = [(call.name, call.arguments) for call in message.tool_calls]
    return Parsed(message.reasoning, message.content, calls)


def decoded(message: Message) -> Parsed:
    """Like `summary`. Arguments are written anew, so that 1, 1.0 and true still differ."""
    calls = ((call.name, json.loads(call.arguments)) for call in message.tool_calls)
    return Parsed(message.reasoning, message.content, canonical(calls))


def canonical(calls: Iterable[Call]) -> list[tuple[str, str]]:
    return [(name, json.dumps(arguments)) for name, arguments in calls]


def read(text: str, format: str, calls: Iterable[Call], thinking: Thinking = "auto") -> Parsed:
    """The result of `parse`, once a stream of single characters has given the same."""
    tools = tools_for(*calls)
    whole = decoded(toolgraft.parse(text, format, tools=tools, thinking=thinking))
    events = feed(toolgraft.stream(format, tools=tools, thinking=thinking), text)
    assert decoded(Message.from_events(events)) == whole, text
    return whole


def in_two_stages(
    format: str, pieces: Iterable[str], thinking: Thinking, tools: ToolList
) -> Message:
    """As an engine runs it that has one parser for reasoning and one for calls."""
    reasoning, calls = installed().reasoning[format], call_detector(format)
    stage = Stream(reasoning, calls, thinking=thinking, verbatim=True, hold="whole", tools=tools)
    first = feed(stage, pieces)
    handed_on = [event.text for event in first if isinstance(event, Content)]
    second = Message.from_events(feed(Stream(None, calls, hold="whole", tools=tools), handed_on))
    return Message(Message.from_events(first).reasoning, second.content, second.tool_calls)


def check_splits(
    format: str,
    text: str,
    splits: Iterable[Iterable[str]],
    hold: Hold,
    truncated: bool = False,
    **options: Any,
) -> None:
    """No split changes the result, a stream agrees with `parse`, and arguments are objects."""

    def run(pieces: Iterable[str]) -> list[Event]:
        return feed(toolgraft.stream(format, hold=hold, **options), pieces, truncated)

    events = run([text])
    for pieces in splits:
        assert _outcome(run(pieces)) == _outcome(events)

    whole = toolgraft.parse(text, format, truncated=truncated, **options)
    streamed = Message.from_events(events)
    assert summary(streamed).calls == summary(whole).calls
    kinds = [type(event) for event in events]
    if kinds.count(CallStart) == kinds.count(CallEnd):
        assert summary(streamed) == summary(whole)
    for call in whole.tool_calls:
        assert isinstance(json.loads(call.arguments, parse_int=str), dict)
        (call.name + call.arguments).encode()


def _outcome(events: list[Event]) -> tuple[Parsed, dict[int, str]]:
    """All that a client gets, failed calls too."""
    arguments: dict[int, str] = {}
    for event in events:
        if isinstance(event, CallStart):
            assert event.index == len(arguments)
            arguments[event.index] = event.name
        elif isinstance(event, CallArguments):
            arguments[event.index] += event.text
    return summary(Message.from_events(events)), arguments
