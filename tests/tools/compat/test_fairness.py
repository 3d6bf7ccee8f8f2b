"""What a stock server is asked, and how its answers are judged."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from toolgraft import ToolCall, UsageError, parse
from toolgraft._registry import installed
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.case_selection import select_cases
from toolgraft_tools.compat.cases import Case, ExpectedCall
from toolgraft_tools.compat.families import by_family, family_of, thinking_states
from toolgraft_tools.compat.judge import Reply, differences, judged
from toolgraft_tools.compat.replay import score
from toolgraft_tools.compat.scenario_cases import scenario_cases
from toolgraft_tools.compat.vocabulary import Vocabulary
from toolgraft_tools.matrix.score import POLICY, Tally

WELL_FORMED = Case(
    "one", "hermes", "", "open", [], 0, False, "Hm.", "Hi.", [ExpectedCall("f", {"a": 1}, None)]
)
DAMAGED = replace(WELL_FORMED, damaged=True)
CUT = replace(WELL_FORMED, truncated=True, tool_calls=[])


def reply(arguments='{"a": 1}', reasoning="Hm.", content="Hi.", finish=None):
    calls = [ToolCall("id", "f", arguments)] if arguments else []
    return Reply(reasoning, content, calls, finish or ("tool_calls" if calls else "stop"))


@pytest.mark.parametrize(
    ("case", "answer", "kinds"),
    [
        (WELL_FORMED, reply(), ()),
        (WELL_FORMED, reply(content="Hi\n."), (POLICY,)),
        (WELL_FORMED, reply(None, content="Hi.<tool_call>"), ("INTO_CONTENT",)),
        (WELL_FORMED, reply('{"a": "1"}'), ("ARGUMENTS",)),
        (DAMAGED, reply(None, content="Hi.<tool_call>"), (POLICY,)),
        (DAMAGED, reply('{"a": 1'), (POLICY,)),
        (DAMAGED, reply(content="Hi.</tool_call>"), (POLICY,)),
        (DAMAGED, reply("{}"), ("ARGUMENTS",)),
        (DAMAGED, reply(None), ("DROPPED",)),
        (DAMAGED, reply(content=None), ("TEXT",)),
        (DAMAGED, reply(None, reasoning="Hm.<tool_call>"), ("UNCLOSED",)),
        (CUT, reply('{"a"', finish="length"), (POLICY,)),
        (CUT, reply("{}"), ("INVENTED",)),
        (replace(WELL_FORMED, ambiguous=True), reply("{}"), (POLICY,)),
        (replace(WELL_FORMED, ambiguous=True), Reply(error="500"), ("ERROR",)),
    ],
)
def test_wrong_answers_and_differences_of_policy(case, answer, kinds):
    failure = judged(case, "step-1", answer)
    assert (failure.kinds, failure.damaged) == (kinds, case in (DAMAGED, CUT))


def test_with_no_reasoning_parser_the_reasoning_belongs_in_the_content():
    def fields(content, parses_reasoning):
        failure = judged(
            WELL_FORMED, "step-1", reply(reasoning=None, content=content), parses_reasoning
        )
        return [each.field for each in failure.differences]

    assert fields("Hm.</think>Hi.", False) == []
    assert fields("Hm.</think>Hi.", True) == fields("Hm.", False) == ["reasoning", "content"]


def test_every_family_has_twelve_cases_that_it_can_write():
    groups = by_family(select_cases([], None))
    assert {family_of(cases[0]) for cases in groups} == set(installed().models.values())
    for cases in groups:
        assert len(cases) >= 12
        assert {case.thinking for case in cases} <= set(thinking_states(family_of(cases[0])))


def test_toolgraft_parses_every_scenario():
    for case in scenario_cases():
        request = {"tools": case.tools, "thinking": case.thinking, "truncated": case.truncated}
        message = parse(case.text, format=case.format, **request)
        found = Reply(message.reasoning, message.content, message.tool_calls, case.finish_reason)
        assert differences(case, found) == [], case.id


def test_a_family_s_own_spelling_is_used():
    texts = {case.id: case.text for case in scenario_cases()}
    assert "<tool_sep>" in texts["hy3/one-call"]
    assert "<tool_sep>" not in texts["hy4/one-call"]
    assert "gpt-oss/parallel-calls" not in texts


def test_every_reasoning_family_is_asked_for_a_call_in_unclosed_reasoning():
    damaged = {case.family: case for case in scenario_cases() if case.damaged}
    assert damaged["Kimi K2 Thinking"].text.startswith("<think>Let me see.<|tool_calls_section")
    assert {"Kimi K2.5", "Qwen3", "DeepSeek-V3.2"} <= set(damaged)
    assert {"Kimi K2 Instruct", "gpt-oss"}.isdisjoint(damaged)


def test_tokens_get_the_ids_that_a_stock_parser_has_built_in():
    text, real = "<think>\nHm é", installed().engines["vllm"].server.real_tokens
    vocabulary = Vocabulary([text]).with_real_tokens(real)
    *tokens, end = vocabulary.output("hunyuan_a13b", text, ())
    assert (tokens[:3], end) == ([14023, 771, 397], vocabulary.end_token)
    assert b"".join(vocabulary._words[token] for token in tokens).decode() == text
    assert vocabulary.output("gpt_oss", "<|message|>Hm!", ()) == [200008, 39, 76, 0, 200002]
    assert vocabulary.size < 200012 < vocabulary.model_size


def test_a_case_of_an_unknown_family_is_refused(tmp_path):
    record = {"id": "a", "format": "kimi_k2", "family": "Qwen3", "text": "Hi.", "expected": {}}
    (tmp_path / "cases.jsonl").write_text(json.dumps(record))
    with pytest.raises(UsageError, match="'Qwen3'; choose from Kimi K2 Instruct"):
        select_cases([], tmp_path / "cases.jsonl")


def scored(cases, answer, grafted=False, is_as_surveyed=True):
    """Returns the score, and the flags that the server was given for each family."""
    release, flags = installed().release("vllm==0.35.0"), {}
    server = SimpleNamespace(
        environment=SimpleNamespace(release=release, server=release.engine.server),
        frontend=None,
        setup=SimpleNamespace(own_tokenizer=None, tokenizer_config={}),
        is_as_surveyed=is_as_surveyed,
        serve=lambda model, names: flags.update({model.family.name: names}),
        answers=lambda: True,
        client=SimpleNamespace(request=lambda *asked: asked, send=lambda asked: answer(*asked)),
    )
    return score(server, cases, grafted), flags


def test_each_family_runs_with_its_own_flags():
    cases = [case for case in scenario_cases() if case.id.endswith("/answer")]
    cases = [case for case in cases if case.format == "qwen3_xml"]
    stock, ours = (scored(cases, lambda *_: reply(), each)[1] for each in (False, True))
    assert stock["Qwen3-Coder"] == ParserNames(tool="qwen3_coder")
    assert stock["Step-3.5"] == ParserNames(tool="step3p5", reasoning="step3p5")
    assert ours["Qwen3-Coder"] == ParserNames(tool="graft_qwen3_xml")
    assert "Qwen4" not in stock


def test_a_patched_server_is_offered_a_parser_that_its_release_lacks():
    cases = [case for case in scenario_cases() if case.id == "qwen4/answer"]
    _, flags = scored(cases, lambda *_: reply(), is_as_surveyed=False)
    assert flags == {"Qwen4": ParserNames(tool="qwen4", reasoning="qwen4")}


def test_stock_is_not_judged_if_its_rules_cannot_be_fetched(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLGRAFT_CACHE", str(tmp_path))
    monkeypatch.setenv("TOOLGRAFT_OFFLINE", "1")
    cases = [case for case in scenario_cases() if case.id == "beam/answer"]
    result, _ = scored(cases, lambda *_: Reply(error="beam requires `response_template` metadata"))
    assert result.refused.startswith("Not judged: its parser needs the model's response_template.")
    assert "TOOLGRAFT_OFFLINE" in result.refused


@pytest.mark.parametrize(("grafted", "passed"), [(False, 1), (True, 0)])
def test_only_stock_gets_a_second_try_at_one_token_per_step(grafted, passed):
    merged = iter([reply(content=None)])

    def answer(case, mode):
        return next(merged, reply()) if mode == "step-1" else reply()

    assert scored([WELL_FORMED], answer, grafted)[0].passed == passed


def test_well_formed_and_damaged_outputs_are_counted_apart():
    answers = {"one": reply(), "wrong": reply("{}"), "text": reply(None, content="Hi.<tool_call>")}
    cases = [WELL_FORMED, replace(DAMAGED, id="wrong"), replace(DAMAGED, id="text")]
    tallies = scored(cases, lambda case, _: answers[case.id])[0].tallies
    assert tallies == {"well_formed": Tally(1, 1, 1, 0), "damaged": Tally(2, 0, 0, 1)}
    assert str(tallies["damaged"]) == "0 of 2 pass, 1 wrong, 1 different only in policy"


@pytest.mark.parametrize(
    ("release", "case_id", "expected"),
    [
        ("vllm==0.19.1", "granite-3/no-arguments", '[{"name": "list_ferries", "arguments": {}}]'),
        ("vllm==0.19.1", "mistral/one-call", None),
        ("vllm==0.35.0", "gpt-oss/no-arguments", "<|message|>{}"),
        ("sglang==1.0.1", "gpt-oss/no-arguments", "<|message|>{}<|call|>"),
        ("sglang==1.0.1", "gpt-oss/answer", "High water is at noon."),
    ],
)
def test_stock_gets_the_text_that_the_real_tokenizer_would_give(release, case_id, expected):
    (case,) = (each for each in scenario_cases() if each.id == case_id)
    release = installed().release(release)
    text = release.engine.server.as_decoded(case.format, case.text, release.version)
    assert text is None if expected is None else text.endswith(expected)
    assert "<|tool_call|>" not in (text or "")


def test_a_family_s_scenarios_are_in_its_own_syntax():
    texts = {case.id: case.text for case in scenario_cases()}
    assert '{"name": "read_tide"' in texts["longcat-flash/one-call"]
    assert "read_tide\n<longcat_arg_key>harbour<" in texts["longcat-2/one-call"]
