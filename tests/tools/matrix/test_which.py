import json
import shlex
import sys
from dataclasses import replace
from functools import partial

import pytest

from matrix_support import GRAFTED, record, run_cli, toy_engine
from support import assert_refused, cli
from toolgraft_tools.identify import identify
from toolgraft_tools.matrix.recommendation import launch_line


@pytest.fixture
def toy(monkeypatch, tmp_path):
    return toy_engine(monkeypatch, tmp_path)


@pytest.fixture
def which(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    return partial(run_cli, monkeypatch, capsys, "which", "--offline")


def flowing(result):
    return " ".join(result.stdout.split())


def test_groups_of_releases(toy, which):
    result = which("TOY-7b")
    assert result.returncode == 0
    assert result.stdout.split("\n\n")[1].splitlines() == [
        "toy 0.9: not listed",
        "toy 1.0: listed, not measured",
        "  stock       no parser for this model",
        "  toolgraft   cannot serve it. It supports toy 1.1 and later.",
        "toy 1.1: listed, not measured",
        "  stock       not measured (toy_old)",
        "              - runs with no reasoning parser, so reasoning is not judged",
        "  toolgraft   not measured (graft_kimi_k2)",
        "  patches     fix",
        "toy 2.0 to 2.1: listed",
        "  unmeasured  2.0",
        "  stock       2 to 3 of 20 cases pass (toy_calls and toy_think)",
        "              - loses calls made in unclosed reasoning: 1 case on 2.0.1",
        "              - gets arguments wrong: 16 cases",
        "              - also fails on: markers",
        "  toolgraft   20 of 20 cases pass (graft_kimi_k2)",
        "              measured with older code on 2.1",
        "  patches     fix",
        "toy 3.0, 3.1: listed",
        "  unmeasured  3.0",
        "  stock       18 of 20 cases pass (toy_calls and toy_think)",
        "              - gets arguments wrong: 1 case",
        "              - leaks markers into the text (streaming only): 1 case",
        "  toolgraft   20 of 20 cases pass (graft_kimi_k2)",
        "  cannot run  3.0: Its wheel needs a GPU.",
    ]
    for words in (
        "listed by toy from 1.0",
        "Launch on toy 3.1",
        "does not guarantee that the weights run",
    ):
        assert words in flowing(result)


def test_one_release_in_detail(toy, which):
    result = which("acme/Toy-7B", "--engine", "toy==2.0.1")
    for words in (
        "loses calls made in unclosed reasoning: no-closer",
        "fix: Fix the serving code",
        "toy 2.0.1 is usable",
        "toolgraft compat toy==2.0.1 --format kimi_k2",
    ):
        assert words in flowing(result)
    lines = result.stdout.splitlines()
    launch = shlex.split(lines[lines.index("  toolgraft patch apply") + 1])
    assert launch[2:4] == ["acme/Toy-7B", "--enable-auto-tool-choice"]
    assert launch[-4:] == ["--reasoning-parser", "graft_kimi_k2", "--config", '{"a": 1}']


@pytest.mark.parametrize(
    ("version", "is_usable", "reason"),
    [
        ("0.5", False, "later release 0.9"),
        ("0.9", False, "does not list the architecture"),
        ("1.0", False, "nor toolgraft has a parser"),
        ("1.1", True, "not measured"),
        ("2.1", True, "20 of 20 cases (measured with older code)"),
        ("0.5+fork", None, "never surveyed"),
        ("9.0", None, "never surveyed"),
    ],
)
def test_exit_status(toy, which, version, is_usable, reason):
    arguments = "acme/Toy-7B", "--engine", f"toy=={version}"
    text, as_json = which(*arguments), which(*arguments, "--json")
    assert text.returncode == as_json.returncode == int(is_usable is False)
    assert reason in flowing(text)
    assert ("Launch on" in text.stdout) == (is_usable is not False)
    assert ("These releases are usable: 1.1 to 3.1." in text.stdout) == (is_usable is False)
    answer = json.loads(as_json.stdout)
    assert answer["will_do"] is is_usable
    (release,) = answer["releases"]
    assert (release["launch"] is None) == (is_usable is False)


def test_where_toolgraft_refuses_the_launch_line_is_stock(toy, which):
    record(toy, "2.1", "toolgraft", 0, refused="toolgraft: Use the stock names.")
    result = which("acme/Toy-7B", "--engine", "toy==2.1")
    assert "--tool-call-parser toy_calls --reasoning-parser toy_think" in result.stdout
    assert "graft_" not in result.stdout
    assert "patch apply" not in result.stdout


def test_engine_given_twice_keeps_both(toy, which):
    arguments = "acme/Toy-7B", "--engine", "toy==0.9", "--engine", "toy==3.1"
    result = which(*arguments)
    assert result.returncode == 1
    assert "toy 0.9 is not usable" in result.stdout
    assert "toy 3.1 is usable" in result.stdout
    found = json.loads(which(*arguments, "--engine", "TOY==3.1", "--json").stdout)["releases"]
    assert [(x["version"], x["will_do"]) for x in found] == [("0.9", False), ("3.1", True)]


def test_an_engine_beside_a_release_of_another(which):
    result = which("kimi-k2.5", "--engine", "vllm", "--engine", "sglang==0.5.9", "--json")
    found = [(each["engine"], each["version"]) for each in json.loads(result.stdout)["releases"]]
    assert ("vllm", "0.13.0") in found
    assert [each for each in found if each[0] == "sglang"] == [("sglang", "0.5.9")]


def test_a_template_that_the_wheel_lacks_is_fetched_first(which):
    lines = which("DeepSeek-V3.1", "--engine", "vllm==0.13.0+cpu").stdout.splitlines()
    (fetch,) = (shlex.split(line) for line in lines if line.startswith("  curl "))
    assert fetch[-1].endswith(f"/vllm/v0.13.0/{fetch[-2]}")
    assert any(f"--chat-template {fetch[-2]}" in line for line in lines)


def test_json(toy, which):
    answer = json.loads(which("acme/Toy-7B", "--json").stdout)
    assert (answer["version"], answer["format"]) == (1, "kimi_k2")
    releases = {each["version"]: each for each in answer["releases"]}
    assert [each["loads"] for each in releases.values()] == [False] + 7 * [True]
    assert releases["1.0"]["stock"] is releases["1.0"]["toolgraft"] is None
    keys = "tool_parser", "reasoning_parser", "passed", "total"
    assert [releases["2.0"]["stock"][key] for key in keys] == ["toy_calls", "toy_think", None, None]
    assert [releases["2.1"]["toolgraft"][key] for key in keys] == 2 * ["graft_kimi_k2"] + [20, 20]
    assert releases["2.1"]["toolgraft"]["state"] == "measured with older code"
    assert releases["2.0.1"]["stock"]["faults"][0]["cases"] == ["no-closer"]


def test_no_format(toy, which, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "config.json").write_text('{"architectures": ["ToyForCausalLM"]}')
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}")
    result = which(folder)
    assert "format no format found" in flowing(result)
    assert "listed by toy from 1.0" in flowing(result)
    assert "Launch" not in result.stdout
    answer = json.loads(which(folder, "--json").stdout)
    assert answer["format"] is answer["releases"][-1]["toolgraft"] is None
    assert which(folder, "--engine", "toy==3.1").returncode == 1


