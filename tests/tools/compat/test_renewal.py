"""What `measure` replays after a change, and what it infers. Only the servers are fake."""

import json
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest

from matrix_support import GRAFTED, STOCK, record, run_cli, toy_engine
from support import assert_refused
from toolgraft._registry import installed
from toolgraft_tools.compat.cases import shipped_cases
from toolgraft_tools.matrix import digests, score_files, servings, verdicts
from toolgraft_tools.matrix.score import Difference, Failure, Score

CASES = [case for case in shipped_cases() if case.format == "kimi_k2"][:4]
NEW = replace(CASES[0], id="new", text="Hello.")
RELEASES = "2.0.1", "2.1", "3.1"
"""The first two are of one era."""
CACHED = (
    servings._stamps,
    servings._score_file,
    verdicts._stock,
    verdicts._grafted,
    verdicts._frontend_sides,
)


class Harness:
    def __init__(self, monkeypatch, capsys, folder):
        self._fixtures, self.folder = (monkeypatch, capsys), folder
        self.cases, self.replayed, self.failing, self.refuses_new = list(CASES), [], {}, False
        toy_engine(monkeypatch, folder)
        for name, stand_in in {
            "cli.measure.select_cases": lambda *_: {"kimi_k2": self.cases},
            "compat.compare.ensure_environment": lambda release, *_: str(release.version),
            "compat.compare.real_tokens_of": lambda *_: {},
            "compat.compare.serving": lambda version, _, *setups: nullcontext(
                [version] * len(setups)
            ),
            "compat.compare.score": self._score,
        }.items():
            monkeypatch.setattr(f"toolgraft_tools.{name}", stand_in)

    def _score(self, version, cases, grafted):
        side, names = ("toolgraft", GRAFTED) if grafted else ("stock", STOCK)
        self.replayed.append((version, side, len(cases)))
        if self.refuses_new and cases == [NEW]:
            return Score.refusal(1, "No such parser.")
        failures = [
            Failure(case.id, tuple(modes), (Difference("content", "a", "b"),))
            for case in cases
            if (modes := self.failing.get((version, side, case.id)))
        ]
        return Score.counted(names, len(cases), failures, ())

    def run(self, *arguments):
        """As a new process would."""
        for each in digests._shared_code, *CACHED:
            each.cache_clear()
        servings._CODE.clear()
        return run_cli(*self._fixtures, *arguments)

    def measure(self, *versions, flags=()):
        self.replayed.clear()
        self.result = self.run("measure", *(f"toy=={each}" for each in versions), *flags)
        return sorted(self.replayed)

    def shown(self, side):
        answer = json.loads(self.run("which", "acme/Toy-7B", "--offline", "--json").stdout)
        return {x["version"]: SimpleNamespace(**x[side]) for x in answer["releases"] if x[side]}

    def states(self, side):
        shown = self.shown(side)
        return [shown[version].state for version in RELEASES]


@pytest.fixture
def harness(monkeypatch, capsys, tmp_path):
    (tmp_path / "parser.py").write_text("a = 1\n")
    harness = Harness(monkeypatch, capsys, tmp_path)
    for version in RELEASES:
        harness.failing[version, "stock", CASES[1].id] = ["step-3"]
    assert len(harness.measure(*RELEASES)) == 6, harness.result
    return harness


def test_a_comment_outdates_nothing(harness):
    (harness.folder / "parser.py").write_text("a = 1  # one\n")
    assert harness.states("toolgraft") == 3 * ["measured"]
    assert harness.measure(*RELEASES) == []


def test_a_new_case_outdates_both_sides_and_is_replayed_alone(harness):
    harness.cases.append(NEW)
    harness.failing["2.1", "stock", "new"] = ["step-1", "step-3"]
    assert harness.measure(flags=["--stamps"]) == []
    assert harness.states("stock") == 3 * ["measured with older cases"]
    assert harness.states("toolgraft") == 3 * ["measured with older code"]
    assert harness.measure("2.1") == [("2.1", "stock", 1), ("2.1", "toolgraft", 1)]
    stock = harness.shown("stock")["2.1"]
    assert (stock.state, stock.passed, stock.passed_ordinary, stock.total) == ("measured", 3, 4, 5)
    assert stock.modes == {"unstreamed": 5, "step-1": 4, "step-3": 3, "step-all": 5}
    assert stock.faults[0]["cases"] == ["new", CASES[1].id]


def test_a_changed_case_loses_its_old_result(harness):
    harness.cases[1], harness.failing = replace(CASES[1], text="Other."), {}
    assert harness.measure("2.1", flags=["--side", "stock"]) == [("2.1", "stock", 1)]
    assert harness.shown("stock")["2.1"].passed == 4


