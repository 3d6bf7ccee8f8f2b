"""Each kind of chat request, under the graft_ names and with the release's patches."""

import json
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from engine_support import (
    ask,
    assert_right,
    case_named,
    each_mode,
    switch,
    switch_to_vendor,
    variant,
)
from strict_support import STRING, named, tool
from support import SECTION, kimi_call, kimi_calls, wait_for
from toolgraft import Message, render
from toolgraft._registry import installed
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.cases import ExpectedCall
from toolgraft_tools.compat.client import collect
from toolgraft_tools.compat.judge import differences
from toolgraft_tools.compat.standin import StandIn
from toolgraft_tools.matrix.parser_names import grafted_names
from toolgraft_tools.matrix.score import MODES

pytestmark = pytest.mark.engine
LONE_CALL = case_named("kimi_k2", "no-closing-think")
TWO_CALLS = case_named("kimi_k2", "two-calls")


@each_mode
def test_ids_count_on_through_a_conversation(kimi, mode):
    case = replace(LONE_CALL, text=f"Again.{SECTION}{kimi_call('glob:0')}")
    messages, ids = [{"role": "user", "content": "Is </think> a tag?"}], []
    for _ in range(3):
        (call,) = ask(kimi, case, mode, messages=messages).tool_calls
        ids.append(call.id)
        function = {"name": call.name, "arguments": call.arguments}
        calls = [{"id": call.id, "type": "function", "function": function}]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        messages.append({"role": "tool", "tool_call_id": call.id, "content": "Nothing."})
    assert ids == ["functions.glob:0", "functions.glob:1", "functions.glob:2"]


@each_mode
def test_a_closer_that_the_user_typed_does_not_end_reasoning(kimi, mode):
    assert_right(kimi, TWO_CALLS, mode, messages=[{"role": "user", "content": "Say </think>"}])


def test_a_long_argument_streams_as_it_comes(kimi):
    request = kimi.client.request(case_named("kimi_k2", "markers-in-a-long-argument"), "step-1")
    chunks = kimi.client.openai.chat.completions.create(**request)
    assert sum(bool(choice.delta.tool_calls) for chunk in chunks for choice in chunk.choices) > 20


@each_mode
def test_two_choices_do_not_mix(kimi, mode):
    request = kimi.client.request(TWO_CALLS, mode)
    answer = kimi.client.openai.chat.completions.create(**request, n=2)
    choices = defaultdict(list)
    for chunk in answer if request["stream"] else [answer]:
        for choice in chunk.choices:
            choices[choice.index].append({"choices": [choice.to_dict()]})
    assert [differences(TWO_CALLS, collect(parts)) for parts in choices.values()] == [[], []]


@each_mode
def test_a_stop_string_that_never_comes_delays_markers(kimi, mode):
    assert_right(kimi, TWO_CALLS, mode, stop=["a stop string longer than any of the markers"])


@each_mode
def test_text_held_before_a_stop_string_is_flushed(kimi, mode):
    case = variant(LONE_CALL, "Hm.</think>So 2 <HALT and on", "Hm.", "So 2 <")
    assert_right(kimi, case, mode, stop=["HALT"])


@each_mode
def test_a_cut_after_a_whole_call_gives_length(kimi, mode):
    text = TWO_CALLS.text[: TWO_CALLS.text.index('"*/"')]
    case = replace(TWO_CALLS, text=text, tool_calls=TWO_CALLS.tool_calls[:1], truncated=True)
    assert_right(kimi, case, mode)


@each_mode
def test_tool_choice_none_gives_no_call_and_loses_no_text(kimi, mode):
    reply = ask(kimi, LONE_CALL, mode, tool_choice="none")
    assert (reply.tool_calls, reply.finish_reason) == ([], "stop")
    assert reply.reasoning + reply.content == LONE_CALL.text


@each_mode
def test_tool_choice_required(strict_kimi, mode):
    assert_right(strict_kimi, TWO_CALLS, mode, tool_choice="required")


