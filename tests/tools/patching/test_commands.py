"""The `patch` commands, as a user runs them."""

import json
from functools import partial

import pytest

from patch_support import (
    FIXED,
    FIXED_TWICE,
    ORIGINAL,
    commit_release,
    diff,
    git,
    record_installation,
    run_in_process,
    snapshot,
    use_folder_as_index,
    write_wheel,
)
from support import assert_refused, cli, install_plugin
from toolgraft._patches.patch import load_patch
from toolgraft_tools.patching.patch_writer import save_patches, with_header


@pytest.fixture
def run(capsys, monkeypatch):
    return partial(run_in_process, capsys, monkeypatch, "patch")


@pytest.fixture
def checkout(tree, monkeypatch):
    commit_release(tree.root.parent, "v0.1.0")
    monkeypatch.chdir(tree.root.parent)
    return tree.root.parent


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Puts a release in a package index that is only a folder."""
    wheels = use_folder_as_index(tmp_path, monkeypatch)

    def publish(version, text):
        write_wheel(wheels, version, {"__init__.py": ORIGINAL, "a.py": text, "b.py": ORIGINAL})

    return publish


def rows(result):
    (target,) = json.loads(result.stdout)["targets"]
    return {each["name"]: each["state"] for each in target["patches"] if each["purpose"] == "Test"}


def test_a_folder_by_hook_and_a_tree_without_git(tree, patches, folder, tmp_path):
    hook = f"def toolgraft_patch_dirs(): yield {str(folder)!r}"
    install_plugin(tmp_path, "team", f"import toolgraft\n@toolgraft.hookimpl\n{hook}")
    record_installation(tree.root, tree.release)
    result = cli("patch", "apply", "--json", PYTHONPATH=f"{tmp_path}:{tree.root}", PATH="")
    assert rows(result) == {"first": "applied", "a-second": "applied"}
    assert tree.read("python/sglang/a.py") == FIXED_TWICE

    strict = "patch", "status", "--target", tree.root, "--strict", "--json"
    assert cli(*strict, PYTHONPATH=str(tmp_path)).returncode == 0
    save_patches({folder / "old.patch": with_header(patches[0], name="old", versions="<0.1")})
    result = cli(*strict, PYTHONPATH=str(tmp_path))
    (target,) = json.loads(result.stdout)["targets"]
    assert (result.returncode, target["left_behind"]) == (1, ["old"])


def test_a_folder_by_option_on_a_checkout(tree, patches, folder, checkout, run):
    where = "--target", ".", "--patch-dir", folder, "--patch-dir", f"{folder}/."
    assert_refused(run("apply", "frist", *where), "Unknown patch 'frist'")
    assert "applied (would be changed)" in run("apply", "first", "--dry-run", *where).stdout
    assert git(checkout, "status", "--short", "--ignored") == ""
    assert rows(run("apply", "first", "--json", *where)) == {"first": "applied"}
    assert git(checkout, "status", "--short") == " M python/sglang/a.py\n"
    assert run("revert", "--target", ".").returncode == 0
    assert git(checkout, "status", "--short", "--ignored") == ""

    (tree.package / "a.py").write_text("edited\n")
    result = run("apply", *where)
    assert (result.returncode, "nothing was changed" in result.stderr) == (1, True)
    assert run("status", *where).returncode == 1


def test_mistakes_that_would_change_nothing_are_named(make, folder, checkout, run):
    where = "--target", ".", "--patch-dir", folder
    assert_refused(run("apply", *where), "not a folder with .patch files")
    assert_refused(run("apply", "--python", ""), "--python is empty")
    make("typo", diff("a.py", ORIGINAL, FIXED), engine="SGLang")
    assert_refused(run("apply", *where), "unknown engine 'SGLang'")
    make("typo", diff("a.py", ORIGINAL, FIXED), versions="==0.10")
    assert "typo" in run("apply", *where).stderr


def test_an_own_patch_overrides_a_shipped_one(tree, make, folder, run):
    make("plugin-loader", diff("a.py", ORIGINAL, FIXED), versions="==0.5.9", purpose="\x1b[2J")
    where = "--target", tree.root, "--engine", "sglang==0.5.9", "--patch-dir", folder
    result = run("apply", "plugin-loader", *where)
    assert tree.read("python/sglang/a.py") == FIXED
    assert "\\u001b[2J" in result.stdout


def test_a_conflict_in_one_engine_stops_the_other(tree, patches, folder, run):
    record_installation(tree.root, tree.release)
    (tree.root / "vllm").mkdir()
    (tree.root / "vllm" / "__init__.py").touch()
    (tree.root / "vllm" / "_version.py").write_text("__version__ = '0.13.0'\n")
    before = snapshot(tree.root)
    assert run("apply", "--target", tree.root, "--patch-dir", folder).returncode == 1
    assert snapshot(tree.root) == before


def test_new_takes_edits_and_new_and_deleted_files(tree, checkout, folder, run):
    (checkout / "notes").write_text("x\n")
    git(checkout, "add", "notes")
    for name, text in (("a.py", FIXED), ("empty.py", ""), ("a.py.orig", ORIGINAL)):
        (tree.package / name).write_text(text)
    (tree.package / "b.py").unlink()
    result = run("new", "mine", "--target", ".", "--out", folder, "--purpose", "Test")
    assert "cannot go in the patch: notes" in result.stderr
    patch = load_patch(folder / "mine.patch")
    assert patch.versions == "==0.1.0"
    assert patch.paths == [f"python/sglang/{name}.py" for name in ("a", "b", "empty")]
    assert_refused(run("new", "mine", "--target", ".", "--out", folder), "--force")

    edited = snapshot(tree.package)
    assert run("revert", "--target", ".", "--patch-dir", folder).returncode == 0
    assert git(checkout, "status", "--short", "python") == "?? python/sglang/a.py.orig\n"
    git(checkout, "apply", patch.path)
    assert snapshot(tree.package) == edited


@pytest.mark.parametrize("commit", [[], ["--commit"]])
def test_new_leaves_out_applied_patches_and_requires_those_it_needs(
    tree, checkout, folder, make, run, commit
):
    make("first", diff("a.py", ORIGINAL, FIXED))
    make("apart", diff("a.py", ORIGINAL, ORIGINAL.replace("= 15", "= 'x'")))
    where = "--target", ".", "--patch-dir", folder
    run("apply", *where, *commit)
    file = tree.package / "a.py"
    file.write_text(file.read_text().replace("five", "FIVE"))
    assert run("new", "second", *where, "--out", folder, "--purpose", "Test").returncode == 0
    patch = load_patch(folder / "second.patch")
    assert (patch.requires, patch.diff) == (("first",), diff("a.py", FIXED, FIXED_TWICE))
    assert set(rows(run("status", *where, "--json")).values()) == {"applied"}


def test_new_under_an_applied_patch_s_name_revises_it(tree, checkout, folder, make, run):
    make("first", diff("a.py", ORIGINAL, FIXED), upstream="link")
    where = "--target", ".", "--patch-dir", folder
    run("apply", *where)
    (tree.package / "a.py").write_text(FIXED_TWICE)
    assert rows(run("status", *where, "--json")) == {"first": "edited"}
    run("new", "first", *where, "--out", folder, "--force")
    patch = load_patch(folder / "first.patch")
    assert (patch.upstream, patch.versions) == ("link", "<0.2")
    assert patch.diff == diff("a.py", ORIGINAL, FIXED_TWICE)
    assert rows(run("status", *where, "--json")) == {"first": "applied"}


def test_new_from_commits_in_a_work_tree_of_the_package_alone(tree, folder, run):
    commit_release(tree.root, "v0.1.0")
    for name in ("a.py", "b.py"):
        (tree.package / name).write_text(FIXED)
    git(tree.root, "commit", "-am", "Mine")
    command = "new", "mine", "--target", tree.root, "--out", folder / "x.patch"
    assert_refused(run(*command), "has no edits", "--base")
    run(*command, "--base", "v0.1.0", "--only", "sglang/b.py")
    assert load_patch(folder / "x.patch").diff == diff("b.py", ORIGINAL, FIXED)


def test_new_from_an_installed_package(tree, folder, publish, run):
    (tree.package / "chat.jinja").write_text("stock")
    record_installation(tree.root, tree.release)
    publish("0.1.0", ORIGINAL)
    (tree.package / "chat.jinja").write_text("edited")
    (tree.package / "a.py").write_text(FIXED)
    command = "new", "mine", "--target", tree.root, "--out", folder, "--force"
    assert json.loads(run(*command, "--json").stdout)["left_out"] == ["python/sglang/chat.jinja"]
    assert load_patch(folder / "mine.patch").diff == diff("a.py", ORIGINAL, FIXED)

    record_installation(tree.root, tree.release)  # now it is somebody's own build
    (tree.package / "a.py").write_text(FIXED_TWICE)
    assert_refused(run(*command), "did not come from the published sglang==0.1.0")


@pytest.mark.parametrize(
    ("content", "arguments", "complaint"),
    [
        (b"<<<<<<< ours\n", ["mine"], "conflict markers"),
        (b"def (\n", ["mine"], "a.py:1 does not compile"),
        (b"# coding: latin-1\n# \xe9\n", ["mine"], "not UTF-8"),
        (b"x = 1\n", ["../Mine"], "lower-case letters"),
        (b"x = 1\n", ["mine", "--versions", "new"], "Invalid specifier"),
        (b"x = 1\n", ["mine", "--versions", ">1"], "excludes sglang==0.1.0"),
        (b"x = 1\n", ["mine", "--base=--all"], "has no commit"),
        (b"x = 1\n", ["mine", "--only", "sglang/b.py"], "has no edits"),
    ],
)
def test_new_refuses(tree, checkout, folder, run, content, arguments, complaint):
    (tree.package / "a.py").write_bytes(content)
    assert_refused(run("new", *arguments, "--target", ".", "--out", folder), complaint)
    assert list(folder.iterdir()) == []


def test_check(make, folder, publish, run):
    for version, text in enumerate([ORIGINAL, "x = 1\n" + ORIGINAL, "x = 1\n", FIXED]):
        publish(f"9.{version}", text)
    body = diff("a.py", ORIGINAL, FIXED)
    make("good", body, versions=">=9,<9.2", fixed_in="9.3")
    make("on-top", diff("a.py", FIXED, FIXED_TWICE), versions="==9.0", requires=["good"])
    make("rival", diff("a.py", ORIGINAL, FIXED_TWICE), versions="==9.1")
    make("too-wide", body, versions=">=9.2", fixed_in="9.3")
    make("broken", diff("b.py", ORIGINAL, ORIGINAL + "def (\n"), versions="==9.0", requires=["x"])
    make("unused", body, versions="==8")
    make("outside", diff("../setup.py", "", "x\n"), versions="==9.0")

    result = run("check", "--patch-dir", folder, "--json", *(p.stem for p in folder.iterdir()))
    reports = {each["name"]: each for each in json.loads(result.stdout)["patches"]}
    faults = {
        name: [*each["problems"], *(r["detail"] for r in each["releases"] if not r["fits"])]
        for name, each in reports.items()
    }
    assert "only files under python/sglang/" in faults.pop("outside")[0]
    assert faults == {
        "good": [],
        "on-top": [],
        "rival": ["it does not fit after good"],
        "too-wide": [
            "its range has 9.3, though it is fixed in 9.3",
            "the hunk for python/sglang/a.py:3 does not match",
            "the release already has it",
        ],
        "broken": [
            "it requires the unknown patch x",
            "python/sglang/b.py:21 does not compile (invalid syntax)",
        ],
        "unused": ["no known release is in its range"],
    }
    assert (result.returncode, reports["good"]["uncovered"]) == (1, ["9.2"])

    result = run("check", "good", "--patch-dir", folder, "--offline", "--engine", "sglang>=9.1")
    assert (result.returncode, "1 of 1" in result.stdout) == (0, True)
    assert_refused(run("check", "--engine", "sglang==7"), "No release of sglang")
    assert_refused(run("check", "--engine", "sglang=7"), "PEP 440")


def test_own_patches_that_are_all_for_another_engine_are_mentioned(run, checkout, make, folder):
    def said():
        return run("apply", "--target", checkout, "--patch-dir", folder).stderr

    make("other", diff("a.py", ORIGINAL, FIXED).replace("python/sglang", "vllm"), engine="vllm")
    assert "Your patches were skipped, as they are for vllm." in said()
    make("first", diff("a.py", ORIGINAL, FIXED))
    assert "Your patches" not in said()
