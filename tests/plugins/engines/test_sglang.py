"""What only SGLang does: behaviour that goes by a parser's name, and its other ways to serve."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from packaging.version import Version

from engine_support import (
    VOCABULARY,
    ask,
    assert_right,
    case_named,
    cases_of,
    each_mode,
    scheduled,
    startup_lines,
    switch,
    variant,
)
from strict_support import FORMATS, written
from support import wait_for
from toolgraft import ToolgraftError
from toolgraft._registry import installed
from toolgraft.catalog import ParserNames
from toolgraft_tools.cache import cache_folder
from toolgraft_tools.compat.client import MODEL_NAME
from toolgraft_tools.compat.compare import grafted_setup, patch_names
from toolgraft_tools.compat.judge import differences
from toolgraft_tools.compat.server import serving
from toolgraft_tools.compat.standin import stand_in
from toolgraft_tools.matrix.parser_names import grafted_names
from toolgraft_tools.matrix.score import MODES

pytestmark = pytest.mark.engine(only="sglang")

LONE_CALL = case_named("kimi_k2", "no-closing-think")
TWO_CALLS = case_named("kimi_k2", "two-calls")
NAMED = {"type": "function", "function": {"name": "glob"}}
GRAMMARS = ("json_schema", "structural_tag", "ebnf")


OF_THE_OLDEST = ["kimi_k2", "hermes", "glm47", "deepseek_v32", "qwen3_xml", "mistral"]
OF_THE_NEWEST = ["kimi_k3", "deepseek_v4", "deepseek_v41", "beam", "k2_horizon", "gpt_oss"]


@pytest.mark.parametrize(
    "format",
    [
        *OF_THE_OLDEST,
        *(pytest.param(name, marks=pytest.mark.engine(only="sglang==1")) for name in OF_THE_NEWEST),
    ],
)
def test_the_model_gets_the_same_prompt_and_grammar_as_under_the_built_in_name(servers, format):
    """Except where SGLang would force a call as JSON, and we have the model's own syntax."""
    model = stand_in(format, "sglang")
    tool = model.family.builtin["sglang"].tool
    assert servers.stock.serve(model, ParserNames(tool=tool)) is None
    assert servers.grafted.serve(model, ParserNames(tool=f"graft_{format}")) is None
    for thinking in ("open", "off"):
        case = variant(LONE_CALL, "Yes.", thinking=thinking)
        for choice in ("none", "auto", "required", NAMED):
            ours, stock = (scheduled(server, case, tool_choice=choice) for server in servers)
            if stock["json_schema"] and format in FORMATS:
                assert ours["structural_tag"]
                stock |= {"json_schema": None, "structural_tag": ours["structural_tag"]}
            assert ours == stock, (thinking, choice)
        assert any(ours[grammar] for grammar in GRAMMARS)


@pytest.mark.parametrize("format", sorted(installed().tool_calls))
def test_a_forced_call_gets_a_grammar_whose_output_is_read(servers, release, format):
    server = switch(servers.grafted, release, format)
    case = next(case for case in cases_of(format) if case.tool_calls and not case.truncated)
    given = scheduled(server, case, tool_choice="required")
    # Neither of us has a grammar for it, and SGLang holds that JSON would derail the model.
    left_free = format == "muse" and release.version >= Version("0.5.20")
    assert any(given[grammar] for grammar in GRAMMARS) != left_free
    if given["json_schema"]:
        calls = [{"name": call.name, "parameters": call.arguments} for call in case.tool_calls]
        case = replace(case, text=json.dumps(calls), thinking="off")
    for mode in ("unstreamed", "step-all"):
        reply = ask(server, case, mode, tool_choice="required")
        assert [(call.name, json.loads(call.arguments)) for call in reply.tool_calls] == [
            (call.name, call.arguments) for call in case.tool_calls
        ]


@pytest.mark.parametrize("format", ["kimi_k2", "deepseek_v31", "seed_oss"])
@pytest.mark.parametrize("thinking", ["open", "off"])
def test_a_forced_call_waits_for_reasoning_only_if_there_is_any(servers, release, format, thinking):
    """SGLang has no parser for the last, and would wait for a closer that never comes."""
    server = switch(servers.grafted, release, format)
    given = scheduled(server, variant(LONE_CALL, "[]", thinking=thinking), tool_choice="required")
    assert any(given[grammar] for grammar in GRAMMARS)
    assert given["after_reasoning"] == (thinking == "open")


