from dataclasses import replace

import pytest
from packaging.version import Version

from matrix_support import EXTERNAL, GRAFTED, LEAK, MODES, STOCK, difference, record, toy_engine
from toolgraft._registry import installed
from toolgraft.catalog import ParserNames, Release
from toolgraft_tools.identify import identify
from toolgraft_tools.matrix.failure_kinds import TOPICS, Kind, group_by_kind
from toolgraft_tools.matrix.release_groups import group_releases, spans
from toolgraft_tools.matrix.score import Difference, Failure
from toolgraft_tools.matrix.verdicts import on_frontend, verdict, verdicts


@pytest.fixture
def toy(monkeypatch, tmp_path):
    return toy_engine(monkeypatch, tmp_path)


def judge(engine, version, model="acme/Toy-7B", **changes):
    identity = replace(identify(model, online=False), **changes)
    return verdict(identity, Release(engine, Version(version)))


def test_stock_names_are_those_that_the_release_declares(toy):
    assert judge(toy, "1.0").stock is None
    assert judge(toy, "1.1").stock.parsers == ParserNames(tool="toy_old")
    assert judge(toy, "2.0").stock.parsers == STOCK


def test_a_model_of_no_family_takes_the_names_of_its_format(toy):
    assert judge(toy, "2.1", family=None).stock.score.passed == 3


def test_a_model_that_does_not_reason_gets_no_reasoning_parser(toy):
    found = judge(toy, "2.1", reasons=False)
    assert found.stock.parsers == ParserNames(tool="toy_calls")
    assert found.toolgraft.parsers == ParserNames(tool="graft_kimi_k2")


def test_a_score_does_not_apply_to_a_neighbour_or_to_other_parsers(toy):
    assert judge(toy, "2.0").stock.state == judge(toy, "2.0").toolgraft.state == "not measured"
    other = judge(toy, "3.1", "beta/Other-1B")
    assert (other.stock.state, other.toolgraft.state) == ("not measured", "measured")


def test_each_family_has_the_score_of_its_own_flags(toy):
    record(toy, "3.1", "stock", 7, names=replace(STOCK, tool="other"), family="Other")
    found = [judge(toy, "3.1", model).stock for model in ("acme/Toy-7B", "beta/Other-1B")]
    assert [(each.family, each.score.passed) for each in found] == [("Toy", 18), ("Other", 7)]


def test_an_older_score_for_a_whole_format_applies_only_to_its_flags(toy):
    record(toy, "2.0", "stock", 18, family="")
    assert judge(toy, "2.0").stock.score.passed == 18
    other = judge(toy, "2.0", "beta/Other-1B").stock
    assert other.score is None
    assert "(tool parser toy_calls, reasoning parser toy_think) passed 18 of 20" in other.note


def test_no_tick_for_graft_flags_that_were_not_measured(toy):
    record(toy, "3.1", "toolgraft", 20, family="")
    assert judge(toy, "3.1", reasons=False).toolgraft.state == "not measured"


def test_flags_of_another_family_are_marked(toy):
    assert not judge(toy, "2.1").stock.is_borrowed
    assert judge(toy, "2.1", family=None).stock.is_borrowed


def test_borrowed_flags_that_pass_nothing_are_no_parser(toy):
    record(toy, "3.1", "stock", 0)
    assert judge(toy, "3.1").stock.score.passed == 0
    assert judge(toy, "3.1", family=None).stock is None


def test_the_other_frontend_has_scores_of_its_own(toy):
    def rust(model="acme/Toy-7B"):
        return on_frontend(identify(model), judge(toy, "3.1", model))

    record(toy, "3.1", "frontend", 12, names=ParserNames(tool="toy_calls"))
    record(toy, "3.1", "frontend-proxy", 19)
    record(toy, "3.1", "frontend", 0, refused="No parser: none.", family="Other")
    assert (rust().label, rust().patches) == ("3.1 Go", ())
    assert (rust().stock.parsers.reasoning, rust().stock.score.passed) == (None, 12)
    assert (rust().toolgraft.state, rust().toolgraft.score.passed) == ("measured", 19)
    assert rust("beta/Other-1B").stock is None
    assert judge(toy, "3.1").stock.score.passed == 18


