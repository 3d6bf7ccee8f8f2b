"""The parsing rules, on every format that has tool calls."""

import json

import pytest

import toolgraft
from support import WRITERS, feed, parsed, summary, tool
from toolgraft import CallArguments, CallEnd, CallStart, Content, Message, Reasoning
from toolgraft_tools.compat.cases import shipped_cases
from toolgraft_tools.compat.judge import Reply, differences

LONG = json.dumps({"text": "word " * 200})


@pytest.fixture(params=WRITERS)
def format(request):
    return request.param


@pytest.fixture
def write(format):
    return WRITERS[format]


@pytest.mark.parametrize("case", shipped_cases(), ids=lambda case: f"{case.format}-{case.id}")
@pytest.mark.parametrize("size", [1, 7, 10**6])
def test_shipped_case(case, size):
    stream = toolgraft.stream(
        case.format, tools=case.tools, thinking=case.thinking, prior_calls=case.prior_calls
    )
    pieces = [case.text[start : start + size] for start in range(0, len(case.text), size)]
    message = Message.from_events(feed(stream, pieces, case.truncated))
    reply = Reply(message.reasoning, message.content, message.tool_calls, case.finish_reason)
    assert differences(case, reply) == []
    assert message.content == case.content


@pytest.mark.parametrize(
    ("thinking", "text", "reasoning", "content"),
    [
        ("open", "a</think>b", "a", "b"),
        ("open", "<think>a</think>b", "a", "b"),
        ("open", "a", "a", None),
        ("open", "</think>b", None, "b"),
        ("open", " </think>b", None, "b"),
        ("open", "a</think>b</think>c", "a", "b</think>c"),
        ("open", "a</thi", "a</thi", None),
        ("auto", " <think>a</think>b", "a", "b"),
        ("auto", " b <think>a</think>", None, " b <think>a</think>"),
        ("auto", "<thi", None, "<thi"),
        ("auto", "", None, None),
        ("auto", " ", None, " "),
        ("off", "<think>a</think>b", None, "<think>a</think>b"),
    ],
)
def test_how_reasoning_starts_and_ends(format, thinking, text, reasoning, content):
    assert parsed(text, format, thinking=thinking) == (reasoning, content, [])


def test_a_call_ends_unclosed_reasoning(format, write):
    assert parsed("a" + write(("f", "{}")), format, thinking="open") == ("a", None, [("f", "{}")])


def test_a_closer_that_comes_after_the_call_is_markup(format, write):
    text = "a" + write(("f", "{}")) + "</think>b"
    assert parsed(text, format, thinking="open") == ("a", "b", [("f", "{}")])


def test_a_long_call_ends_reasoning_whatever_follows(format, write):
    text = "a" + write(("f", LONG)) + "b"
    assert parsed(text, format, thinking="open") == ("a", "b", [("f", LONG)])


def test_a_marker_that_no_call_follows_is_prose(format, write):
    opener = write(("f", "{}")).split(">")[0] + ">"
    text = f"Write {opener} first.</think>Use {opener} like so, {opener}" + write(("f", "{}"))
    expected = f"Write {opener} first.", f"Use {opener} like so, {opener}", [("f", "{}")]
    assert parsed(text, format, thinking="open") == expected


def test_a_short_call_is_held_until_it_is_complete(format, write):
    stream, text = toolgraft.stream(format), write(("f", '{"a": 1}'))
    before, after = text.split("1}")
    assert stream.feed(before + "1}") == []
    start, *rest = stream.feed(after)
    assert (start.index, start.name) == (0, "f")
    assert rest == [CallArguments(0, '{"a": 1}'), CallEnd(0)]


@pytest.mark.parametrize(
    ("hold", "streams"), [(0, True), (256, True), (9999, False), ("whole", False)]
)
def test_a_long_string_streams_past_the_hold(format, write, hold, streams):
    stream = toolgraft.stream(format, hold=hold, thinking="open")
    events = stream.feed(write(("f", LONG))[:400])
    assert [type(event) for event in events] == ([CallStart, CallArguments] if streams else [])
    assert stream.feed("abc") == ([CallArguments(0, "abc")] if streams else [])