@each_mode
def test_a_forced_call_in_a_format_that_sglang_lacks(servers, release, mode):
    calls = written("seed_oss", *((call.name, call.arguments) for call in TWO_CALLS.tool_calls))
    expected = [replace(call, id=None) for call in TWO_CALLS.tool_calls]
    case = variant(TWO_CALLS, f"Go.</seed:think>{calls}", "Go.", None, expected)
    server = switch(servers.grafted, release, "seed_oss")
    assert_right(server, case, mode, tool_choice="required")
    first_only = replace(case, tool_calls=expected[:1])
    assert_right(server, first_only, mode, tool_choice="required", parallel_tool_calls=False)


@pytest.mark.engine(only=("sglang==0.5.20", "sglang==1"))
@pytest.mark.parametrize("format", ["gpt_oss", "deepseek_v4"])
@pytest.mark.parametrize("mode", ["unstreamed", "step-3"])
def test_responses_reach_our_detectors_where_sglang_would_parse_tokens(
    servers, release, format, mode
):
    server = switch(servers.grafted, release, format)
    case = next(case for case in cases_of(format) if case.reasoning and case.tool_calls)
    answer = server.client.openai.responses.create(
        model=MODEL_NAME,
        input=server.client.prompt_with_script(case, mode),
        tools=[{"type": "function", **tool["function"]} for tool in case.tools],
        stream=MODES[mode] is not None,
        extra_body={"chat_template_kwargs": server.client.model.template_arguments(case.thinking)},
    )
    reasoning, *rest = (list(answer)[-1].response if MODES[mode] else answer).output
    assert reasoning.content[0].text.strip() == case.reasoning.strip()
    assert [
        (item.name, json.loads(item.arguments)) for item in rest if item.type == "function_call"
    ] == [(call.name, call.arguments) for call in case.tool_calls]


@pytest.mark.engine(only="sglang==1")
def test_token_sources_are_refused_with_a_reason(servers, release):
    server = switch(servers.grafted, release, "kimi_k3")
    options = {"include_internal_content": True}
    reply = ask(server, cases_of("kimi_k3")[0], "step-1", stream_options=options)
    assert "toolgraft's parsers do not support include_internal_content" in reply.error


def test_the_parsing_endpoints_take_our_names(kimi):
    def post(path, **body):
        url = f"http://127.0.0.1:{kimi.port}{path}"
        return kimi.client.openai.post(url, body=body, cast_to=object)

    name = grafted_names("kimi_k2").tool
    split = post("/separate_reasoning", text=f"<think>{LONE_CALL.text}", reasoning_parser=name)
    assert split["reasoning_text"] == LONE_CALL.reasoning
    parsed = post(
        "/parse_function_call", text=split["text"], tools=LONE_CALL.tools, tool_call_parser=name
    )
    assert [call["name"] for call in parsed["calls"]] == ["get_weather"]


@pytest.mark.engine(only="sglang==0.5")
def test_grpc_is_refused(environment):
    setup = grafted_setup(environment.release, "kimi_k2", patch_names(environment.release))
    starting = serving(
        environment, VOCABULARY, replace(setup, label="grpc", arguments=["--grpc-mode"])
    )
    with pytest.raises(ToolgraftError, match="did not start"), starting:
        pass
    log = cache_folder() / "logs" / f"{environment.folder.name}-grpc.log"
    assert "toolgraft: over gRPC" in log.read_text()


@pytest.fixture(scope="module")
def two_workers(environment):
    """It has no grammar backend either."""
    setup = replace(
        grafted_setup(environment.release, "kimi_k2", patch_names(environment.release)),
        label="two-workers",
        arguments=["--tokenizer-worker-num", "2", "--grammar-backend", "none"],
    )
    with serving(environment, VOCABULARY, setup) as (server,):
        yield server


@pytest.mark.slow
def test_each_tokenizer_worker_has_the_graft(two_workers):
    cases = cases_of("kimi_k2")

    def on_a_new_connection(case):
        return ask(two_workers, case, "step-3", extra_headers={"Connection": "close"})

    def both_have_answered():
        with ThreadPoolExecutor(len(cases)) as pool:
            replies = pool.map(on_a_new_connection, cases)
            assert list(map(differences, cases, replies)) == [[]] * len(cases)
        return len(set(re.findall(r"Registering \w+ ipc_name=(\S+)", log.read_text()))) == 2

    log = two_workers.log
    wait_for(both_have_answered, seconds=120)
    assert startup_lines(two_workers)


@pytest.mark.slow
def test_without_a_grammar_backend_an_unforced_call_gets_no_grammar(two_workers):
    """The scheduler would abort a request that had one."""
    given = scheduled(two_workers, TWO_CALLS, parallel_tool_calls=False)
    assert [given[grammar] for grammar in GRAMMARS] == [None] * len(GRAMMARS)