def test_the_headline_is_ordinary_use(toy):
    multi_token = [replace(LEAK, case=str(n), modes=("step-3",)) for n in range(20)]
    record(toy, "3.1", "stock", 0, *multi_token)
    record(toy, "3.1", "toolgraft", 19)
    found = judge(toy, "3.1")
    assert (found.best, found.is_usable) == (found.stock, True)
    assert list(map(str, found.stock.failure_groups)) == [
        "leaks markers into the text (multi-token only)"
    ]


def test_only_toolgraft_scores_are_outdated_by_our_code(toy):
    found = judge(toy, "2.1")
    assert (found.stock.state, found.toolgraft.state) == ("measured", "measured with older code")


def test_patches_and_problems(toy):
    assert [patch.name for patch in judge(toy, "2.1").patches] == ["fix"]
    assert judge(toy, "3.0").patches == ()
    assert judge(toy, "3.0").problem == "Its wheel needs a GPU."


def test_no_graft_before_the_adapter_begins(toy):
    found = judge(toy, "1.0")
    assert (found.loads, found.toolgraft, found.is_usable) == (True, None, False)
    assert "1.1 and later" in found.refusal


@pytest.mark.parametrize("version", ["1.1", "2.0.1", "3.0", "9.0"])
def test_a_refusal_by_design_holds_on_unmeasured_releases(toy, version):
    for measured in ("2.0.1", "2.1", "3.1"):
        record(toy, measured, "toolgraft", 0, refused="toolgraft: Use the stock names.")
    found = judge(toy, version)
    assert (found.toolgraft, found.refusal, found.patches) == (None, "Use the stock names.", ())
    assert found.best is found.stock
    assert found.is_usable


def test_a_failure_to_start_holds_only_where_it_was_seen(toy):
    record(toy, "2.1", "toolgraft", 0, refused="ImportError")
    assert "ImportError" in judge(toy, "2.1").refusal
    assert judge(toy, "3.0").toolgraft.parsers == GRAFTED


@pytest.mark.parametrize("reason", ["Not judged: it needs its tokenizer.", "No such package."])
def test_a_stock_side_that_did_not_run_is_not_measured(toy, reason):
    record(toy, "3.1", "stock", 0, refused=reason)
    stock = judge(toy, "3.1").stock
    assert (stock.parsers, stock.score) == (STOCK, None)
    assert stock.note.endswith(reason)


def test_the_better_side_is_launched(toy):
    record(toy, "3.1", "toolgraft", 17)
    assert judge(toy, "3.1").best.parsers == STOCK
    assert judge(toy, "2.1").best.parsers == GRAFTED


def test_a_release_that_passes_no_case_is_not_usable(toy):
    for side in ("stock", "toolgraft"):
        record(toy, "3.1", side, 0)
    assert not judge(toy, "3.1").is_usable


@pytest.mark.parametrize("version", ["9.0", "3.1+acme", "0.9+acme", "2.1rc1", "2.0.5"])
def test_a_release_that_was_never_surveyed_is_unknown(toy, version):
    found = judge(toy, version)
    assert (found.loads, found.is_surveyed, found.is_measured) == (None, False, False)
    assert found.stock.parsers == STOCK


@pytest.mark.parametrize("version", ["3.1.0", "3.1+cu128", "3.1+cpu"])
def test_a_build_for_some_hardware_is_the_release(toy, version):
    assert judge(toy, version).stock.score.passed == 18


def test_several_architectures(toy):
    two = ("Missing", "ToyForCausalLM")
    family = replace(identify("acme/Toy-7B").family, architectures=two)
    assert judge(toy, "3.1", architectures=two).loads is True
    assert judge(toy, "3.1", architectures=two, family=family).loads is None
    assert judge(toy, "3.1", architectures=()).loads is None
    assert judge(toy, "3.1", architectures=two[:1]).loads is False