def test_a_removed_case_needs_no_server(harness):
    del harness.cases[1]
    assert harness.measure("2.1") == []
    stock = harness.shown("stock")["2.1"]
    assert (stock.state, stock.passed, stock.total, stock.faults) == ("measured", 3, 3, [])


def test_a_refusal_of_the_new_cases_does_not_stand_for_all(harness):
    harness.cases.append(NEW)
    harness.refuses_new = True
    assert [count for *_, count in harness.measure("2.1", flags=["--side", "stock"])] == [1, 5]
    assert harness.shown("stock")["2.1"].total == 5


def test_after_an_adapter_s_change_one_release_of_each_era_is_run(harness, monkeypatch):
    (harness.folder / "parser.py").write_text("a = 2\n")
    assert harness.measure(flags=["--infer"]) == [("2.1", "toolgraft", 4), ("3.1", "toolgraft", 4)]
    assert "Scores inferred: 1." in harness.result.stdout
    assert harness.states("toolgraft") == ["inferred", "measured", "measured"]
    assert harness.states("stock") == 3 * ["measured"]
    shown = harness.shown("toolgraft")
    assert (shown["2.0.1"].inferred_from, shown["2.0"].state) == ("2.1", "not measured")
    assert "inferred from 2.1 on 2.0.1" in harness.run("which", "acme/Toy-7B").stdout
    assert "4/4i" in harness.run("matrix", "--engine", "toy==2.0.1").stdout.split("\n")[1]
    monkeypatch.setenv("COLUMNS", "60")
    assert ". - ? ? = # x #" in harness.run("matrix").stdout
    assert harness.measure(flags=["--infer"]) == []
    assert harness.measure("2.0.1") == [("2.0.1", "toolgraft", 4)]
    assert harness.states("toolgraft") == 3 * ["measured"]


def test_nothing_is_inferred_from_another_era(harness):
    (harness.folder / "parser.py").write_text("a = 2\n")
    harness.measure("3.1", flags=["--infer", "--json"])
    assert harness.states("toolgraft") == [*2 * ["measured with older code"], "measured"]
    left = json.loads(harness.result.stdout)["inferred"]
    assert left[0] == {"release": "toy==2.0.1", "inferred": 0, "outdated": 1}


@pytest.mark.parametrize("differing", [None, "stock", "toolgraft"])
def test_a_release_that_was_seen_to_differ_is_not_inferred(harness, differing):
    harness.cases[2] = replace(CASES[2], text="Other.")
    harness.failing["2.0.1", differing, CASES[2].id] = ["unstreamed"]
    harness.measure(*RELEASES)
    harness.cases.append(NEW)
    harness.measure("2.1", flags=["--infer"])
    for side in "stock", "toolgraft":
        assert (harness.states(side)[0] == "inferred") == (side != differing)


def test_a_family_s_score_replaces_an_older_one_for_the_whole_format(harness):
    toy = installed().engines["toy"]
    record(toy, "2.1", "stock", 3, family="")
    assert harness.measure("2.1") == []
    assert {key.family for key in score_files.measurements(toy, "kimi_k2")} == {"Toy"}


def test_the_other_frontend_is_scored_apart(harness):
    harness.failing["3.1", "stock", CASES[0].id] = ["unstreamed"]
    assert len(harness.measure("3.1", flags=["--frontend"])) == 2
    arguments = "which", "acme/Toy-7B", "--engine", "toy==3.1"
    (release,) = json.loads(harness.run(*arguments, "--json").stdout)["releases"]
    stock, other = release["stock"], release["frontend"]
    assert (stock["passed_ordinary"], other["stock"]["passed_ordinary"]) == (4, 3)
    assert "stock passes 3 of 4, the proxy passes 4 of 4" in harness.run(*arguments).stdout
    assert "3.1  3.1 Go" in harness.run("matrix", "--engine", "toy>=3.1").stdout
    assert_refused(harness.run("measure", "toy==2.1", "--frontend"), "too old")


def test_a_release_with_the_same_serving_code_as_a_neighbour_is_inferred(harness, monkeypatch):
    toy = installed().engines["toy"]
    vars(toy)["facts"] = replace(toy.facts, serving_code=("toy/serving/",))

    def opened(_, release):
        serving = "same" if str(release.version).startswith("2.0") else str(release)
        return SimpleNamespace(blobs={"toy/serving/a.py": serving, "toy/model.py": str(release)})

    monkeypatch.setattr("toolgraft_tools.releases.Mirror.open", opened)
    assert harness.measure(flags=["--infer"]) == [], harness.result
    shown = harness.shown("stock")
    assert (shown["2.0"].state, shown["2.0"].inferred_from) == ("inferred", "2.0.1")
    assert shown["1.1"].state == shown["3.0"].state == "not measured"


def test_stamps_take_no_release(harness):
    assert_refused(harness.run("measure", "toy==2.1", "--stamps"), "--stamps measures nothing")