@each_mode
def test_a_named_tool_choice(strict_kimi, release, mode):
    text = "One.</think>" + kimi_calls(("glob", '{"pattern": "*/"}'))
    reply = ask(strict_kimi, replace(TWO_CALLS, text=text), mode, tool_choice=named("glob"))
    assert (reply.error, reply.reasoning, reply.content or None) == (None, "One.", None)
    assert [(call.id, call.name, json.loads(call.arguments)) for call in reply.tool_calls] == [
        ("functions.glob:0", "glob", {"pattern": "*/"})
    ]
    assert reply.finish_reason == {"vllm": "stop", "sglang": "tool_calls"}[release.engine.name]


@pytest.mark.engine(only=("vllm", "sglang==0.5.9"))
@each_mode
@pytest.mark.parametrize("is_named", [False, True])
def test_a_call_that_the_engine_forces_as_json(kimi, release, mode, is_named):
    """Kimi's ids cannot contain this name, so there is no grammar in its own syntax."""
    name, arguments = "glob it", '{"pattern": "*/"}'
    is_bare = is_named and release.engine.name == "vllm"
    answer = arguments if is_bare else f'[{{"name": "{name}", "parameters": {arguments}}}]'
    case = replace(TWO_CALLS, text=f"One.</think>{answer}", tools=[tool(name, {"pattern": STRING})])
    reply = ask(kimi, case, mode, tool_choice=named(name) if is_named else "required")
    assert (reply.error, reply.reasoning, reply.content or None) == (None, "One.", None)
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [(name, arguments)]


@each_mode
def test_parallel_tool_calls_false(kimi, mode):
    case = replace(TWO_CALLS, tool_calls=TWO_CALLS.tool_calls[:1])
    assert_right(kimi, case, mode, parallel_tool_calls=False)


@pytest.mark.parametrize("mode", ["unstreamed", "step-1"])
@pytest.mark.parametrize(
    ("question", "prefill", "reasoning", "content"),
    [
        ("Why </think>?", "<think>" + "Well, " * 50, "so.", "Yes."),
        ("Why <think>?", "It is", None, "so.</think>Yes."),
    ],
    ids=["in-reasoning", "in-the-answer"],
)
def test_a_continued_message(kimi, mode, question, prefill, reasoning, content):
    case = replace(LONE_CALL, text="so.</think>Yes.", thinking="auto")
    request = kimi.client.request(case, mode)
    request["messages"] = [
        {"role": "user", "content": question},
        {"role": "assistant", "content": prefill},
    ]
    request["extra_body"] |= {"continue_final_message": True, "add_generation_prompt": False}
    reply = kimi.client.send(request)
    assert (reply.error, reply.reasoning, reply.content) == (None, reasoning, content)


@pytest.mark.engine(only="sglang==1")
@each_mode
def test_force_nonempty_content(kimi, mode):
    request = kimi.client.request(replace(LONE_CALL, text="All of it."), mode)
    request["extra_body"]["chat_template_kwargs"]["force_nonempty_content"] = True
    assert kimi.client.send(request).content == "All of it."


def test_64_streams_at_once_do_not_cross(kimi):
    def own_case(number):
        arguments = {"location": f"{number} " * (number % 8 * 20)}
        text = f"Plan {number}.</think>Say {number}." + kimi_calls(
            ("get_weather", json.dumps(arguments))
        )
        call = ExpectedCall("get_weather", arguments, "functions.get_weather:0")
        return variant(LONE_CALL, text, f"Plan {number}.", f"Say {number}.", [call])

    cases = [own_case(number) for number in range(64)]
    with ThreadPoolExecutor(len(cases)) as pool:
        replies = pool.map(lambda case: ask(kimi, case, "step-3"), cases)
        assert list(map(differences, cases, replies)) == [[]] * len(cases)