def test_groups_survive_small_differences_and_gaps(toy):
    found = verdicts(identify("acme/Toy-7B"), toy)
    expected = ["0.9", "1.0", "1.1", "2.0 to 2.1", "3.0, 3.1"]
    assert [spans(run, found) for run in group_releases(found)] == expected


def test_a_large_difference_ends_a_group(toy):
    record(toy, "2.1", "stock", 12)
    found = verdicts(identify("acme/Toy-7B"), toy)
    assert [spans(run, found) for run in group_releases(found)][3:5] == ["2.0, 2.0.1", "2.1"]


LOST = difference("calls", ["f"], [])


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (Kind.UNCLOSED, [LOST, difference("reasoning", "So.", "So.\n<tool_call>{}")]),
        (Kind.UNCLOSED, [LOST, difference("reasoning", "So.", "So.[TOOL_CALLS]f")]),
        (Kind.INTO_REASONING, [LOST, difference("reasoning", "So.", "So.</think><tool_call>")]),
        (Kind.INTO_REASONING, [LOST, difference("reasoning", None, "<tool_call>{}")]),
        (Kind.INTO_CONTENT, [LOST, difference("content", None, "<tool_call>{}")]),
        (
            Kind.DROPPED,
            [LOST, difference("reasoning", "So.", None), difference("finish_reason", "a", "b")],
        ),
        (Kind.INVENTED, [difference("calls", [], ["f"])]),
        (Kind.CALLS, [difference("calls", ["a.f"], ["f"])]),
        (Kind.UNCLASSIFIED, [Difference("calls"), Difference("reasoning")]),
        (Kind.UNCLASSIFIED, [Difference("content")]),
        (Kind.UNCLASSIFIED, [Difference("calls", '["a", ...', '["b", ...')]),
        (Kind.ERROR, [difference("error", None, "500")]),
        (Kind.ARGUMENTS, [difference("calls[1].arguments", {"a": 1}, {})]),
        (Kind.IDS, [difference("calls[0].id", "a", "b")]),
        (Kind.LEAK, [difference("content", "Hi", "</think>Hi")]),
        (Kind.MIXED, [difference("reasoning", "So.", None), difference("content", None, "So.")]),
        (Kind.TEXT, [difference("content", "a <b> c", "a <b>")]),
        (Kind.FINISH, [difference("finish_reason", "length", "tool_calls")]),
    ],
)
def test_kinds_of_failure(kind, fields):
    (group,) = group_by_kind([Failure("case", MODES, tuple(fields))])
    assert (group.kind, group.cases, group.only) == (kind, ("case",), None)
    assert TOPICS[kind]


def test_a_failure_that_occurs_only_when_streaming_says_so():
    said = list(map(str, group_by_kind([LEAK, EXTERNAL])))
    assert said == ["gets arguments wrong", "leaks markers into the text (streaming only)"]


@pytest.mark.parametrize(
    ("model", "release", "names"),
    [
        ("Qwen3-30B-A3B-Thinking-2507", "vllm==0.16.0", ("hermes", "deepseek_r1")),
        ("Qwen3-30B-A3B-Thinking-2507", "vllm==0.17.0", ("hermes", "qwen3")),
        ("Qwen3-30B-A3B-Thinking-2507", "vllm==0.17.0rc1", ("hermes", "qwen3")),
        ("MiMo-V2-Flash", "vllm==0.19.1", ("qwen3_xml", "qwen3")),
        ("MiMo-V2-Flash", "vllm==0.20.0", ("mimo", "mimo")),
        ("Hermes-3-Llama-3.1-8B", "sglang==0.5.8.post1", ("qwen", None)),
    ],
)
def test_an_earlier_release_may_need_other_parsers(model, release, names):
    stock = verdict(identify(model, online=False), installed().release(release)).stock
    assert ((stock.parsers.tool, stock.parsers.reasoning), stock.is_borrowed) == (names, False)


def test_a_family_that_no_stock_parser_fits_borrows_none():
    release = installed().release("vllm==0.35.0")
    assert verdict(identify("LongCat-Flash-Chat", online=False), release).stock
    assert verdict(identify("LongCat-Flash-Lite", online=False), release).stock is None