def test_text_is_not_held(format):
    stream = toolgraft.stream(format, thinking="open")
    assert stream.feed("a < b") == [Reasoning("a < b")]
    assert stream.feed("</think>c") == [Content("c")]


def test_a_cut_call_is_left_out_and_earlier_calls_stand(format, write):
    text = "a" + write(("f", "{}"), ("g", '{"key": "value"}'))
    first_end = text.index(">", text.index("{}")) + 1
    for cut in range(text.index(">", first_end) + 1, text.rindex("}") + 1):
        message = toolgraft.parse(text[:cut], format, truncated=True)
        assert summary(message) == (None, "a", [("f", "{}")]), text[:cut]


def test_a_call_that_the_model_left_unfinished_comes_back_as_content(format, write):
    text = "a" + write(("g", '{"key": "value"}')).partition("ue")[0]
    assert parsed(text, format) == (None, text, [])


@pytest.mark.parametrize("size", [1, 10**6])
def test_a_call_that_fails_after_streaming_gets_no_end(format, write, size):
    text = write(("f", LONG[:-1] + "?}"), ("g", "{}"))
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    events = feed(toolgraft.stream(format), pieces)
    assert [event.name for event in events if isinstance(event, CallStart)] == ["f", "g"]
    assert [event for event in events if isinstance(event, CallEnd)] == [CallEnd(1)]


@pytest.mark.parametrize(
    "arguments",
    [
        '{"a": }',
        '{"a" 1}',
        '{"a": "say "x" now"}',
        '{"a": 1}, "b": 2}',
        '{"a": 01}',
        '{"a": NaN}',
        '{"a": "C:\\new\\dir"}',
        '{"a": [1}',
        '{"a": 1} 2',
        "[1]",
        "3",
    ],
)
def test_malformed_markup_comes_back_as_content(format, write, arguments):
    text = "a" + write(("f", arguments)) + "b"
    assert parsed(text, format, tools=[tool("f", "a", "b")]) == (None, text, [])


def test_a_malformed_call_that_is_no_draft_still_ends_reasoning(format, write):
    markup = write(("f", LONG[:-1] + "?}"))
    assert parsed(f"a{markup}</think>b", format, thinking="open") == ("a", markup + "b", [])


def test_a_call_in_reasoning_stands_when_the_next_is_malformed(format, write):
    text = "a" + write(("f", "{}"), ("g", "{oops}"))
    reasoning, content, calls = parsed(text, format, thinking="open")
    assert (reasoning, calls) == ("a", [("f", "{}")])
    assert "{oops}" in content


def test_text_around_calls_is_kept_and_whitespace_alone_is_not(format, write):
    calls = write(("f", "{}"), ("g", "{}"))
    assert parsed(f"a {calls} b", format)[1] == "a  b"
    assert parsed(f" \n{calls}\n ", format)[1] is None


def test_marker_text_in_a_string_is_text(format, write):
    arguments = json.dumps({"a": "</think>" + write(("g", "{}"))})
    assert parsed(write(("f", arguments)), format, thinking="open") == (
        None,
        None,
        [("f", arguments)],
    )


def test_values_are_exact(format, write):
    arguments = '{ "a":2.50, "b": [1E+400,-0 ,{},[ ]],\n"c": " \\u00e9🌊\\/ ", "d": null }'
    assert parsed(write(("f", arguments)), format)[2] == [("f", arguments)]


def test_raw_control_characters_in_a_string_are_escaped(format, write):
    ((_, arguments),) = parsed(write(("f", '{"a": "x\ny\tz"}')), format)[2]
    assert json.loads(arguments) == {"a": "x\ny\tz"}


def test_a_tool_that_was_not_offered_keeps_its_whole_name(format, write):
    assert parsed(write(("a.b-c", "{}")), format, tools=[])[2] == [("a.b-c", "{}")]


@pytest.mark.parametrize(("depth", "calls"), [(256, 1), (257, 0), (5000, 0)])
def test_nesting_is_limited(format, write, depth, calls):
    arguments = '{"a":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"
    assert len(toolgraft.parse(write(("f", arguments)), format).tool_calls) == calls
