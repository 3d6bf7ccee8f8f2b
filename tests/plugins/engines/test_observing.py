"""Metrics, shadow mode and capture, on real servers."""

import stat
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from engine_support import (
    VOCABULARY,
    WITH_MESSAGES,
    WITH_RESPONSES,
    ask,
    ask_messages,
    assert_right,
    case_named,
    variant,
)
from loop_support import counters, serve
from support import kimi_calls, wait_for
from toolgraft import ToolgraftError
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.cases import load_cases
from toolgraft_tools.compat.client import MODEL_NAME
from toolgraft_tools.compat.compare import grafted_setup, patch_names, stock_setup
from toolgraft_tools.compat.server import serving
from toolgraft_tools.matrix.parser_names import grafted_names

pytestmark = pytest.mark.engine

TWO_CALLS = case_named("kimi_k2", "two-calls")
REPAIRED = variant(TWO_CALLS, "Hm.</think>" + kimi_calls(("glob", "{'pattern': '*'}")))
INVALID = variant(TWO_CALLS, "Hm.</think>" + kimi_calls(("glob", '{"pattern": "a"b"}')))
CUT = case_named("kimi_k2", "cut-inside-arguments")
PLAIN = variant(TWO_CALLS, "Hm.</think>No.", "Hm.", "No.", tools=[])
RESPONSES = "responses", "kimi_k2"
both_ways = pytest.mark.parametrize("mode", ["unstreamed", "step-1"])


def stock_names(release):
    reasoning = "deepseek_r1" if release.engine.name == "vllm" else "deepseek-r1"
    return ParserNames(tool="kimi_k2", reasoning=reasoning)


def calls(outcome):
    return "tool_calls", "kimi_k2", outcome


@contextmanager
def growth(server, responses):
    """How much each counter has grown, once this many responses have been counted."""
    before, grown = counters(server), {}
    yield grown
    wait_for(lambda: counters(server)[RESPONSES] >= before[RESPONSES] + responses)
    grown.update({key: n - before[key] for key, n in counters(server).items() if n != before[key]})


def send(server, endpoint, case, mode):
    message = {"role": "user", "content": server.client.prompt_with_script(case, mode)}
    tools = [tool["function"] for tool in case.tools]
    if endpoint == "messages":
        tools = [{"name": each["name"], "input_schema": each["parameters"]} for each in tools]
        request = {"model": MODEL_NAME, "messages": [message], "tools": tools, "max_tokens": 2000}
        return ask_messages(server, request, mode)
    tools, stream = [{"type": "function", **each} for each in tools], mode != "unstreamed"
    create = server.client.openai.responses.create
    return list(create(model=MODEL_NAME, input=[message], tools=tools, stream=stream))


@both_ways
@pytest.mark.parametrize("roles", [("tool", "reasoning"), ("tool",)])
def test_each_response_and_call_is_counted_once(servers, mode, roles):
    names = grafted_names("kimi_k2")
    names = names if "reasoning" in roles else replace(names, reasoning=None)
    server = serve(servers.grafted, "kimi_k2", parsers=names)
    cases = [TWO_CALLS, REPAIRED, INVALID, CUT, *[PLAIN] * ("reasoning" in roles)]
    with growth(server, len(cases)) as grown:
        for case in cases:
            assert ask(server, case, mode).error is None
    outcomes = {calls("valid"): 2, calls("repaired"): 1, calls("invalid"): 1, calls("cut"): 1}
    assert grown == {RESPONSES: len(cases), **outcomes}


@both_ways
@pytest.mark.parametrize(
    "endpoint",
    [
        pytest.param("responses", marks=pytest.mark.engine(only=WITH_RESPONSES)),
        pytest.param("messages", marks=pytest.mark.engine(only=WITH_MESSAGES)),
    ],
)
def test_the_other_endpoints_are_counted_once(servers, endpoint, mode):
    server = serve(servers.grafted, "kimi_k2")
    with growth(server, 1) as grown:
        send(server, endpoint, TWO_CALLS, mode)
    assert grown == {RESPONSES: 1, calls("valid"): 2}


@both_ways
def test_captured_outputs_replay(servers, tmp_path, mode):
    server, file = serve(servers.grafted, "kimi_k2", CAPTURE=tmp_path), tmp_path / "kimi_k2.jsonl"
    long = INVALID.text.replace('"a"b', f'"{"a" * 300}"b')
    cut = replace(INVALID, text=REPAIRED.text + long.partition(">")[2][:380], truncated=True)
    for case in (TWO_CALLS, REPAIRED, replace(INVALID, text=long), cut):
        ask(server, case, mode)
    wait_for(lambda: file.exists() and file.read_text().count("\n") == 3)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    cases = load_cases(file)
    assert [case.id.partition("-")[0] for case in cases] == ["repaired", "invalid", "repaired"]
    assert cases[0].tool_calls[0].arguments == {"pattern": "*"}
    for case in cases:
        assert_right(serve(server, "kimi_k2", INVALID_CALLS="text"), case, mode)


