"""What holds for any text, however it is split."""

import json
import tracemalloc
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolgraft
from support import ARGUMENTS, CALL, SECTION, WRITERS, feed, summary, tool
from toolgraft import CallArguments, CallEnd, CallStart, Content, Message, Stream
from toolgraft._registry import installed

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
each_format = pytest.mark.parametrize("format", WRITERS)
THINKING = st.sampled_from(["open", "auto", "off"])
TOOLS = [tool("f", "a")]


def markers(format):
    detectors = installed().format(format)
    return [*detectors.reasoning.markers, *detectors.tool_calls.markers]


def soup(format):
    """Calls, damaged calls, markers and prose in any order."""
    write = WRITERS[format]
    whole = [
        *markers(format),
        write(("f", '{"a": [1, "\\n"]}')),
        write(("g", f'{{"a": "{"x" * 260}"}}')),
    ]
    scraps = ["\n", " ", " " * 255, "word", "7", "functions.f:0", "{", "}", "{}", '"', "\\", "<"]
    damaged = st.builds(
        lambda text, start, end: text[start:] if start < end else text[:-end],
        st.sampled_from(whole),
        st.integers(0, 60),
        st.integers(1, 60),
    )
    return st.lists(st.sampled_from(whole) | st.sampled_from(scraps) | damaged, max_size=9).map(
        "".join
    )


def split(data, text):
    cuts = data.draw(st.lists(st.integers(0, len(text)), max_size=12))
    return [text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text)])]


def outcome(events):
    """All that a client gets, failed calls too. Ids are left out, since some are random."""
    arguments = {}
    for event in events:
        if isinstance(event, CallStart):
            arguments[event.index] = event.name
        elif isinstance(event, CallArguments):
            arguments[event.index] += event.text
    return summary(Message.from_events(events)), arguments


@each_format
@seeded
@given(data=st.data(), thinking=THINKING, hold=st.sampled_from([0, 40, 256, "whole"]))
def test_no_split_changes_the_result(format, data, thinking, hold):
    text = data.draw(soup(format))

    def run(pieces):
        return feed(toolgraft.stream(format, thinking=thinking, hold=hold, tools=TOOLS), pieces)

    events = run([text])
    assert outcome(run(text)) == outcome(run(split(data, text))) == outcome(events)

    whole = toolgraft.parse(text, format, thinking=thinking, tools=TOOLS)
    streamed = Message.from_events(events)
    assert summary(streamed)[2] == summary(whole)[2]
    kinds = [type(event) for event in events]
    if kinds.count(CallStart) == kinds.count(CallEnd):
        assert summary(streamed) == summary(whole)
    for call in whole.tool_calls:
        assert isinstance(json.loads(call.arguments), dict)


@each_format
@settings(seeded, max_examples=50)
@given(data=st.data(), thinking=THINKING)
def test_a_written_message_comes_back_exact(format, data, thinking):
    text = st.lists(st.text(max_size=5) | st.sampled_from(markers(format)), max_size=6).map("".join)
    scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | text
    values = st.recursive(
        scalars, lambda inner: st.lists(inner) | st.dictionaries(text, inner), max_leaves=5
    )
    objects = st.dictionaries(text, values, max_size=3)
    dumped = st.builds(
        json.dumps, objects, ensure_ascii=st.booleans(), indent=st.sampled_from([None, 1])
    )
    calls = data.draw(
        st.lists(st.tuples(st.sampled_from(["f", "a.b-c"]), dumped), min_size=1, max_size=3)
    )
    lead = {"open": "Hm.", "auto": "<think>Hm.</think>So.", "off": "So."}[thinking]
    wire = lead + WRITERS[format](*calls)

    events = feed(toolgraft.stream(format, thinking=thinking), split(data, wire))
    expected = "Hm." if "Hm." in lead else None, "So." if "So." in lead else None, calls
    assert summary(Message.from_events(events)) == expected

    cut = data.draw(st.integers(0, len(wire)))
    survivors = summary(toolgraft.parse(wire[:cut], format, thinking=thinking))[2]
    assert survivors == calls[: len(survivors)]


@each_format
@seeded
@given(data=st.data(), thinking=THINKING)
def test_two_stages_agree_with_one_machine(format, data, thinking):
    text, detectors = data.draw(soup(format)), installed().format(format)
    options = {"hold": "whole", "tools": TOOLS}
    first = Stream(
        detectors.reasoning, detectors.tool_calls, thinking=thinking, verbatim=True, **options
    )
    handed_on = feed(first, split(data, text))
    pieces = [event.text for event in handed_on if isinstance(event, Content)]
    second = Message.from_events(feed(Stream(None, detectors.tool_calls, **options), pieces))
    whole = toolgraft.parse(text, format, thinking=thinking, tools=TOOLS)
    assert Message.from_events(handed_on).reasoning == whole.reasoning
    assert summary(second)[2] == summary(whole)[2]


@pytest.mark.parametrize(
    ("format", "start", "repeated"),
    [
        ("hermes", "", " "),
        ("hermes", "", "\n"),
        ("hermes", "", "<tool_cal"),
        ("hermes", "<tool_call>", " "),
        ("hermes", "<tool_call>", "{"),
        ("hermes", '<tool_call>{"', "x"),
        ("hermes", '<tool_call>{"name": "', "x"),
        ("hermes", '<tool_call>{"name": "f", "arguments": {"a": "', "\\n"),
        ("hermes", '<tool_call>{"name": "f", "arguments": {"a": ', "1"),
        ("hermes", "", '<tool_call>{"name": "f"}</tool_call>'),
        ("kimi_k2", SECTION, "x"),
        ("kimi_k2", CALL, "x"),
        ("kimi_k2", f'{CALL}functions.f:0{ARGUMENTS}{{"a": "', "<|"),
    ],
)
def test_memory_stays_flat(format, start, repeated):
    stream, piece = toolgraft.stream(format, thinking="open"), repeated * (500 // len(repeated))
    stream.feed(start)
    tracemalloc.start()
    try:
        for _ in range(300):
            stream.feed(piece)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 40_000
