"""What compat keeps between runs: scores, and environments."""

import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest

from support import RELEASED_FILES, cli
from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft_tools.compat.cases import load_cases, shipped_cases
from toolgraft_tools.compat.result_file import ResultFile
from toolgraft_tools.matrix.score import Difference, Failure, Score

RELEASE = installed().release("vllm==0.13.0")
CASES = [case for case in shipped_cases() if case.format == "kimi"]
FAILURE = Failure(CASES[0].id, ("step-1",), (Difference("content", "a", None),))
LAST = CASES[-1].id
SCORE = Score(None, "graft_kimi", len(CASES) - 1, len(CASES), (FAILURE,))


def test_a_score_comes_back_only_for_the_same_cases_and_code(tmp_path, monkeypatch):
    ResultFile(RELEASE, tmp_path).put("toolgraft", CASES, SCORE)
    stored = ResultFile(RELEASE, tmp_path)
    assert stored.get("toolgraft", CASES) == SCORE
    assert stored.get("stock", CASES) is None
    assert stored.get("toolgraft", [replace(CASES[0], text="Other."), *CASES[1:]]) is None
    monkeypatch.setattr("toolgraft_tools.compat.score_store.side_digest", lambda *_: "other code")
    assert stored.get("toolgraft", CASES) is None


def test_a_run_resumes_with_the_changed_cases_alone(tmp_path):
    ResultFile(RELEASE, tmp_path).put(
        "stock", CASES, replace(SCORE, total=3, passed=2, left_out=(LAST,))
    )
    cases = [CASES[0], replace(CASES[1], text="Other."), *CASES[2:]]
    stored = ResultFile(RELEASE, tmp_path)
    assert stored.stale("stock", cases) == [cases[1]]
    new = replace(FAILURE, case=cases[1].id, modes=("step-3",))
    stored.put("stock", cases, Score(None, "graft_kimi", 0, 1, (new,)), in_part=True)
    whole = ResultFile(RELEASE, tmp_path).get("stock", cases)
    assert whole == Score(
        None, "graft_kimi", 1, 3, (FAILURE, new), left_out=(LAST,), damaged_total=0
    )
    assert whole.modes == {"unstreamed": 3, "step-1": 2, "step-3": 2, "step-all": 3}
    assert whole.passed_ordinary == 2


def test_a_file_of_version_1_keeps_its_scores_until_they_are_replayed(tmp_path):
    old = RELEASED_FILES / "vllm-0.13.0.json"
    file = Path(shutil.copy(old, tmp_path))
    stored = ResultFile(RELEASE, tmp_path)
    assert stored.stale("stock", CASES) == CASES
    stored.put("toolgraft", CASES, SCORE)
    before, after = (json.loads(each.read_text()) for each in (old, file))
    assert (before["version"], after["version"]) == (1, 2)
    was, kept = (each["formats"]["kimi"]["stock"] for each in (before, after))
    was["failures"] = [each | {"kinds": [], "damaged": False} for each in was["failures"]]
    assert was.items() < kept.items()
    assert ResultFile(RELEASE, tmp_path).get("toolgraft", CASES) == SCORE


def test_a_run_with_all_its_scores_builds_nothing(tmp_path):
    cases = tmp_path / "cases.jsonl"
    cases.write_text(json.dumps({"id": "one", "format": "kimi", "text": "Hi.", "expected": {}}))
    results = ResultFile(RELEASE, tmp_path)
    for side, passed in ("stock", 0), ("toolgraft", 1):
        results.put(side, load_cases(cases), Score(None, "any", passed, 1))
    arguments = "compat", RELEASE, "--cases", cases, "--results", tmp_path, "--json"
    result = cli(*arguments, TOOLGRAFT_CACHE=tmp_path / "cache")
    (run,) = json.loads(result.stdout)["results"]
    assert (result.returncode, run["stock"]["passed"], run["toolgraft"]["passed"]) == (0, 0, 1)
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("content", ["", "[]", '{"version": 2}'])
def test_a_foreign_result_file_is_left_alone(tmp_path, content):
    file = tmp_path / "vllm-0.13.0.json"
    file.write_text(content)
    with pytest.raises(UsageError, match="not this release's result file of version 1"):
        ResultFile(RELEASE, tmp_path)
    assert file.read_text() == content


def test_prune_deletes_only_environments_that_were_not_used(tmp_path):
    for name, days in ("old", 40), ("recent", 3):
        stamp = tmp_path / "envs" / name / "toolgraft-recipe"
        stamp.parent.mkdir(parents=True)
        stamp.touch()
        os.utime(stamp, (time.time() - days * 86400,) * 2)
    assert cli("prune", "--dry-run", TOOLGRAFT_CACHE=tmp_path).stdout == "old\n"
    assert (tmp_path / "envs" / "old").exists()
    assert cli("prune", TOOLGRAFT_CACHE=tmp_path).stdout == "old\n"
    assert [each.name for each in (tmp_path / "envs").iterdir() if each.is_dir()] == ["recent"]