def test_a_folder_that_cannot_be_written_fails_no_request(servers):
    server = serve(servers.grafted, "kimi_k2", CAPTURE="/proc/toolgraft")
    assert ask(server, REPAIRED, "step-1").tool_calls[0].arguments == '{"pattern": "*"}'
    wait_for(lambda: "cannot save outputs in /proc/toolgraft" in server.log.read_text())


def without_random_ids(reply):
    return replace(reply, tool_calls=[(each.name, each.arguments) for each in reply.tool_calls])


@both_ways
def test_shadow_mode_answers_as_stock_and_counts_differences(servers, release, tmp_path, mode):
    names = stock_names(release)
    plain = serve(servers.grafted, "kimi_k2", parsers=names)
    # A misspelled opener is text to every stock parser.
    differing = replace(TWO_CALLS, text=TWO_CALLS.text.replace("call_begin", "call_begn"))
    expected = [without_random_ids(ask(plain, case, mode)) for case in (PLAIN, differing)]
    server = serve(plain, "kimi_k2", parsers=names, SHADOW="kimi_k2", CAPTURE=tmp_path)
    with growth(server, 1) as grown:
        assert without_random_ids(ask(server, PLAIN, mode)) == expected[0]
    # This server's markers are special tokens, which some stock parsers never get to see.
    wrong = [
        key for key in ("reasoning", "content") if getattr(expected[0], key) != getattr(PLAIN, key)
    ]
    assert grown == {RESPONSES: 1, **{("shadow_differences", key): 1 for key in wrong}}
    with growth(server, 1) as grown:
        assert without_random_ids(ask(server, differing, mode)) == expected[1]
    assert (grown["shadow_differences", "tool_calls"], grown[calls("repaired")]) == (1, 2)
    *earlier, case = load_cases(tmp_path / "kimi_k2.jsonl")
    assert len(earlier) == bool(wrong)
    assert (case.text, len(case.tool_calls)) == (differing.text, 2)


@both_ways
@pytest.mark.engine(only=WITH_MESSAGES)
def test_shadow_mode_sees_messages(servers, release, mode):
    names = stock_names(release)
    server = serve(servers.grafted, "kimi_k2", parsers=names, SHADOW="kimi_k2")
    one_call = variant(TWO_CALLS, "Hm.</think>" + kimi_calls(("glob", '{"pattern": "*"}')))
    with growth(server, 1) as grown:
        blocks = send(server, "messages", one_call, mode).content
    assert grown[calls("valid")] == 1
    stock_found_it = "tool_use" in [block.type for block in blocks]
    assert (("shadow_differences", "tool_calls") not in grown) == stock_found_it


@pytest.mark.slow
def test_a_server_that_starts_in_shadow_mode(environment, release):
    loader = [name for name in patch_names(release) if name == "plugin-loader"]
    setup = replace(stock_setup(release, "kimi_k2"), patches=loader)
    setup = replace(
        setup,
        parsers=stock_names(release),
        with_toolgraft=True,
        variables={"TOOLGRAFT_SHADOW": "kimi_k2"},
    )
    with serving(environment, VOCABULARY, setup) as (server,), growth(server, 2) as grown:
        for mode in ("unstreamed", "step-1"):
            assert ask(server, TWO_CALLS, mode).error is None
    assert grown[calls("valid")] == 4


@pytest.mark.slow
def test_several_api_workers_share_the_counters(environment, release):
    flag = "--api-server-count" if release.engine.name == "vllm" else "--tokenizer-worker-num"
    setup = replace(grafted_setup(release, "kimi_k2", patch_names(release)), arguments=[flag, "2"])
    with serving(environment, VOCABULARY, setup) as (server,), growth(server, 20) as grown:
        for _ in range(20):
            ask(server, TWO_CALLS, "unstreamed", extra_headers={"Connection": "close"})
        assert {counters(server)[RESPONSES] for _ in range(10)} == {20}
    assert grown[calls("valid")] == 40


@pytest.mark.engine(slow_on=("vllm==0.13", "sglang==0"))
def test_a_bad_setting_refuses_the_start(environment, release):
    setup = replace(grafted_setup(release, "kimi_k2", patch_names(release)), label="bad-setting")
    setup = replace(setup, variables={"TOOLGRAFT_HISTORY": "repair"})
    with pytest.raises(ToolgraftError) as refusal, serving(environment, VOCABULARY, setup):
        pass
    log = str(refusal.value).rpartition(" ")[2].rstrip(".")
    assert "TOOLGRAFT_HISTORY is 'repair'; set it to fix or keep." in Path(log).read_text()
