import json
from dataclasses import replace
from functools import partial

import pytest

from matrix_support import EXTERNAL, LEAK, STOCK, UNCLOSED, record, run_cli, toy_engine
from support import assert_refused
from toolgraft._registry import installed


@pytest.fixture
def toy(monkeypatch, tmp_path):
    return toy_engine(monkeypatch, tmp_path)


@pytest.fixture
def compare(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "100")
    return partial(run_cli, monkeypatch, capsys, "compare", "--offline")


@pytest.fixture
def change(compare):
    def of_model(old, new, model="acme/Toy-7B"):
        (found,) = json.loads(compare(old, new, "--model", model, "--json").stdout)["models"]
        return found

    return of_model


def test_a_downgrade_breaks_what_the_upgrade_fixes(toy, change):
    up, down = change("toy==2.0.1", "toy==2.1+cpu"), change("toy==2.1", "toy==2.0.1")
    assert (up["fixed"], up["broken"], up["loads"]) == (["no-closer"], [], [True, True])
    assert (down["fixed"], down["broken"]) == ([], ["no-closer"])


def test_multi_token_steps_are_listed_apart(toy, change):
    record(toy, "2.1", "stock", 18, LEAK, EXTERNAL)
    record(toy, "3.1", "stock", 18, replace(LEAK, modes=("step-3",)), EXTERNAL)
    found = change("toy==2.1", "toy==3.1")
    assert (found["fixed"], found["broken"]) == (["leak"], [])
    assert (found["fixed_multi_token"], found["broken_multi_token"]) == ([], ["leak"])


def test_policy_and_damage_are_told_from_other_changes(toy, change, compare):
    record(toy, "2.1", "stock", 20)
    policy, cut = replace(LEAK, case="a", kinds=("POLICY",)), replace(LEAK, case="b", damaged=True)
    record(toy, "3.1", "stock", 17, policy, cut, LEAK)
    found = change("toy==2.1", "toy==3.1")
    assert (found["broken"], found["policy"], found["damaged"]) == (
        ["a", "b", "leak"],
        ["a"],
        ["b"],
    )
    text = compare("toy==2.1", "toy==3.1", "--model", "toy-7b").stdout
    assert "  broken              b (damaged), leak\n  broken, policy      a\n" in text


def test_a_case_that_was_added_or_edited_is_left_out(toy, change):
    record(toy, "2.1", "stock", 18, LEAK, EXTERNAL, stamps={"leak": "a", "suite/one": "b"})
    stamps = {"leak": "edited", "suite/one": "b", "no-closer": "new"}
    record(toy, "3.1", "stock", 19, UNCLOSED, stamps=stamps)
    found = change("toy==2.1", "toy==3.1")
    assert (found["fixed"], found["broken"]) == (["suite/one"], [])
    assert found["notes"] == ["Cases left out, as they changed or could not be judged: 2."]


def test_borrowed_flags_are_noted(toy, change):
    del installed().models["Toy"].builtin["toy"]
    for version in "2.1", "3.1":
        record(toy, version, "stock", 20, names=replace(STOCK, tool="other"))
    (note,) = change("toy==2.1", "toy==3.1")["notes"]
    assert "a guess, from another family" in note


def test_a_case_that_one_release_could_not_judge_is_not_fixed(toy, change):
    record(toy, "2.1", "stock", 18, LEAK, EXTERNAL)
    record(toy, "3.1", "stock", 20, left_out=("leak",))
    assert change("toy==2.1", "toy==3.1")["fixed"] == ["suite/one"]


@pytest.mark.parametrize(
    ("old", "words"),
    [("0.9", "does not list"), ("1.0", "no stock parser"), ("2.0", "no stock score")],
)
def test_a_missing_score_is_not_a_pass(toy, change, old, words):
    found = change(f"toy=={old}", "toy==2.1")
    assert (found["compared"], found["fixed"], found["broken"]) == (False, [], [])
    assert words in found["notes"][0]


def test_parsers_come_and_go(toy, compare):
    answer = json.loads(compare("toy==2.0", "toy==1.1", "--json").stdout)
    assert (answer["from"], answer["to"], len(answer["models"])) == ("toy==2.0", "toy==1.1", 3)
    assert answer["parsers"] == {"added": [], "removed": ["other", "toy_calls", "toy_think"]}
    assert answer["reasoning_parsers"] == {"added": [], "removed": ["toy_think"]}


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ("toy==0.9 toy==1.0", "Start to load: acme/Toy-7B, acme/Toy-70B, beta/Other-1B"),
        ("toy==1.1 toy==1.0", "Tool parsers removed: toy_old"),
        ("toy==1.1 toy==1.0", "Lose their parser: acme/Toy-7B, acme/Toy-70B"),
        ("toy==2.0.1 toy==2.1", "acme/Toy-7B and 1 more: 1 fixed"),
        ("toy==2.0.1 toy==2.1", "Not compared, for lack of a stock score: beta/Other-1B"),
        ("toy==2.0.1 toy==2.1 --model toy-7b", "  fixed               no-closer"),
    ],
)
def test_the_text(toy, compare, arguments, line):
    assert line in compare(*arguments.split()).stdout.splitlines()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("vllm==0.13.0 sglang==0.5.9", "different engines"),
        ("vllm==0.13.0 vllm==0.13.7", "never surveyed; try 0.13.0 or 0.14.0"),
        ("vllm vllm==0.13.0", "has no valid version"),
        ("0.35.0 0.36.0", "write it as ENGINE==0.35.0"),
        ("vllm==0.35.0 vllm==0.35.0/Rust", "use the page"),
        ("vllm==0.13.0 vllm==0.14.0 --model nope", "neither in the catalogue"),
    ],
)
def test_bad_input(compare, arguments, words):
    assert_refused(compare(*arguments.split()), words)


def test_a_guess_from_the_name_is_noted_with_the_likely_base_model(change):
    notes = " ".join(change("vllm==0.14.1", "vllm==0.15.1", "nvidia/Kimi-K2.5-NVFP4")["notes"])
    assert "By its name alone" in notes
    assert "If it is a copy of moonshotai/Kimi-K2.5," in notes


def test_the_shipped_answers_for_kimi(change):
    model = "moonshotai/Kimi-K2.5"
    assert "no-closing-think" in change("sglang==0.5.9", "sglang==0.5.10", model)["fixed"]
    assert change("vllm==0.14.1", "vllm==0.15.1", model)["loads"] == [False, True]
