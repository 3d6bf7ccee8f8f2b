"""Markers that no shipped format has, but that a plugin may bring."""

import json

import pytest

from support import feed, summary
from toolgraft import Message, Stream
from toolgraft.grammar import JsonList, ReasoningDetector, TaggedParameters, Tags, ToolCallDetector

CALL = '@@[{"name": "f", "arguments": {}}]@@.'


def read(text, calls, reasoning=None):
    whole, streamed = (
        summary(Message.from_events(feed(Stream(reasoning, calls), pieces)))
        for pieces in ([text], text)
    )
    assert whole == streamed
    return whole


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a @@. b", (None, "a @@. b", [])),
        ("a @@! b", (None, "a @@! b", [])),
        (f"a @@. b{CALL}", (None, "a @@. b", [("f", "{}")])),
        (f"<r>a @@. b@@!{CALL}", ("a @@. b", None, [("f", "{}")])),
    ],
)
def test_a_stray_closer_that_begins_like_the_opener_is_text(text, expected):
    calls = ToolCallDetector(format="at", call=Tags("@@", "@@."), body=JsonList())
    assert read(text, calls, ReasoningDetector(format="at", tags=Tags("<r>", "@@!"))) == expected


@pytest.mark.parametrize(("left", "right"), ["⟦⟧", "[]", "(^", "$\\"])
def test_a_key_ends_at_whatever_follows_it_in_the_template(left, right):
    parameter = Tags(f"{left}{{key}}{right}", "§")
    body = TaggedParameters(head="{name}:", parameter=parameter)
    calls = ToolCallDetector(format="keys", call=Tags("<do>", "</do>"), body=body)
    text = f"<do>f:{left}a{right}x{right}§{left}b c{right}y§</do>"
    ((name, arguments),) = read(text, calls)[2]
    assert (name, json.loads(arguments)) == ("f", {"a": f"x{right}", "b c": "y"})
