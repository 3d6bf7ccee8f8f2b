"""Kimi K2 under the graft_ names, with the release's patches."""

import re
from collections import defaultdict
from dataclasses import replace

import pytest

from engine_support import ask, case_named, cases_of, patch_names, startup_lines
from support import SECTION, kimi_call
from toolgraft.compat.client import MODES, collect
from toolgraft.compat.judge import differences
from toolgraft.compat.run import grafted_setup, stand_in
from toolgraft.compat.server import serving

pytestmark = pytest.mark.engine
CASES = cases_of("kimi_k2")
LONE_CALL = case_named("kimi_k2", "no-closing-think")
GRAMMAR_BROKEN = "Failed to advance FSM|grammar rejected"
each_mode = pytest.mark.parametrize("mode", MODES)


@pytest.fixture(scope="module")
def server(environment):
    setup = grafted_setup("kimi_k2", patch_names(environment.release))
    with serving(environment, stand_in("kimi_k2", CASES), setup) as (server,):
        yield server


@each_mode
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_case(server, case, mode):
    reply = ask(server, case, mode)
    assert differences(case, reply) == []
    if case.tool_calls:
        assert reply.content == case.content  # exact, so null beside a lone call


def test_start_up_logs_one_line(server, release):
    (line,) = startup_lines(server)
    parsers = "kimi_k2 as the tool parser and kimi_k2 as the reasoning parser"
    assert f"{parsers} into {release.engine.name} {release.version}" in line
    assert "lacks" not in line


@each_mode
def test_ids_count_on_through_a_conversation(server, mode):
    case = replace(LONE_CALL, text=f"Again.{SECTION}{kimi_call('glob:0')}")
    messages, ids = [{"role": "user", "content": "Is </think> a tag?"}], []
    for _ in range(3):
        (call,) = ask(server, case, mode, messages=messages).tool_calls
        ids.append(call.id)
        function = {"name": call.name, "arguments": call.arguments}
        calls = [{"id": call.id, "type": "function", "function": function}]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        messages.append({"role": "tool", "tool_call_id": call.id, "content": "Nothing."})
    assert ids == ["functions.glob:0", "functions.glob:1", "functions.glob:2"]


def test_a_long_argument_streams_as_it_comes(server):
    request = server.client.request(case_named("kimi_k2", "markers-in-a-long-argument"), "step-1")
    chunks = server.client.openai.chat.completions.create(**request)
    assert sum(bool(choice.delta.tool_calls) for chunk in chunks for choice in chunk.choices) > 20


# The scripted SGLang scheduler cannot serve the extra request that SGLang makes for n > 1.
@pytest.mark.engine(only="vllm")
@each_mode
def test_two_choices_do_not_mix(server, mode):
    request = server.client.request(LONE_CALL, mode)
    answer = server.client.openai.chat.completions.create(**request, n=2)
    choices = defaultdict(list)
    for chunk in answer if request["stream"] else [answer]:
        for choice in chunk.choices:
            choices[choice.index].append(choice)
    assert [differences(LONE_CALL, collect(parts)) for parts in choices.values()] == [[], []]


@each_mode
def test_tool_choice_none_gives_no_call_and_loses_no_text(server, mode):
    reply = ask(server, LONE_CALL, mode, tool_choice="none")
    assert (reply.tool_calls, reply.finish_reason) == ([], "stop")
    assert reply.reasoning + reply.content == LONE_CALL.text


@pytest.mark.parametrize("mode", ["unstreamed", "step-1"])
@pytest.mark.parametrize(
    ("question", "prefill", "reasoning", "content"),
    [
        ("Why </think>?", "<think>" + "Well, " * 50, "so.", "Yes."),
        ("Why <think>?", "It is", None, "so.</think>Yes."),
    ],
    ids=["in-reasoning", "in-the-answer"],
)
def test_a_continued_message(server, mode, question, prefill, reasoning, content):
    case = replace(LONE_CALL, text="so.</think>Yes.", thinking="auto")
    request = server.client.request(case, mode)
    request["messages"] = [
        {"role": "user", "content": question},
        {"role": "assistant", "content": prefill},
    ]
    request["extra_body"] |= {"continue_final_message": True, "add_generation_prompt": False}
    reply = server.client.send(request)
    assert (reply.error, reply.reasoning, reply.content) == (None, reasoning, content)


@pytest.mark.engine(only="sglang==1")
@each_mode
def test_force_nonempty_content(server, mode):
    request = server.client.request(replace(LONE_CALL, text="All of it."), mode)
    request["extra_body"]["chat_template_kwargs"]["force_nonempty_content"] = True
    assert server.client.send(request).content == "All of it."


@pytest.mark.engine(only="vllm==0.13")
def test_each_delta_has_one_part_where_the_messages_endpoint_keeps_only_one(server):
    request = server.client.request(LONE_CALL, "step-all")
    chunks = server.client.openai.chat.completions.create(**request)
    *_, thought, named, arguments, last = (chunk.choices[0].delta for chunk in chunks)
    assert (thought.reasoning, thought.tool_calls) == (LONE_CALL.reasoning, None)
    assert named.tool_calls[0].function.arguments == ""
    assert arguments.tool_calls[0].function.arguments == '{"location": "Tokyo"}'
    assert (last.content, last.tool_calls) == (None, None)


@pytest.mark.engine(only="vllm")
def test_response_format_is_enforced_once_reasoning_ends(server):
    def answer(text):
        case = replace(LONE_CALL, text=f"No JSON here.</think>{text}", tools=[])
        return ask(server, case, "step-1", response_format={"type": "json_object"})

    valid = answer('{"a": 1}')
    assert (valid.reasoning, valid.content) == ("No JSON here.", '{"a": 1}')
    assert not re.search(GRAMMAR_BROKEN, server.log.read_text())
    answer("Prose.")
    complaints = len(re.findall(GRAMMAR_BROKEN, server.log.read_text()))
    assert complaints

    request = server.client.request(replace(LONE_CALL, text="Prose.", tools=[]), "step-1")
    request["messages"].append({"role": "assistant", "content": "<think>Done.</think>Here: "})
    request["extra_body"] |= {"continue_final_message": True, "add_generation_prompt": False}
    request["extra_body"]["chat_template_kwargs"] = {}
    server.client.send(request | {"response_format": {"type": "json_object"}})
    assert len(re.findall(GRAMMAR_BROKEN, server.log.read_text())) > complaints
