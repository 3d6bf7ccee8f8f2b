"""Channels, tags around the answer, and reasoning tags that count anywhere."""

import pytest

from support import feed, parsed, summary, tool
from toolgraft import Message, Stream
from wire import FORMATS

START = "<|start|>assistant"
ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|channel|>final<|message|>"


@pytest.mark.parametrize(
    "header",
    [
        "<|channel|>commentary to=functions.f json",
        "<|channel|>commentary to=functions.f <|constrain|> json",
        "<|channel|>commentary to=functions.f<|channel|>commentary",
        "<|channel|>final to=f",
        " to=functions.f<|channel|>analysis code",
    ],
)
def test_spellings_of_a_harmony_call(header):
    assert parsed(header + "<|message|>{}", "gpt_oss") == (None, None, [("f", "{}")])


def test_a_built_in_recipient_is_no_call_unless_it_was_offered():
    text = f"<|channel|>analysis to=browser.search<|message|>{{}}<|call|>{START}{FINAL}b"
    assert parsed(text, "gpt_oss") == (None, "b", [])
    assert parsed(text, "gpt_oss", tools=[tool("browser.search")])[2] == [("browser.search", "{}")]


def test_reasoning_resumes_after_a_call():
    call = "<|channel|>commentary to=functions.f<|message|>{}<|call|>"
    text = START.join([f"{ANALYSIS}a<|end|>", call, f"{ANALYSIS}b<|end|>", f"{FINAL}c<|return|>"])
    assert parsed(text, "gpt_oss") == ("ab", "c", [("f", "{}")])


@pytest.mark.parametrize(
    "text",
    [
        "Plain text.",
        " to=be or not",
        '<|channel|>final {"answer": 1}',
        "<|channel|>commentary to=functions.f<|message|>not JSON",
    ],
)
def test_what_is_no_message_is_content(text):
    assert parsed(text, "gpt_oss") == (None, text, [])


def test_without_a_reasoning_detector_reasoning_stays_as_written():
    stream = Stream(None, FORMATS["gpt_oss"].tool_calls)
    events = feed(stream, f"{ANALYSIS}a<|end|>{START}{FINAL}b")
    assert summary(Message.from_events(events)) == (None, f"{ANALYSIS}a<|end|>b", [])


def test_answer_tags_count_only_where_the_answer_begins_and_ends():
    inner = "Use <answer> and </answer> tags."
    text = f"<think>\n{inner}\n</think>\n<answer>\n{inner}\n</answer>"
    assert parsed(text, "hunyuan_a13b") == (inner, inner, [])


def test_a_tool_detector_alone_removes_answer_tags():
    stream = Stream(None, FORMATS["kimi_k3"].tool_calls)
    events = feed(stream, "b<|close|>response<|sep|><|close|>message<|sep|>")
    assert summary(Message.from_events(events)) == (None, "b", [])


@pytest.mark.parametrize("closer", ["<|close|>think<|sep|>", "<|close|>think", ""])
@pytest.mark.parametrize("ending", ["", "<|close|>", "<|close|>response<|close|>message"])
def test_kimi_k3_without_some_of_its_tokens(closer, ending):
    text = f"a{closer}<|open|>response<|sep|>b{ending}"
    assert parsed(text, "kimi_k3", thinking="open") == ("a", "b", [])


def test_reserved_tags_open_reasoning_anywhere():
    text = "a<|channel>thought\nb<channel|>c<channel|>d"
    assert parsed(text, "gemma4", thinking="off") == ("b", "acd", [])


def test_only_its_own_closer_ends_a_pair_of_tags():
    assert parsed("[THINK]a</think>b[/THINK]c", "mistral") == ("a</think>b", "c", [])


@pytest.mark.parametrize("answer", ['{"a": 1}', '[{"name": "f"}]'])
def test_json_that_a_grammar_forces_right_after_reasoning_is_the_answer(answer):
    text = f"<|channel|>analysis<|message|>a<|end|>b<|end|>{answer}"
    assert parsed(text, "gpt_oss") == ("a<|end|>b", answer, [])
