"""A stamp changes with behaviour, but not with comments or layout."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.version import Version

from matrix_support import toy_engine
from support import RELEASED_FILES
from toolgraft._registry import installed
from toolgraft.catalog import Release
from toolgraft.grammar import CallIds, Tags
from toolgraft_tools.compat import stamps
from toolgraft_tools.compat.case_selection import select_cases
from toolgraft_tools.compat.cases import shipped_cases
from toolgraft_tools.matrix import digests, score_files
from toolgraft_tools.matrix.ast_text import syntax_of
from toolgraft_tools.matrix.score_files import Key

SOURCE = '''
"""A module."""
class A(B):
    async def f(self, a, /, *, b=u"é\U0001fae8"[0], **c) -> None:
        """A method."""
        match {**c, None: ...}:
            case {"k": [1, *_]} | None:
                return f"a{{{a!r:>{b}}" "b" f"{a=}{b:}{b:é<3}"
'''


@pytest.mark.parametrize("name", ["vllm", "sglang"])
def test_the_shipped_stamps_are_fresh(name):
    engine = installed().engines[name]
    fresh = stamps.engine_stamps(engine, select_cases([], None))
    shipped = score_files.shipped_stamps(engine)
    for part in "adapter", "proxy", "formats":
        assert getattr(shipped, part) == getattr(fresh, part), "run `toolgraft measure --stamps`"


def test_the_syntax_is_the_same_on_every_python():
    assert digests.syntax_digest([SOURCE]) == "8d69f96f9f"


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ('"""A method."""', "# a comment", True),
        ('"""A module."""', "", True),
        ("(self, a,", "(\n  self,\n  a,", True),
        ('"b" f"', "f'b' f\"", True),
        ('"b"', '"c"', False),
        ("a!r", "a!s", False),
        ("[1, *_]", "[True, *_]", False),
        ("a, /,", "a,", False),
        ("{**c, None: ...}", "{None: c, **...}", False),
    ],
)
def test_only_code_changes_the_syntax(old, new, is_same):
    assert old in SOURCE
    assert (syntax_of(SOURCE.replace(old, new)) == syntax_of(SOURCE)) == is_same


def test_an_edited_adapter_is_noticed_before_the_stamps_are_updated(monkeypatch, tmp_path):
    toy = toy_engine(monkeypatch, tmp_path)

    def after(text):
        (tmp_path / "parser.py").write_text(text)
        digests._shared_code.cache_clear()
        return digests.code_digest(Release(toy, Version("2.0")), "kimi_k2")

    first = after("a = 1\n")
    score_files.ship_stamps(toy, digests.fresh_stamps(toy, {}))
    assert after("a = 1\n") == after("a = (1)  # one\n") == first != after("a = 2\n")


def changed_by(monkeypatch, format, side, **changes):
    """The cases whose stamps change with the format's tool-call detector, and all its cases."""
    engine, registry = installed().engines["vllm"], installed()
    cases = [case for case in shipped_cases() if case.format == format]
    before, old, find = (
        stamps.case_stamps(engine, side, cases),
        registry.format(format),
        registry.format,
    )
    new = replace(old, tool_calls=replace(old.tool_calls, **changes))
    monkeypatch.setattr(registry, "format", lambda name: new if name == format else find(name))
    after = stamps.case_stamps(engine, side, cases)
    return [case for case in cases if before[case.id] != after[case.id]], cases


@pytest.mark.parametrize("format", ["hermes", "kimi_k2", "mistral"])
def test_a_second_trace_is_like_the_first_though_ids_are_random(monkeypatch, format):
    assert changed_by(monkeypatch, format, "toolgraft")[0] == []


def test_a_parser_s_change_outdates_the_cases_that_show_it(monkeypatch):
    changed, cases = changed_by(monkeypatch, "hermes", "toolgraft", ids=CallIds(others="{random}"))
    assert all(case in changed for case in cases if case.tool_calls)
    assert 0 < len(changed) < len(cases)


def test_no_parser_of_ours_outdates_a_stock_score(monkeypatch):
    assert changed_by(monkeypatch, "hermes", "stock", call=Tags("<a>", "</a>"))[0] == []


def test_a_file_of_version_1_loads_completely_and_survives_a_new_score(monkeypatch, tmp_path):
    toy, old = toy_engine(monkeypatch, tmp_path), RELEASED_FILES / "scores.json"
    file = Path(shutil.copy(old, tmp_path / "scores" / "hunyuan.json"))

    def listed(path):
        return {
            (version, entry["side"]): (stamp, entry["outcome"])
            for entry in json.loads(path.read_text())["outcomes"]
            for version, stamp in entry["releases"].items()
        }

    known = score_files.measurements(toy, "hunyuan")
    assert len(known) == len(listed(old)) == 46
    new = {Key(Version("9"), "stock", "Hy3"): known[Key(Version("0.35"), "stock")]}
    score_files.record(toy, "hunyuan", new)
    assert [json.loads(each.read_text())["version"] for each in (old, file)] == [1, 3]
    assert score_files.measurements(toy, "hunyuan") == known | new
    misses = json.loads(file.read_text())["misses"]
    for key, (stamp, outcome) in listed(old).items():
        kept = listed(file)[key][1]
        kept["misses"] = [
            {x: misses[n][x] for x in ("case", "modes", "wrong")} for n in kept["misses"]
        ]
        assert listed(file)[key][0] == stamp
        assert kept.items() > outcome.items()