@pytest.mark.parametrize(
    ("name", "word"), [("my model; $(x) 'a'", "my model; $(x) 'a'"), ("--help", "./--help")]
)
def test_a_folder_stays_one_argument(toy, name, word):
    identity = replace(identify("acme/Toy-7B"), name=name)
    assert shlex.split(launch_line(identity, toy, GRAFTED))[2] == word


@pytest.mark.parametrize(
    ("engine", "words"),
    [
        ("tgi", "Unknown engine 'tgi'"),
        ("", "Unknown engine ''"),
        ("toy==", "write it like toy==3.1"),
        ("toy>=2", "ENGINE or ENGINE==VERSION"),
    ],
)
def test_bad_engines(toy, which, engine, words):
    assert_refused(which("acme/Toy-7B", "--engine", engine), words)


def test_the_shipped_answer_for_kimi(which):
    result = which("moonshotai/Kimi-K2.5")
    assert "sglang from 0.5.9 vllm from 0.15.0" in flowing(result)
    prose = [line for line in result.stdout.splitlines() if "--tool-call-parser" not in line]
    assert max(map(len, prose)) <= 80
    answer = json.loads(which("kimi-k2.5", "--engine", "sglang==0.5.9", "--json").stdout)
    stock, ours = (answer["releases"][0][side] for side in ("stock", "toolgraft"))
    assert stock["faults"][0]["what"] == "loses calls made in unclosed reasoning"
    assert "no-closing-think" in stock["faults"][0]["cases"]
    assert (ours["passed"], ours["faults"]) == (ours["total"], [])


def test_the_shipped_launch_line_for_a_refused_graft_is_stock(which):
    answer = json.loads(which("openai/gpt-oss-20b", "--engine", "vllm", "--json").stdout)
    assert all(each["toolgraft"] is None for each in answer["releases"])
    assert "--tool-call-parser openai " in answer["releases"][-1]["launch"]


@pytest.mark.parametrize("arguments", [("which", "kimi-k2.5"), ("matrix", "kimi")])
def test_nothing_heavy_is_imported(arguments):
    program = sys.executable, "-X", "importtime", "-m", "toolgraft"
    result = cli(*arguments, program=program, PATH="")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "toolgraft_tools.matrix.verdicts" in imported
    assert not imported & {"git", "httpx", "huggingface_hub", "jinja2", "openai", "rich"}


@pytest.mark.parametrize(
    "line", ["which kimi-k2.5 --engine vllm --json", "compare vllm==0.14.1 vllm==0.15.1"]
)
def test_plain_arguments_need_no_validation_library(line):
    result = cli(*line.split(), program=(sys.executable, "-X", "importtime", "-m", "toolgraft"))
    assert result.returncode == 0
    assert "toolgraft_tools.matrix.verdicts" in result.stderr
    assert "pydantic" not in result.stderr
