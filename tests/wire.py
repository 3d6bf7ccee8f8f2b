"""Writes outputs in any format, and checks what must hold for any text."""

import json
from itertools import pairwise

import toolgraft
from support import feed, summary
from toolgraft import CallArguments, CallEnd, CallStart, Content, Message, Stream, ToolCall
from toolgraft._registry import installed

FORMATS = {format.name: format for format in installed().formats}
WITH_CALLS = [name for name, format in FORMATS.items() if format.tool_calls]
WITH_REASONING = [name for name, format in FORMATS.items() if format.reasoning]
WITH_BOTH = [name for name in WITH_CALLS if name in WITH_REASONING]


def markers(format):
    reasoning, calls = FORMATS[format].reasoning, FORMATS[format].tool_calls
    return sorted({*(reasoning.markers if reasoning else ()), *(calls.markers if calls else ())})


def schema_of(value):
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: schema_of(v) for key, v in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "prefixItems": list(map(schema_of, value))}
    names = {str: "string", bool: "boolean", int: "integer", float: "number"}
    return {"type": names.get(type(value), "null")}


def tools_for(*calls):
    return [
        {"type": "function", "function": {"name": name, "parameters": schema_of(arguments)}}
        for name, arguments in calls
    ]


def write(format, *calls, reasoning=None, content=None, thinking="auto"):
    """Each call is a name and a dict, or the text of one."""
    tool_calls = [
        ToolCall("", name, json.dumps(each, ensure_ascii=False) if isinstance(each, dict) else each)
        for name, each in calls
    ]
    return toolgraft.render(Message(reasoning, content, tool_calls), format, thinking=thinking)


def decoded(message):
    """Like `summary`. Arguments are written anew, so that 1, 1.0 and true still differ."""
    return message.reasoning, message.content, canonical(summary(message)[2], json.loads)


def canonical(calls, decode=lambda arguments: arguments):
    return [(name, json.dumps(decode(arguments))) for name, arguments in calls]


def cut_at(text, cuts):
    return [text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text)])]


def outcome(events):
    """All that a client gets, failed calls too. Ids are left out, since some are random."""
    arguments = {}
    for event in events:
        if isinstance(event, CallStart):
            assert event.index == len(arguments)
            arguments[event.index] = event.name
        elif isinstance(event, CallArguments):
            arguments[event.index] += event.text
    return summary(Message.from_events(events)), arguments


def check_splits(format, text, splits, hold, **options):
    """No split changes the result, a stream agrees with `parse`, and arguments are objects."""

    def run(pieces):
        return feed(toolgraft.stream(format, hold=hold, **options), pieces)

    events = run([text])
    for pieces in splits:
        assert outcome(run(pieces)) == outcome(events)

    whole, streamed = toolgraft.parse(text, format, **options), Message.from_events(events)
    assert summary(streamed)[2] == summary(whole)[2]
    kinds = [type(event) for event in events]
    if kinds.count(CallStart) == kinds.count(CallEnd):
        assert summary(streamed) == summary(whole)
    for call in whole.tool_calls:
        assert isinstance(json.loads(call.arguments, parse_int=str), dict)
        (call.name + call.arguments).encode()


def in_two_stages(format, pieces, thinking, tools):
    """As an engine runs it that has one parser for reasoning and one for calls."""
    reasoning, calls = FORMATS[format].reasoning, FORMATS[format].tool_calls
    options = {"hold": "whole", "tools": tools}
    first = feed(Stream(reasoning, calls, thinking=thinking, verbatim=True, **options), pieces)
    handed_on = [event.text for event in first if isinstance(event, Content)]
    second = Message.from_events(feed(Stream(None, calls, **options), handed_on))
    return Message(Message.from_events(first).reasoning, second.content, second.tool_calls)
