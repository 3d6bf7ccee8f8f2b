import json
import re
import sys
from functools import partial

import pytest

from matrix_support import MARKUP, run_cli, toy_engine
from support import assert_refused
from toolgraft._registry import installed
from toolgraft_tools.matrix.survey import surveyed


@pytest.fixture
def toy(monkeypatch, tmp_path):
    return toy_engine(monkeypatch, tmp_path)


@pytest.fixture
def matrix(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "60")
    return partial(run_cli, monkeypatch, capsys, "matrix")


def cells(result, name):
    return [line.split()[1:] for line in result.stdout.splitlines() if line.startswith(name + " ")]


def test_each_state_has_its_own_sign(toy, matrix):
    assert cells(matrix(), "acme/Toy-7B") == [list(".-??#~x#")]
    stock = matrix("--side", "stock")
    assert cells(stock, "acme/Toy-70B") == [list(".-??11x9")]
    assert cells(stock, "beta/Other-1B") == [list(".--???x?")]
    assert "does not guarantee" in " ".join(stock.stdout.split())


def test_versions_read_downwards(toy, matrix):
    header = matrix().stdout.split("acme/Toy-7B")[0].splitlines()
    start = header[0].index("0")
    columns = zip(*(line.ljust(60)[start::2] for line in header), strict=True)
    read = " ".join("".join(column).strip() for column in columns).split()
    assert read == ["0.9", "1.0", "1.1", "2.0", "2.0.1", "2.1", "3.0", "3.1"]


def test_scores_are_spelled_out_where_they_fit(toy, matrix):
    result = matrix("toy-7b", "--engine", "toy>2.0,<3", "--engine", "toy==3.1")
    assert result.stdout.split("\n")[0].split() == ["toy,", "toolgraft", "2.0.1", "2.1", "3.1"]
    assert cells(result, "acme/Toy-7B") == [["20/20", "20/20~", "20/20"]]
    assert "Toy-70B" not in result.stdout


def test_a_format_or_an_architecture_must_match_exactly(toy, matrix):
    for word in ("KIMI_K2", "toyforcausallm"):
        assert len(json.loads(matrix(word, "--json").stdout)["models"]) == 3
    assert_refused(matrix("kimi"), "did you mean kimi_k2?")


@pytest.mark.parametrize(
    ("is_terminal", "no_color", "is_coloured"),
    [(True, "", True), (True, "1", False), (False, "", False)],
)
def test_colour_adds_nothing_but_colour(
    toy, matrix, monkeypatch, is_terminal, no_color, is_coloured
):
    piped = matrix().stdout
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    shown = matrix().stdout
    assert ("\x1b" in shown) == is_coloured
    assert re.sub(r"\x1b\[\d+m", "", shown) == piped


@pytest.mark.parametrize("width", [40, 80])
def test_the_shipped_matrix_fits(matrix, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    result = matrix("kimi-k2.5", "llama")
    assert max(map(len, result.stdout.splitlines())) <= width
    shown = [line.split()[1:] for line in result.stdout.splitlines() if "Kimi-K2.5 " in line]
    count = sum(len(surveyed(engine)) for engine in installed().engines.values())
    (model,) = json.loads(matrix("moonshotai/Kimi-K2.5", "--json").stdout)["models"]
    count += sum(each["frontend"] is not None for each in model["releases"])
    assert len("".join(sign for line in shown for sign in line)) == count


@pytest.mark.parametrize(("word", "part"), [("llama3", "Llama-3"), ("glm4.5", "GLM-4.5")])
def test_a_word_needs_no_separators(matrix, word, part):
    found = [each["model"] for each in json.loads(matrix(word, "--json").stdout)["models"]]
    assert any(part in each for each in found)


def test_json_agrees_with_which(toy, matrix, monkeypatch, capsys):
    answer = json.loads(matrix("--json").stdout)
    assert answer["version"] == 1
    models = {each["model"]: each for each in answer["models"]}
    assert list(models) == ["acme/Toy-7B", "acme/Toy-70B", "beta/Other-1B"]
    which = json.loads(run_cli(monkeypatch, capsys, "which", "acme/Toy-70B", "--json").stdout)
    for short, long in zip(models["acme/Toy-70B"]["releases"], which["releases"], strict=True):
        for key, value in short.items():
            assert (
                value.items() <= long[key].items()
                if isinstance(value, dict)
                else value == long[key]
            )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["othre"], "did you mean other or"),
        (["("], "No model in the catalogue matches '('"),
        (["--engine", "tgi"], "Unknown engine 'tgi'"),
        (["--engine", "toy=2"], "write it like toy>=0.9"),
        (["--engine", "toy>7"], "from 0.9 to 3.1"),
        (["--json", "--html", "out"], "give one of them"),
    ],
)
def test_bad_input(toy, matrix, arguments, words):
    assert_refused(matrix(*arguments), words)


@pytest.mark.parametrize(("target", "page"), [("a/b", "a/b/index.html"), ("m.html", "m.html")])
def test_the_page_is_one_file_that_can_be_written_again(toy, matrix, tmp_path, target, page):
    for _ in range(2):
        assert matrix("--html", tmp_path / target).stdout == f"{tmp_path / page}\n"
    text = (tmp_path / page).read_text("utf-8")
    assert text.count("</script>") == 2
    assert not re.search(r"https?:|<link|<img|innerHTML", text)
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])
    actual = [json.loads(x["differences"][0][2] or "null") for x in data["failures"]]
    assert f"Hi{MARKUP}" in actual


def test_the_page_does_not_replace_other_files(toy, matrix, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert_refused(matrix("--html", tmp_path), "index.html was not written by toolgraft")
    assert_refused(matrix("--html", tmp_path / "index.html" / "x"), "index.html")
    assert (tmp_path / "index.html").read_text() == "mine"


def test_guessed_flags_are_marked(toy, matrix):
    del installed().models["Toy"].builtin["toy"]
    lines = matrix("--side", "stock").stdout.splitlines()
    assert [line.split()[0] for line in lines if "^" in line] == [
        "acme/Toy-7B",
        "acme/Toy-70B",
        "^",
    ]
