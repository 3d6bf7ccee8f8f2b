"""Diffs as people have them, and which of their files are backported."""

import re

import pytest

from in_memory import backport, fix_from, result
from patch_support import FIXED, FIXED_TWICE, ORIGINAL, diff
from toolgraft import ToolgraftError
from toolgraft_tools.backport.patch_files import patch_for

DIFF = diff("a.py", ORIGINAL, FIXED)
NEW_FILE = "diff --git a/python/sglang/a.bin b/python/sglang/a.bin\nnew file mode "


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


@pytest.mark.parametrize(
    "head",
    [
        "From {} Mon Sep 17 00:00:00 2001\nFrom: =?UTF-8?q?Zo=C3=AB?= <z@example.invalid>\n"
        "Date: Fri, 31 Jan 2025 12:00:00 +0530\nSubject: [PATCH] [Bug] Five\n\nWhy.\n---\n",
        "commit {} (HEAD)\nAuthor: Zoë <z@example.invalid>\n"
        "Date:   Fri Jan 31 12:00:00 2025 +0530\n\n    [Bug] Five\n    \n    Why.\n\n",
    ],
)
def test_a_commit_s_author_date_and_message_are_kept(head):
    text = head.format("a" * 40) + DIFF
    patch = patch_for(fix_from(text), backported(text))
    assert (patch.purpose, patch.author) == ("[Bug] Five", "Zoë <z@example.invalid>")
    assert (patch.date, patch.upstream_commit) == ("2025-01-31T12:00:00+05:30", "a" * 40)
    assert patch.message == f"Why.\n\n(cherry picked from commit {'a' * 40})"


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
    ("text", "why"),
    [
        (outside("sgl-kernel/csrc/a.cu"), "a.cu: compiled code"),
        (NEW_FILE + "100644\nBinary files /dev/null and b/x differ\n", "a.bin: not a text file"),
        (NEW_FILE + "120000\n", "a.bin: not a text file"),
    ],
)
def test_one_file_that_cannot_be_backported_refuses_the_fix(text, why):
    outcome = backported(DIFF + text)
    assert (outcome.status, outcome.workspace.changed()) == ("refused", {})
    assert why in outcome.refusal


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
