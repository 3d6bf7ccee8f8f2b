import pytest

import toolgraft
from support import feed, hermes_call, parsed

F, G = hermes_call("f"), hermes_call("g")
CALLS = [("f", "{}"), ("g", "{}")]


def test_the_template_s_newlines_are_markup():
    text = f"<think>\na\n\nb\n</think>\n\n  c\n{F}\n{G}\n"
    assert parsed(text, "hermes") == ("a\n\nb", "  c", CALLS)
    assert parsed(f"{F}\nc\n", "hermes")[1] == "c\n"
    assert parsed(f"b\n{F}\nc", "hermes")[1] == "b\nc"


@pytest.mark.parametrize("draft", [F, f"{F}\n{G}"])
@pytest.mark.parametrize("hold", [0, 256])
def test_calls_that_more_reasoning_follows_were_drafts(draft, hold):
    reasoning = f"Try\n{draft}\nor not."
    assert parsed(f"{reasoning}</think>{G}", "hermes", thinking="open") == (
        reasoning,
        None,
        CALLS[1:],
    )
    stream = toolgraft.stream("hermes", thinking="open", hold=hold)
    assert "".join(event.text for event in feed(stream, f"{reasoning}</think>")) == reasoning


def test_a_malformed_draft_stays_reasoning():
    draft = hermes_call("f", "{...}")
    assert parsed(f"{draft}</think>b", "hermes", thinking="open") == (draft, "b", [])


def test_a_doubled_closer_is_not_more_reasoning():
    assert parsed(f"a\n{F}</tool_call>", "hermes", thinking="open")[2] == CALLS[:1]


@pytest.mark.parametrize(("length", "is_draft"), [(256, True), (257, False)])
def test_only_a_short_call_is_a_draft(length, is_draft):
    call = hermes_call("f" * (length - len(F) + 1))
    assert len(call) == length
    assert (parsed(f"{call} more</think>", "hermes", thinking="open")[2] == []) == is_draft


@pytest.mark.parametrize("ending", ["", "\n", "\n</think>\n\n", "\n<tool_call>"])
def test_calls_that_no_reasoning_follows_are_real(ending):
    assert parsed(f"a\n{F}\n{G}{ending}", "hermes", thinking="open") == ("a", None, CALLS)


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        ('{"arguments": {"name": "x"}, "name": "f"}', '{"name": "x"}'),
        ('{"type": "function", "name": "f", "parameters": {"a": 1}, "why": [1]}', '{"a": 1}'),
        ('{"name": "f", "arguments": "{\\"a\\": 1}"}', '{"a": 1}'),
        ('{"name": "f", "arguments": ""}', "{}"),
        ('{"name": "f", "arguments": null}', "{}"),
        (' { "name" : "\\u0066" } ', "{}"),
    ],
)
def test_spellings_of_a_call(body, arguments):
    assert parsed(f"<tool_call>{body}</tool_call>", "hermes") == (None, None, [("f", arguments)])


@pytest.mark.parametrize(
    "body",
    [
        "",
        "{}",
        '{"arguments": {}}',
        '{"name": ""}',
        '{"name": 3}',
        '{"name": "\\ud800"}',
        '{"name": "f", "name": "g"}',
        '{"name": "f", "arguments": {}, "arguments": {}}',
        '{"name": "f", "city": "Oslo"}',
        '{"name": "f", "arguments": "Oslo"}',
        '{"name": "f", "arguments": " "}',
        '{"name": "f", "arguments": "{} {}"}',
    ],
)
def test_what_is_not_a_call(body):
    text = f"<tool_call>{body}</tool_call>"
    assert parsed(text, "hermes") == (None, text, [])


@pytest.mark.parametrize("text", ["The tag is <tool_call>", "Use the <tool_call> tag."])
def test_a_marker_at_the_end_of_prose(text):
    assert parsed(text, "hermes") == (None, text, [])


def test_the_next_call_stands_in_for_a_missing_closer():
    assert parsed(F.removesuffix("</tool_call>") + G, "hermes") == (None, None, CALLS)


def test_each_call_gets_its_own_id():
    first, second = toolgraft.parse(F + F, "hermes").tool_calls
    assert first.id.startswith("call_")
    assert first.id != second.id