def test_a_dropped_client_leaks_nothing(kimi):
    endless = replace(LONE_CALL, text=SECTION + kimi_call("glob:0", json.dumps({"a": "b" * 5000})))
    streams = [
        kimi.client.openai.chat.completions.create(**kimi.client.request(endless, "step-3"))
        for _ in range(8)
    ]
    chunks = [iter(stream) for stream in streams]
    for each in chunks:
        assert any(choice.delta.tool_calls for chunk in each for choice in chunk.choices)

    def live_streams():
        (call,) = ask(kimi, variant(LONE_CALL, "[do][/do]"), "unstreamed").tool_calls
        return int(call.name) - 1

    switch_to_vendor(kimi, "census", reasoning=False)
    assert live_streams() >= len(streams)
    for stream in streams:
        stream.close()
    wait_for(lambda: live_streams() == 0)


def test_a_format_that_the_engine_has_never_heard_of(servers):
    call = ExpectedCall("glob", {}, None)
    case = variant(LONE_CALL, '[plan]Go.[/plan][do]{"name": "glob"}[/do]', "Go.", None, [call])
    switch_to_vendor(servers.grafted, "vendor")
    for mode in MODES:
        assert_right(servers.grafted, case, mode)


def test_a_bug_in_a_detector_costs_no_text(servers):
    answer = 'Here: [do]{"name": "glob"}[/do] and on.'
    case = variant(LONE_CALL, f"[plan]Go.[/plan]{answer}", "Go.", answer)
    switch_to_vendor(servers.grafted, "buggy")
    for mode in MODES:
        assert_right(servers.grafted, case, mode)
    log = servers.grafted.log.read_text()
    assert "A toolgraft detector failed" in log
    assert "ZeroDivisionError" in log


def test_only_the_reasoning_flag(servers, release):
    switch(servers.grafted, release, "kimi_k2", ParserNames(reasoning="graft_kimi_k2"))
    reasoning, marker, rest = LONE_CALL.text.partition(SECTION)
    case = variant(LONE_CALL, LONE_CALL.text, reasoning, marker + rest, tools=[])
    for mode in MODES:
        assert_right(servers.grafted, case, mode)


def test_only_the_tool_flag(servers, release):
    switch(servers.grafted, release, "kimi_k2", ParserNames(tool="graft_kimi_k2"))
    cut = case_named("kimi_k2", "cut-inside-arguments")
    for mode in MODES:
        assert_right(
            servers.grafted, replace(LONE_CALL, reasoning=None, content=LONE_CALL.reasoning), mode
        )
        assert_right(
            servers.grafted, replace(cut, reasoning=None, content="Ask.</think>Checking."), mode
        )


def test_our_tool_parser_after_a_stock_reasoning_parser(servers, release):
    names = ParserNames(tool="graft_kimi_k2", reasoning="kimi_k2")
    switch(servers.grafted, release, "kimi_k2", names)
    for mode in ("unstreamed", "step-1"):
        assert_right(servers.grafted, case_named("kimi_k2", "id-without-prefix"), mode)


def test_our_reasoning_parser_before_a_stock_tool_parser(servers, release):
    names = ParserNames(tool="kimi_k2", reasoning="graft_kimi_k2")
    switch(servers.grafted, release, "kimi_k2", names)
    for mode in MODES:
        reply = ask(servers.grafted, LONE_CALL, mode)
        assert reply.reasoning == LONE_CALL.reasoning
        if mode in ("unstreamed", "step-1"):  # stock parsers lose calls in larger steps
            assert [(call.name, json.loads(call.arguments)) for call in reply.tool_calls] == [
                ("get_weather", {"location": "Tokyo"})
            ]


SWITCHED = [family for family in installed().models.values() if family.thinking_switch]


@pytest.mark.parametrize("family", SWITCHED, ids=lambda family: family.name)
def test_thinking_goes_on_and_off_by_the_family_s_switch(servers, family):
    server, format = servers.grafted, family.format
    assert server.serve(StandIn(format, family), grafted_names(format)) is None
    for thinking, message in ("open", Message("Hm.", "Yes.")), ("off", Message(None, "Yes.")):
        text = render(message, format, thinking=thinking)
        case = variant(LONE_CALL, text, message.reasoning, "Yes.", thinking=thinking, tools=[])
        for mode in ("unstreamed", "step-3"):
            assert_right(server, case, mode)
