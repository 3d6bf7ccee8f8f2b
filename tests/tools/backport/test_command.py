"""`toolgraft backport`, as a user runs it, on a real mirror of small releases."""

import json
import shlex
from functools import partial
from pathlib import Path

import pytest

from in_memory import release
from patch_support import (
    FIXED,
    ORIGINAL,
    commit_release,
    diff,
    git,
    run_in_process,
    use_folder_as_index,
    use_git_identity,
    write_wheel,
)
from support import assert_refused
from toolgraft._patches.patch import load_patch
from toolgraft_tools.compat.trial import Trial
from toolgraft_tools.releases import Mirror

RELEASES = {
    "9.0": {"a.py": ORIGINAL.replace("= 5\n", "= 55\n")},
    "9.1": {"a.py": ORIGINAL.replace("= 3\n", "= 33\n")},
    "9.2": {"a.py": "first = 0\n" + ORIGINAL},
    "9.3": {"a.py": ORIGINAL},
    "9.4.0": {"a.py": FIXED},
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The index and the mirror, which the tests share."""
    folder = tmp_path_factory.mktemp("index")
    (folder / "wheels").mkdir()
    for version, files in RELEASES.items():
        write_wheel(folder / "wheels", version, {"__init__.py": "", **files})
    return folder


@pytest.fixture
def toolgraft(home, tmp_path, capsys, monkeypatch):
    use_folder_as_index(home, monkeypatch)
    use_git_identity(monkeypatch)
    monkeypatch.chdir(tmp_path)
    Path("five.diff").write_text(diff("a.py", ORIGINAL, FIXED))
    return partial(run_in_process, capsys, monkeypatch)


@pytest.fixture
def run(toolgraft):
    return partial(toolgraft, "backport", "five.diff", "--out", "out", "--to")


def column(result, key):
    return [target[key] for target in json.loads(result.stdout)["targets"]]


def test_a_range_gets_as_few_files_as_cover_it(toolgraft, run):
    result = run("sglang>=9.1", "--json")
    assert (result.returncode, json.loads(result.stdout)["base"]) == (0, "sglang==9.3")
    assert column(result, "status") == ["carried"] * 3 + ["not-needed"]
    patches = [load_patch(path) for path in sorted(Path("out").iterdir())]
    assert [(each.versions, str(each.fixed_in)) for each in patches] == [
        ("==9.1", "9.4.0"),
        (">=9.2,<=9.3", "9.4.0"),
    ]
    assert toolgraft("patch", "check", "five", "--patch-dir", "out").returncode == 0


def test_the_report_keeps_its_three_claims_apart(run):
    with Path("five.diff").open("a") as file:
        file.write(diff("README.md", "a\n", "b\n"))
    assert run("sglang==9.2", "--from", "sglang==9.3").stdout.splitlines()[1:] == [
        "  left out python/sglang/README.md: documentation",
        "",
        "sglang==9.2: carried (the fix is absent)",
        "  python/sglang/a.py:6 -> :7: exact",
        "  applies: yes; statically checked: passed; tested: no",
        "  wrote out/five-sglang-9.2.patch",
    ]


def test_a_conflict_leaves_a_work_tree_to_finish(toolgraft, run):
    result = run("sglang==9.0")
    assert (result.returncode, list(Path("out").glob("*.patch"))) == (1, [])
    for words in ("-line5 = 5\n", "+line5 = 'five'", "|line5 = 55", "first fits sglang==9.1"):
        assert words in result.stdout
    finish = shlex.split(result.stdout.rpartition("then run: toolgraft ")[2])
    assert_refused(toolgraft(*finish), "conflict markers")

    file = Path("out/five-sglang-9.0/python/sglang/a.py")
    assert git(file.parent, "status", "--porcelain") == "UU python/sglang/a.py\n"
    assert git(file.parent, "show", ":3:./a.py") == FIXED
    file.write_text(FIXED)
    assert "five-sglang-9.0-2" in run("sglang==9.0").stdout
    assert toolgraft(*finish).returncode == 0
    patch = load_patch(Path("out/five.patch"))
    assert patch.purpose == "Backport of five"
    assert (patch.versions, patch.diff) == ("==9.0", diff("a.py", RELEASES["9.0"]["a.py"], FIXED))


def test_another_patch_is_replaced_only_by_force(run):
    assert run("sglang==9.3").returncode == 0
    assert_refused(run("sglang>=9.2,<9.4"), "five-sglang-9.3.patch is in the way")
    assert run("sglang>=9.2,<9.4", "--force").returncode == 0
    assert [path.name for path in Path("out").iterdir()] == ["five-sglang-9.2-9.3.patch"]


def test_presence(toolgraft):
    result = toolgraft("backport", "five.diff", "--to", "sglang>=9.3", "--presence")
    assert result.stdout.split()[-4:] == ["sglang==9.3", "absent", "sglang==9.4.0", "present"]


def test_a_commit_and_a_range_in_a_clone(toolgraft):
    clone = Path("clone")
    Mirror(lambda _: None).open(release("9.3")).export(clone)
    commit_release(clone, "start")
    for subject, text in (("Draft", ORIGINAL.replace("= 5\n", "= 0\n")), ("Spell it", FIXED)):
        (clone / "python/sglang/a.py").write_text(text)
        git(clone, "commit", "-qam", subject)
    git(clone, "tag", "v9.4.0")
    run = partial(toolgraft, "backport", "--repo", clone, "--to", "sglang==9.3", "--out", "out")

    assert json.loads(run("start..", "--json").stdout)["base"] == "sglang==9.4.0"
    patch = load_patch(Path("out/spell-it-sglang-9.3.patch"))
    assert (patch.purpose, patch.diff) == ("Spell it", diff("a.py", ORIGINAL, FIXED))
    assert patch.author == "Test <test@example.invalid>"
    assert patch.upstream_commit == git(clone, "rev-parse", "HEAD").strip()
    assert "+line5 = 0" in load_patch(Path(*column(run("HEAD~", "--json"), "patch"))).diff
    assert_refused(run("nowhere"), "fetch it first")
    assert_refused(run("start"), "has no parent")

    blob = git(clone, "rev-parse", "HEAD:python/sglang/a.py").strip()
    (clone / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    assert "remove" not in assert_refused(run("HEAD"), "a.py is missing", "fetch what it lacks")


@pytest.mark.parametrize(
    ("rounds", "verdict", "status", "is_written"),
    [
        ([(["step-1"], [])] * 3, "passed", 0, True),
        ([(["step-1"], ["step-1"])], "no-effect", 1, True),
        ([([], ["step-1"])] * 3, "failed", 1, False),
        ([(["unstreamed"], ["step-1"]), (["unstreamed"], [])], "passed", 0, True),
    ],
)
def test_the_server_s_verdict(run, monkeypatch, rounds, verdict, status, is_written):
    trial = Trial()
    trial.add("some-case", rounds)
    monkeypatch.setattr("toolgraft_tools.compat.environment.ensure_environment", lambda *_: None)
    monkeypatch.setattr("toolgraft_tools.compat.trial.try_patch", lambda *_: trial)
    result = run("sglang==9.3", "--test", "kimi_k2", "--json")
    assert (column(result, "tested"), result.returncode) == ([verdict], status)
    assert Path("out/five-sglang-9.3.patch").exists() == is_written


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("five.diff --to sglang==9.3", "--out"),
        ("five.diff --to sglang==9.3 --out five.diff/x", "a file is in its way"),
        ("five.diff --to sglang==9.3 --out o --name ../x", "--name takes"),
        ("five.diff --to sglang==9.3 --out o --test nothing", "has no cases"),
        ("five.diff --to sglang==9.3 --out o --from sglang==9.0", "leave out --from"),
        ("five.diff --to sglang==9.3 --out o --from vllm==0.13.0", "give one engine"),
        ("five.diff --to sglang==9.3 vllm==0.13.0 --presence", "one engine"),
        ("five.diff --parser x --from sglang==9.3 --to sglang==9.2 --out o", "Give either"),
        ("--parser x --to sglang==9.2 --out o", "with --from"),
        ("--parser x --from sglang==9.3 --to sglang==9.2 --out o", "no table of parsers"),
        ("five.diff --to sglang=9.3 --presence", "not a release or a range"),
        ("five.diff --to sglang>10 --presence", "No release is in the range"),
        ("five.diff --to sglang==9.9 --presence", "the nearest are"),
        ("five.diff --to tgi==1 --presence", "Unknown engine"),
        ("six.diff --to sglang==9.3 --presence", "is not a file, URL or pull request"),
        ("http://[127.0.0.1/x.diff --to sglang==9.3 --presence", "address is not valid"),
    ],
)
def test_bad_input(toolgraft, arguments, complaint):
    assert_refused(toolgraft("backport", *arguments.split()), complaint)


def test_standard_input_that_is_closed(toolgraft, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    assert_refused(toolgraft("backport", "-", "--to", "sglang==9.3", "--presence"), "is not a file")
