import pytest

import toolgraft
from support import hermes_call, kimi_calls, summary
from toolgraft import Message, ToolCall


@pytest.mark.parametrize(
    ("model", "text", "expected"),
    [
        ("moonshotai/Kimi-K2.6", "a</think>b", ("a", "b")),
        ("/models/kimi-k2.5-AWQ/", "a</think>b", ("a", "b")),
        ("hub/models--moonshotai--Kimi-K2.5/snapshots/0a1", "a</think>b", ("a", "b")),
        ("moonshotai/Kimi-K2-Thinking", "<think>a</think>b", ("a", "b")),
        ("moonshotai/Kimi-K2-Instruct-0905", "b", (None, "b")),
        ("moonshotai/Kimi-VL-A3B-Thinking", "◁think▷a◁/think▷b", ("a", "b")),
        ("/kimi-k2.5/Qwen3-8B", "b", (None, "b")),
        ("Qwen/Qwen3-4B-Thinking-2507", "a\n</think>\n\nb", ("a", "b")),
        ("Qwen/Qwen2.5-7B-Instruct", "<think>b", (None, "<think>b")),
    ],
)
def test_a_model_gives_the_format_and_the_default_thinking(model, text, expected):
    assert summary(toolgraft.parse(text, model=model))[:2] == expected


@pytest.mark.parametrize(
    ("options", "reasoning"),
    [
        ({"prompt": "assistant<think>\n"}, "a"),
        ({"prompt": "assistant<think></think>"}, None),
        ({"prompt": "user: what is <think>? assistant"}, None),
        ({"prompt": "user: what is </think>? assistant<think>"}, "a"),
        ({"prompt": ""}, "a"),
        ({"prompt": "<think>", "thinking": "off"}, None),
    ],
)
def test_the_end_of_the_prompt_outweighs_the_model_s_default(options, reasoning):
    assert toolgraft.parse("a", model="moonshotai/Kimi-K2.6", **options).reasoning == reasoning


def test_a_format_outweighs_the_model_s():
    assert toolgraft.parse(hermes_call("f"), "hermes", model="my/fine-tune").tool_calls


def test_the_openai_message():
    message = toolgraft.parse("a" + kimi_calls(("f", "{}")), format="kimi_k2", thinking="open")
    function = {"name": "f", "arguments": "{}"}
    assert message.to_openai() == {
        "role": "assistant",
        "content": None,
        "reasoning_content": "a",
        "tool_calls": [{"id": "functions.f:0", "type": "function", "function": function}],
    }


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "Give a format or a model"),
        ({"format": "kimi2"}, "Unknown format 'kimi2'; did you mean kimi"),
        ({"model": "my/fine-tune"}, "No format is known"),
        ({"format": "kimi", "thinking": True}, "Unknown thinking state"),
        ({"format": "kimi", "hold": -1}, "hold must be"),
        ({"format": "kimi", "prior_calls": "1"}, "prior_calls must be"),
        ({"format": "kimi", "tools": {"type": "function"}}, "tools must be a list"),
    ],
)
def test_bad_arguments(options, complaint):
    with pytest.raises(toolgraft.UsageError, match=complaint):
        toolgraft.stream(**options)


def test_a_finished_stream_takes_no_more_text():
    stream = toolgraft.stream("hermes")
    assert stream.feed("<") == []
    assert stream.finish() == [toolgraft.Content("<")]
    assert stream.finish() == []
    with pytest.raises(toolgraft.UsageError, match="finished"):
        stream.feed("a")


@pytest.mark.parametrize(
    ("message", "format", "complaint"),
    [
        (Message(reasoning="a"), "pythonic", "cannot write reasoning"),
        (Message(tool_calls=[ToolCall("", "f", "{}")]), "kimi", "has no tool calls"),
        (Message(tool_calls=[ToolCall("", "f", "[1]")]), "glm47", "a JSON object"),
        (Message(tool_calls=[ToolCall("", "f", '{"a": 1} 2')]), "glm47", "a JSON object"),
    ],
)
def test_what_cannot_be_rendered(message, format, complaint):
    with pytest.raises(toolgraft.UsageError, match=complaint):
        toolgraft.render(message, format)
