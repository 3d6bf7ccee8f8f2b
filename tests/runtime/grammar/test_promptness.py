"""A held call is read in one go. That must not make a client wait."""

import pytest

import toolgraft
from support import hermes_call
from toolgraft import CallEnd, CallStart, Content
from wire import FORMATS, WITH_CALLS, tools_for, write

CALL = ("f", {"a": "x"})


def by_character(stream, text):
    return [event for char in text for event in stream.feed(char)]


def content(events):
    return "".join(event.text for event in events if isinstance(event, Content))


@pytest.mark.parametrize("format", WITH_CALLS)
@pytest.mark.parametrize("hold", [30, 256])
def test_small_deltas_send_a_call_as_soon_as_one_large_one_does(format, hold):
    text = write(format, CALL, CALL, thinking="off")
    options = {"tools": tools_for(CALL), "thinking": "off", "hold": hold}
    stream, sent = toolgraft.stream(format, **options), []
    for end, char in enumerate(text, start=1):
        sent += [type(event) for event in stream.feed(char)]
        if char in ">]}" or end % 25 == 0:
            at_once = [
                type(event) for event in toolgraft.stream(format, **options).feed(text[:end])
            ]
            for kind in (CallStart, CallEnd):
                assert sent.count(kind) == at_once.count(kind), text[:end]


@pytest.mark.parametrize("format", ["hermes", "kimi_k2", "qwen3_xml", "glm47", "deepseek_v32"])
def test_a_call_is_sent_at_its_last_closer(format):
    stream = toolgraft.stream(format, tools=tools_for(CALL), thinking="off")
    assert CallEnd(0) in by_character(stream, write(format, CALL, thinking="off"))


def test_each_call_of_a_list_is_sent_at_its_brace():
    text = write("hunyuan_a13b", CALL, CALL)
    assert FORMATS["hunyuan_a13b"].tool_calls.call.closers
    first = text[: text.index("}}") + 2]
    assert CallEnd(0) in by_character(toolgraft.stream("hunyuan_a13b"), first)


@pytest.mark.parametrize(
    "text", ["Use <tool_call>like so", "<tool_call> is the tag", "(<tool_call>)"]
)
def test_prose_about_a_marker_is_not_held(text):
    assert content(by_character(toolgraft.stream("hermes"), text)) == text


def test_malformed_markup_comes_back_within_256_characters():
    text = hermes_call("f", "{oops" + "x" * 300)[:256]
    assert content(by_character(toolgraft.stream("hermes", hold="whole"), text)) == text
