"""Everything in toolgraft 0.1.0 that other programs can rely on must still be there.

`surface.json` lists it, and `record.py` says how that list was made. Additions are allowed.
Stored patches, patch state and the mirror are tested in tests/tools/patching/test_stored.py.
Old scores and result files are also tested where new ones are added to them, in tests/tools.
"""

import inspect
import json
import subprocess
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from support import RELEASED_FILES, cli
from toolgraft_tools.compat.cases import load_cases

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "surface.json").read_text())


@pytest.fixture(scope="module")
def today():
    done = subprocess.run([sys.executable, HERE / "record.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def accepts_the_same_calls(released, current):
    """Both are signatures as `record.py` writes them."""
    old, new = (inspect.signature(eval(f"lambda {x[1:-1]}: None")) for x in (released, current))
    by_name, in_order = new.parameters, list(new.parameters.values())
    for position, was in enumerate(old.parameters.values()):
        now = by_name.get(was.name)
        if was.kind is not was.KEYWORD_ONLY:  # callers may rely on its position
            if now is None or now.kind is not was.kind:
                return False
            if was.kind is not was.VAR_KEYWORD and in_order.index(now) != position:
                return False
        if now is None or was.default not in (was.empty, now.default):
            return False
    added = (each for each in in_order if each.name not in old.parameters)
    return all(
        x.default is not x.empty or x.kind in (x.VAR_POSITIONAL, x.VAR_KEYWORD) for x in added
    )


@pytest.mark.parametrize(
    ("current", "is_compatible"),
    [
        ("(a, b=1, *, c=2)", True),
        ("(a=0, b=1, d=None, *, e=3, c=2)", True),
        ("(a, b=1, c=2, **more)", True),
        ("(a, b=1)", False),
        ("(x, b=1, *, c=2)", False),
        ("(a, d=0, b=1, *, c=2)", False),
        ("(a, *, b=1, c=2)", False),
        ("(a, b=5, *, c=2)", False),
        ("(a, b, *, c=2)", False),
        ("(a, b=1, *, c=2, d)", False),
    ],
)
def test_the_comparison_of_signatures(current, is_compatible):
    assert accepts_the_same_calls("(a, b=1, *, c=2)", current) is is_compatible


@pytest.mark.parametrize("section", ["names", "hooks"])
def test_python_names_signatures_and_constants(today, section):
    def is_kept(old, new):
        if new is not None and old.startswith("(") and new.startswith("("):
            return accepts_the_same_calls(old, new)
        return new is not None and old in ("", new)

    pairs = {name: (old, today[section].get(name)) for name, old in RELEASED[section].items()}
    assert {name: pair for name, pair in pairs.items() if not is_kept(*pair)} == {}


@pytest.mark.parametrize("section", ["commands", "formats", "json"])
def test_flags_parser_names_and_json_keys(today, section):
    def accepted(words):  # a flag that may be repeated may also be given once
        return {*words, *(word.removesuffix(" (many)") for word in words)}

    lost = {
        name: sorted(set(old) - accepted(today[section].get(name, ())))
        for name, old in RELEASED[section].items()
    }
    assert RELEASED[section].keys() <= today[section].keys()
    assert {name: words for name, words in lost.items() if words} == {}


@pytest.mark.parametrize("section", ["engines", "patches"])
def test_engine_and_patch_names(today, section):
    assert set(RELEASED[section]) - set(today[section]) == set()


@pytest.mark.parametrize("line", RELEASED["entry points"])
def test_an_entry_point_is_declared_and_its_old_target_loads(today, line):
    """An editable install keeps the old targets until it is installed again."""
    name, _, target = line.partition(" = ")
    assert name in [each.partition(" = ")[0] for each in today["entry points"]]
    assert EntryPoint(name, target, "").load()


def test_python_m_toolgraft():
    result = cli("--version", program=(sys.executable, "-m", "toolgraft"))
    assert (result.returncode, result.stdout.split()[0]) == (0, "toolgraft")


def test_the_pytest_option(pytestconfig):
    assert pytestconfig.getoption("--toolgraft-engine", "absent") != "absent"


def test_a_case_file():
    file = RELEASED_FILES / "cases.jsonl"
    records = [json.loads(line) for line in file.read_text().splitlines()]
    for case, record in zip(load_cases(file), records, strict=True):
        for key in "id", "format", "text", "thinking", "tools":
            assert getattr(case, key) == record[key]
        assert case.prior_calls == record.get("prior_calls", 0)
        assert case.truncated == (record["finish"] == "length")
        calls = [vars(call) for call in case.tool_calls]
        found = {"reasoning": case.reasoning, "content": case.content, "tool_calls": calls}
        assert found == record["expected"]


def test_a_survey_scores_and_a_list_of_unrunnable_releases(today):
    assert today["stored data"] == RELEASED["stored data"]
