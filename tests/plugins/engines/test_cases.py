"""Our cases pass through the server, non-streaming and in all three streaming modes.

`toolgraft compat` adds the shared scenarios and outside cases, which take several times as long.
"""

import shutil
from dataclasses import replace

import pytest

from engine_support import CASES, VOCABULARY, ask, cases_of, each_mode, startup_lines
from model_folders import O200K, from_wheel
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.compare import real_tokens_of, stock_setup
from toolgraft_tools.compat.replay import score
from toolgraft_tools.compat.scenario_cases import scenario_cases
from toolgraft_tools.compat.server import serving
from toolgraft_tools.matrix.score import NO_PARSER

pytestmark = pytest.mark.engine

REFUSED = {("vllm", "gpt_oss"): "Harmony"}


@pytest.mark.parametrize("format", sorted({case.format for case in CASES}))
def test_format(servers, release, format):
    result = score(servers.grafted, cases_of(format), grafted=True)
    if reason := REFUSED.get((release.engine.name, format)):
        assert result.refused.startswith("toolgraft: ")
        assert reason in result.refused
    else:
        assert (result.refused, result.failures) == (None, ())


def test_a_model_that_does_not_reason_is_scored_without_a_reasoning_parser(servers):
    cases = [case for case in scenario_cases() if case.family == "Qwen3-Coder"]
    stock, ours = score(servers.stock, cases, False), score(servers.grafted, cases, True)
    assert stock.parsers == ParserNames(tool="qwen3_coder")
    assert stock.passed_ordinary >= 0.6 * len(cases)
    assert (ours.reasoning_parser, ours.passed) == (None, len(cases))


@pytest.mark.engine(only="vllm==0.13")
def test_a_stock_parser_that_rejects_the_stand_in_gets_its_own_kind_of_tokenizer(servers):
    answer = next(x for x in scenario_cases() if x.id == "mistral-reasoning/answer")
    quote = replace(answer, id="quote", text="[THINK]a[/THINK]Use [ARGS].", content="Use [ARGS].")
    result = score(servers.stock, [answer, quote], False)
    assert result.parsers == ParserNames(tool="mistral", reasoning="mistral")
    # Its detokenizer drops `[THINK]`, so only a stream, which is parsed by ids, has reasoning.
    assert (result.modes["step-1"], result.modes["unstreamed"]) == (1, 0)
    assert result.left_out == ("quote",)


@pytest.mark.engine(only="vllm==0.35")
def test_a_stock_parser_gets_the_rules_that_it_reads_from_the_checkpoint(servers):
    cases = [x for x in scenario_cases() if x.format == "beam" and x.is_well_formed]
    result = score(servers.stock, cases, False)
    assert (result.refused, result.parsers) == (None, ParserNames(tool="beam", reasoning="beam"))
    assert result.passed == len(cases) > 0


@pytest.fixture
def harmony_variables(tmp_path, monkeypatch):
    shutil.copyfile(from_wheel(O200K), tmp_path / "o200k_base.tiktoken")
    monkeypatch.setattr("toolgraft_vllm.scripted._HARMONY_FOLDER", tmp_path)
    return {"TIKTOKEN_ENCODINGS_BASE": str(tmp_path)}


@pytest.mark.engine(only=("vllm", "sglang==1"), slow_on="vllm==0.13")
def test_stock_parsers_that_read_token_ids(environment, release, harmony_variables):
    names = {
        "vllm": ("gpt-oss/one-call", "hunyuan-a13b/answer"),
        "sglang": ("deepseek-v4/one-call-thinking-on",),
    }
    cases = [x for x in scenario_cases() if x.id in names[release.engine.name]]
    setup = replace(
        stock_setup(release, "hermes"),
        label="real-tokens",
        variables=harmony_variables,
        real_tokens=real_tokens_of(environment, {case.format for case in cases}),
    )
    with serving(environment, VOCABULARY, setup) as (server,):
        for case in cases:
            result = score(server, [case], False)
            wrong = [y.actual for x in result.failures if x.is_ordinary for y in x.differences]
            # vLLM stops calling the reasoning parser before that one can remove its last tag.
            leak = [f"{case.content}\n</answer>"] if case.format == "hunyuan_a13b" else []
            assert (result.refused, result.total, wrong) == (None, 1, leak)


@pytest.mark.slow
@pytest.mark.engine(only="vllm==0.35")
def test_the_rust_frontend_switches_parsers(environment, release):
    frontend = release.engine.facts.frontend
    setup = replace(stock_setup(release, "hermes"), label="rust", frontend=frontend)
    with serving(environment, VOCABULARY, setup) as (server,):
        scores = {
            family: score(server, [x for x in scenario_cases() if x.family == family], False)
            for family in ("Qwen3", "Ripple", "Kimi K2.5")
        }
    assert scores["Ripple"].refused.startswith(NO_PARSER)
    assert (scores["Qwen3"].tool_parser, scores["Kimi K2.5"].tool_parser) == ("hermes", "kimi_k2")
    assert min(scores[each].passed_ordinary for each in ("Qwen3", "Kimi K2.5")) >= 10


@pytest.mark.slow
@pytest.mark.engine(only="vllm==0.35")
def test_the_rust_frontend_parses_some_models_by_their_type(
    environment, release, harmony_variables
):
    cases = [x for x in scenario_cases() if x.id in ("gpt-oss/one-call", "kimi-k3/one-call")]
    setup = replace(
        stock_setup(release, "hermes"),
        label="rust-native",
        variables=harmony_variables,
        real_tokens=real_tokens_of(environment, {"gpt_oss"}),
        frontend=release.engine.facts.frontend,
    )
    with serving(environment, VOCABULARY, setup) as (server,):
        scores = {case.format: score(server, [case], False) for case in cases}
    assert {format: (x.tool_parser, x.passed) for format, x in scores.items()} == {
        "gpt_oss": (None, 1),
        "kimi_k3": ("kimi_k3", 1),
    }


@each_mode
def test_content_is_null_beside_a_lone_call(kimi, mode):
    for case in cases_of("kimi_k2"):
        if case.tool_calls and case.content is None:
            assert ask(kimi, case, mode).content is None, case.id


def test_start_up_logs_one_line(servers, release):
    parsers = "kimi_k2 as the tool parser and kimi_k2 as the reasoning parser"
    (line,) = (line for line in startup_lines(servers.grafted) if parsers in line)
    assert f"{parsers} into {release.engine.name} {release.version}" in line
    assert "lacks" not in line
    assert "untested" not in line
