"""The proxy in front of stock servers that have no parsers and no toolgraft."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from agent_task import JSON
from engine_support import VOCABULARY, ask, cases_of, on_rust, variant
from loop_support import SHOW_THE_PROMPT, decode_prompt, serve, trl_template
from support import cli, kimi_calls, tool
from toolgraft.catalog import ParserNames
from toolgraft_tools.chat_replies import accumulate
from toolgraft_tools.compat.client import MODEL_NAME, chat
from toolgraft_tools.compat.compare import patch_names, proxied_setup
from toolgraft_tools.compat.judge import differences
from toolgraft_tools.compat.replay import replay
from toolgraft_tools.compat.server import serving
from toolgraft_tools.compat.standin import stand_in

pytestmark = pytest.mark.engine

FRONTENDS = [
    "python",
    pytest.param("rust", marks=[pytest.mark.slow, pytest.mark.engine(only="vllm==0.35")]),
]
CASE = cases_of("kimi_k2")[0]
both_ways = pytest.mark.parametrize("mode", ["unstreamed", "step-1"])


@pytest.fixture(scope="module", params=FRONTENDS)
def server(request, environment):
    """It serves Kimi K2."""
    model = stand_in("kimi_k2", environment.release.engine.name)
    if request.param == "python":
        shared = request.getfixturevalue("behind_proxy")
        assert shared.serve(model, ParserNames()) is None
        yield shared
        return
    setup = on_rust(proxied_setup(environment.release, "kimi_k2"))
    with serving(environment, VOCABULARY, setup) as (own,):
        own.start_proxy(model)
        assert "(Rust frontend)" in own.log.read_text()
        yield own


def response_to(server, case, mode, **changes):
    request = server.client.request(case, mode)
    body = request | request.pop("extra_body") | changes
    reply, chunks = chat(server.client.openai, {k: v for k, v in body.items() if v is not None}, {})
    assert reply.error is None
    return reply, accumulate(chunks)


def test_kimi_s_cases(server, release):
    """Only a patch can stop the upstream's detokenizer from repeating text."""
    damaged = (
        {"characters-split-across-steps"} if "repeated-text" in patch_names(release) else set()
    )
    assert {failure.case for failure in replay(server, cases_of("kimi_k2"))} <= damaged


@both_ways
def test_the_default_limit_is_the_chat_route_s(server, mode):
    case = variant(CASE, "Hm.</think>" + "word " * 30, "Hm.", ("word " * 30).strip())
    reply, _ = response_to(server, case, mode, max_tokens=None)
    assert differences(case, reply) == []


@both_ways
def test_several_choices_and_usage(server, mode):
    text = "Hm.</think>" + kimi_calls(("f", '{"a": 1}'))
    case = replace(variant(CASE, text), tools=[tool("f", "a")])
    usage = {"stream_options": {"include_usage": True}} if mode != "unstreamed" else {}
    _, response = response_to(server, case, mode, n=2, **usage)
    assert sorted(response["choices"]) == ["0", "1"]
    for choice in response["choices"].values():
        (call,) = (choice.get("message") or choice["delta"])["tool_calls"].values()
        assert (call["id"], call["function"]["arguments"]) == ("functions.f:0", '{"a": 1}')
        assert choice["finish_reason"] == "tool_calls"
    assert response["usage"]["completion_tokens"] == 2 * (len(VOCABULARY.encode(text)) + 1)


@both_ways
def test_a_stop_string_cuts_a_call(server, mode):
    text = "Hm.</think>" + kimi_calls(("f", '{"a": 1, "b": 2}'))
    case = replace(variant(CASE, text), tools=[tool("f", "a", "b")])
    reply = ask(server, case, mode, stop=['"b"'])
    assert (reply.reasoning, reply.tool_calls, reply.finish_reason) == ("Hm.", [], "stop")


@both_ways
@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "f"}}])
def test_a_forced_call(server, mode, choice):
    """vLLM would abort a script that its grammar forbids."""
    text = "Hm.</think>" + kimi_calls(("f", '{"a": 1}'))
    case = replace(variant(CASE, text), tools=[tool("f", "a")])
    reply = ask(server, case, mode, tool_choice=choice)
    assert (reply.reasoning, [call.arguments for call in reply.tool_calls]) == ("Hm.", ['{"a": 1}'])


@pytest.mark.engine(only="vllm==0.35")
def test_a_forced_call_cannot_be_left_out(server):
    case = replace(variant(CASE, "Hm.</think>No."), tools=[tool("f", "a")])
    assert ask(server, case, "unstreamed").content == "No."
    assert ask(server, case, "unstreamed", tool_choice="required").error


def test_the_upstream_s_own_error(server):
    error = ask(server, CASE, "unstreamed", temperature=-1).error
    assert error.startswith("BadRequestError")
    assert "temperature" in error


@pytest.mark.slow
def test_concurrent_streams_cross_nothing(server):
    def one(number):
        text = f"Number {number}.</think>" + kimi_calls(("f", json.dumps({"a": number})))
        reply = ask(server, replace(variant(CASE, text), tools=[tool("f", "a")]), "step-1")
        return reply.reasoning, [json.loads(call.arguments) for call in reply.tool_calls]

    with ThreadPoolExecutor(200) as pool:
        assert list(pool.map(one, range(200))) == [(f"Number {n}.", [{"a": n}]) for n in range(200)]


CALL = {"id": "call_1", "type": "function", "function": {"name": "f", "arguments": '{"a": "é"}'}}
HISTORY = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [{"type": "text", "text": "One."}, {"type": "text", "text": "Two."}],
    },
    {"role": "assistant", "content": None, "reasoning_content": "Hm.", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": SHOW_THE_PROMPT},
]
REQUESTS = [
    {},
    {"tool_choice": "none"},
    {"chat_template_kwargs": {"enable_thinking": False}},
    {"reasoning_effort": "low"},
    {"messages": [*HISTORY, {"role": "assistant", "content": "So"}], "continue_final_message": True}
    | {"add_generation_prompt": False},
]


@pytest.mark.parametrize(
    "template",
    ["qwen3", *(pytest.param(x, marks=pytest.mark.slow) for x in ("glm4moe", "qwen3_coder"))],
)
def test_the_prompt_is_the_chat_route_s(servers, behind_proxy, release, template):
    def prompts(server):
        usual = {"model": MODEL_NAME, "messages": HISTORY, "tools": [tool("f", "a")]}
        usual |= {"stream": False, "max_tokens": 100_000}
        replies = [chat(server.client.openai, usual | each, {})[0] for each in REQUESTS]
        texts = (each.content or each.reasoning for each in replies if not each.error)
        return [decode_prompt(text, server) for text in texts]

    parsers = ParserNames(tool=JSON.stock_parsers[release.engine.name])
    expected = prompts(serve(servers.stock, "hermes", trl_template(template), parsers))
    assert len(expected) >= len(REQUESTS) - 1
    assert (
        prompts(serve(behind_proxy, "hermes", trl_template(template), HISTORY="keep")) == expected
    )


@pytest.mark.slow
@pytest.mark.engine(only="vllm==0.35")
def test_compat_scores_the_proxy(release):
    result = cli("compat", release, "--proxy", "--format", "gpt_oss", "--json")
    (run,) = json.loads(result.stdout)["results"]
    assert run["toolgraft"]["passed"] == run["toolgraft"]["total"] >= len(cases_of("gpt_oss"))
