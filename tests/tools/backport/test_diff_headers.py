"""Diffs as people have them, and which of their files are backported."""

import re

import pytest

from in_memory import backport, fix_from, result
from patch_support import FIXED, FIXED_TWICE, ORIGINAL, diff
from toolgraft import ToolgraftError

DIFF = diff("a.py", ORIGINAL, FIXED)


def backported(text):
    (outcome,) = backport(text, {1: {"a.py": ORIGINAL}}, [1]).apply()
    return outcome


def mail(subject, body):
    header = f"From {'0' * 40} Mon Sep 17 00:00:00 2001\nSubject: {subject}\n\n"
    return f"{header}It quotes a diff:\n{diff('b.py', 'x', 'y')}---\n{body}-- \n2.39.5\n\n"


def outside(path):
    return diff("x", "a\n", "b\n").replace("python/sglang/x", path)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(DIFF.replace("\n", "\r\n"), id="crlf"),
        pytest.param("\ufeff" + DIFF.rstrip(), id="notepad"),
        pytest.param(DIFF.replace("python/", ""), id="wheel-paths"),
        pytest.param(re.sub(r"\b[ab]/python", "/venv/lib/site-packages", DIFF), id="installed"),
        pytest.param(DIFF.partition("\n")[2].replace("a.py", "a.py.orig\t2025", 1), id="diff-u"),
        pytest.param(re.sub(r"(?m)^.+", "\x1b[1m\\g<0>\x1b[m", DIFF), id="colour"),
        pytest.param(DIFF.replace("@@ -3,7 +3,7", "@@ -90,7 +90,7"), id="other-line-numbers"),
    ],
)
def test_forms_of_one_diff(text):
    assert result(backported(text)) == {"a.py": FIXED}


def test_a_series_whose_commits_build_on_each_other():
    second = diff("a.py", FIXED, FIXED_TWICE)
    series = mail("[PATCH 1/2] Spell it\n out", DIFF) + mail("[PATCH 2/2] Louder", second)
    assert fix_from(series).title == "Spell it out"
    assert result(backported(series)) == {"a.py": FIXED_TWICE}


def test_a_rename():
    header = "diff --git a/python/sglang/a.py b/python/sglang/b.py\nrename from a\nrename to b\n"
    assert result(backported(header)) == {"a.py": None, "b.py": ORIGINAL}


def test_tests_and_docs_are_dropped():
    others = {
        "test/srt/test_a.py": "a test",
        "docs/a.md": "documentation",
        "python/pyproject.toml": "not in the installed package",
    }
    text = DIFF + "".join(map(outside, others))
    assert fix_from(text).dropped == others
    assert "needs other packages" in fix_from(text).warnings[0]
    assert result(backported(text)) == {"a.py": FIXED}


@pytest.mark.parametrize(
    ("path", "why"),
    [("sgl-kernel/csrc/a.cu", "compiled code"), ("python/sglang/a.json", "not a Python file")],
)
def test_one_file_that_cannot_be_backported_refuses_the_fix(path, why):
    outcome = backported(DIFF + outside(path))
    assert (outcome.status, outcome.workspace.changed()) == ("refused", {})
    assert f"{path}: {why}" in outcome.refusal


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "contains no diff"),
        ("<html>Sign in</html>", "contains no diff"),
        (DIFF[: DIFF.index("+line5")], "shorter than its header says"),
        (DIFF + "+more\n", "longer than its header says"),
        (DIFF[DIFF.index("@@") :], "names no file"),
        ("diff --cc a.py\n", "shows a merge"),
        (outside("docs/a.md"), "changes no Python code"),
        (outside("python/sglang/../../setup.py"), "cannot be in a package"),
    ],
)
def test_unusable_diffs_are_refused(text, complaint):
    with pytest.raises(ToolgraftError, match=complaint):
        fix_from(text)
