"""OpenAI's Responses and Anthropic's Messages, through their official clients.

Neither has a field for a script on every release, so the script goes in the prompt: a scripted
server passes the prompt's ids to `read_script`.
"""

import json
from contextlib import suppress
from dataclasses import replace

import httpx
import openai
import pytest
from packaging.version import Version

from engine_support import WITH_MESSAGES, WITH_RESPONSES, ask_messages, case_named, each_mode
from support import kimi_calls
from toolgraft_tools.compat.client import MODEL_NAME
from toolgraft_tools.matrix.score import MODES

pytestmark = pytest.mark.engine

TWO_CALLS = case_named("kimi_k2", "two-calls")
ARGUMENTS = [{"location": "Tokyo"}, {"pattern": "*/ " * 100}]
CALLS = kimi_calls(*zip(["get_weather", "glob"], map(json.dumps, ARGUMENTS), strict=True))
IDS = ["functions.get_weather:0", "functions.glob:1"]
TOOLS = [tool["function"] for tool in TWO_CALLS.tools]

THINKING_BLOCKS_FROM = {"vllm": "0.17", "sglang": "0.5.14"}


def prompt(server, text, mode):
    return server.client.prompt_with_script(replace(TWO_CALLS, text=text), mode)


def summary(item):
    if item.type == "function_call":
        return item.call_id, item.name, json.loads(item.arguments)
    return item.type, "".join(part.text for part in item.content)


def respond(server, text, mode, earlier=(), **options):
    request = {
        "model": MODEL_NAME,
        "input": [*earlier, {"role": "user", "content": prompt(server, text, mode)}],
        "tools": [{"type": "function", **tool} for tool in TOOLS],
        **options,
    }
    if MODES[mode] is None:
        return list(map(summary, server.client.openai.responses.create(**request).output))
    events = list(server.client.openai.responses.create(**request, stream=True))
    items = [event.item for event in events if event.type == "response.output_item.done"]
    assert list(map(summary, events[-1].response.output)) == list(map(summary, items))
    for item in items:
        deltas = (e.delta for e in events if e.type.endswith(".delta") and e.item_id == item.id)
        whole = item.arguments if item.type == "function_call" else summary(item)[1]
        assert "".join(deltas) == whole
    return list(map(summary, items))


@pytest.mark.engine(only=WITH_RESPONSES)
@each_mode
@pytest.mark.parametrize("content", ["", "Looking."])
def test_responses_with_calls(kimi, mode, content):
    text = f"Both.</think>{content}{CALLS}" if content else f"Both.{CALLS}"
    assert respond(kimi, text, mode) == [
        ("reasoning", "Both."),
        *([("message", content)] if content else []),
        *zip(IDS, ["get_weather", "glob"], ARGUMENTS, strict=True),
    ]


@pytest.mark.engine(only=WITH_RESPONSES)
@each_mode
def test_responses_flush_held_text_also_without_tools(kimi, mode):
    items = respond(kimi, "Hm.</think>It is <", mode, tools=[])
    assert items == [("reasoning", "Hm."), ("message", "It is <")]


@pytest.mark.engine(only=WITH_RESPONSES)
@each_mode
def test_responses_count_ids_on(kimi, mode):
    call = {"id": "fc_1", "call_id": "functions.glob:0", "name": "glob", "arguments": "{}"}
    earlier = [
        {"role": "user", "content": "Go."},
        {"type": "function_call", **call},
        {"type": "function_call_output", "call_id": "functions.glob:0", "output": "Nothing."},
    ]
    text = "Again.</think>" + kimi_calls(("glob", "{}")).replace("functions.", "")
    assert respond(kimi, text, mode, earlier)[-1] == ("functions.glob:1", "glob", {})


@pytest.mark.engine(only="vllm")
@each_mode
def test_responses_with_a_forced_call(strict_kimi, mode):
    def forbidden_tokens():
        return strict_kimi.log.read_text().count("the next one: 1")

    before, text = forbidden_tokens(), "One.</think>" + kimi_calls(("glob", '{"pattern": "*"}'))
    items = respond(strict_kimi, text, mode, tool_choice="required")
    assert items == [("reasoning", "One."), ("functions.glob:0", "glob", {"pattern": "*"})]
    if mode == "step-1":
        assert forbidden_tokens() == before
        with suppress(openai.APIError, AssertionError, httpx.HTTPError):
            respond(strict_kimi, "One.</think>Prose.", mode, tool_choice="required")
        assert forbidden_tokens() > before


@pytest.mark.engine(only=WITH_MESSAGES)
@each_mode
@pytest.mark.parametrize("content", ["", "Looking."])
def test_messages_with_calls(kimi, release, mode, content):
    text = f"Both.</think>{content}{CALLS}" if content else f"Both.{CALLS}"
    request = {
        "model": MODEL_NAME,
        "max_tokens": 1000,
        "messages": [{"role": "user", "content": prompt(kimi, text, mode)}],
        "tools": [{"name": tool["name"], "input_schema": tool["parameters"]} for tool in TOOLS],
    }
    message = ask_messages(kimi, request, mode)

    def joined(kind):
        return "".join(getattr(block, kind) for block in message.content if block.type == kind)

    calls = [(block.id, block.input) for block in message.content if block.type == "tool_use"]
    assert calls == list(zip(IDS, ARGUMENTS, strict=True))
    assert (joined("text"), message.stop_reason) == (content, "tool_use")
    assert (message.type, message.role) == ("message", "assistant")
    has_no_thinking_blocks = release.version < Version(THINKING_BLOCKS_FROM[release.engine.name])
    assert joined("thinking") == ("" if has_no_thinking_blocks else "Both.")
