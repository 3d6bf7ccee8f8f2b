"""What `measure` stores, and when it runs a side again."""

import json
from dataclasses import replace

import pytest

from matrix_support import run_cli, toy_engine
from toolgraft import ToolgraftError
from toolgraft._registry import installed
from toolgraft_tools.compat.cases import shipped_cases
from toolgraft_tools.compat.measure import ShippedScores
from toolgraft_tools.matrix import digests, score_files
from toolgraft_tools.matrix.score import SIDES, Difference, Failure, Score

CASES = [case for case in shipped_cases() if case.format == "kimi_k2"]


@pytest.fixture
def toy(monkeypatch, tmp_path):
    return toy_engine(monkeypatch, tmp_path)


@pytest.fixture
def record(toy):
    return ShippedScores(installed().release("toy==2.0"))


def failing(case, actual, mode="step-1"):
    failure = Failure(case.id, (mode,), (Difference("content", "Hi", actual),))
    return Score("a", "b", len(CASES) - 1, len(CASES), (failure,))


def stored_text(toy):
    return (toy.facts.folder / "scores" / "kimi_k2.json").read_text()


def test_other_cases_outdate_a_score(record):
    record.put("stock", CASES, failing(CASES[0], None))
    (score,) = record.current("stock", {"kimi_k2": CASES})
    assert (score.passed, score.total) == (len(CASES) - 1, len(CASES))
    assert not record.get("toolgraft", CASES)
    assert not record.get("stock", [replace(CASES[0], text="Other."), *CASES[1:]])


@pytest.mark.parametrize(
    ("file", "outdates"),
    [
        ("parser.py", True),
        ("patches/fix.patch", True),
        ("eras/__init__.py", True),
        ("__init__.py", False),
        ("scripted/worker.py", False),
    ],
)
def test_a_change_to_served_code_outdates_only_our_side(toy, record, file, outdates):
    for side in "stock", "toolgraft":
        record.put(side, CASES, failing(CASES[0], None))
    path = toy.facts.folder / file
    path.parent.mkdir(exist_ok=True)
    path.write_text(path.read_text().replace("a = 2", "a = 3") if path.exists() else "a = 3\n")
    digests._shared_code.cache_clear()
    digests.patches_for.cache_clear()
    assert [bool(record.get(side, CASES)) for side in SIDES] == [True, not outdates]


def test_releases_that_differ_only_in_random_ids_share_an_entry(toy, record):
    record.put("stock", CASES, failing(CASES[0], "call_" + "a1" * 12))
    ShippedScores(installed().release("toy==1.1")).put(
        "stock", CASES, failing(CASES[0], "call_" + "b" * 24)
    )
    entries = json.loads(stored_text(toy))["outcomes"]
    assert ["1.1", "2.0"] in [list(entry["releases"]) for entry in entries]


def test_an_external_case_s_text_is_not_stored(toy, record):
    cases = [replace(CASES[0], is_outside=True), *CASES[1:]]
    record.put("stock", cases, failing(cases[0], "their words"))
    assert record.get("stock", cases).failures[0].differences == (Difference("content"),)
    assert "their words" not in stored_text(toy)


def test_a_release_that_cannot_be_run_is_recorded_with_the_reason(toy, monkeypatch, capsys):
    monkeypatch.setattr("toolgraft_tools.cli.measure.select_cases", lambda *_: {"kimi_k2": CASES})
    result = run_cli(monkeypatch, capsys, "measure", "toy==2.0", "--format", "kimi_k2", "--json")
    (row,) = json.loads(result.stdout)["releases"]
    assert result.returncode == 1
    assert "no scripted server" in row["problem"]
    assert {str(v): why for v, why in score_files.problems(toy).items()} == {
        "2.0": row["problem"],
        "3.0": "Its wheel needs a GPU.",
    }


def test_a_stock_score_that_this_machine_cannot_renew_is_kept(monkeypatch, tmp_path):
    store = ShippedScores(installed().release("vllm==0.35.0"))
    edited = [replace(x, text=x.text + "!") for x in shipped_cases() if x.format == "gpt_oss"]
    monkeypatch.setattr("toolgraft_vllm.scripted._HARMONY_FOLDER", tmp_path)
    assert (store.stale("stock", edited), store.stale("toolgraft", edited)) == ([], edited)
    (tmp_path / "o200k_base.tiktoken").touch()
    assert store.stale("stock", edited) == edited


@pytest.mark.parametrize("content", ["", "[]", '{"version": 2}'])
def test_a_foreign_file_of_scores_is_left_alone(toy, record, content):
    (toy.facts.folder / "scores" / "kimi_k2.json").write_text(content)
    with pytest.raises(ToolgraftError, match="not a score file of version 1"):
        record.put("stock", CASES, failing(CASES[0], None))
    assert stored_text(toy) == content
