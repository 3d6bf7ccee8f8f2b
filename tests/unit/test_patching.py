"""The patch manager, on a small package. tests/engines has the same on real trees."""

import difflib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import assert_refused, cli, install_plugin
from toolgraft import ToolgraftError, UsageError
from toolgraft._registry import installed
from toolgraft.patching import find, manager
from toolgraft.patching.patch import load_patch
from toolgraft.patching.tree import Tree

ORIGINAL = "".join(f"line{number} = {number}\n" for number in range(20))
FIXED = ORIGINAL.replace("= 5\n", "= 'five'\n")
FIXED_TWICE = FIXED.replace("'five'", "'FIVE'")


def diff(path, old, new):
    path = f"python/sglang/{path}"
    names = f"a/{path}" if old else "/dev/null", f"b/{path}" if new else "/dev/null"
    mode = "" if old and new else f"{'deleted' if old else 'new'} file mode 100644\n"
    lines = difflib.unified_diff(old.splitlines(True), new.splitlines(True), *names)
    ended = (
        line if line[-1] == "\n" else line + "\n\\ No newline at end of file\n" for line in lines
    )
    return f"diff --git a/{path} b/{path}\n{mode}{''.join(ended)}"


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def states(statuses):
    return {status.patch.name: status.state for status in statuses}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "checkout" / "python"
    (root / "sglang").mkdir(parents=True)
    for name in ("__init__.py", "a.py", "b.py"):
        (root / "sglang" / name).write_text(ORIGINAL)
    return Tree(installed().release("sglang==0.1.0"), root)


@pytest.fixture
def make(tmp_path):
    def make(name, body, **header):
        header = {"format": 1, "engine": "sglang", "purpose": "Test", "versions": "<0.2", **header}
        lines = [
            f"{key} = {json.dumps(value)}\n" for key, value in {"name": name, **header}.items()
        ]
        path = tmp_path / "test.patch"
        path.write_text("".join(lines) + "\n" + body)
        return load_patch(path)

    return make


@pytest.fixture
def patches(make):
    """The second changes the lines of the first, and their names sort the other way."""
    files = diff("new.py", "", "x = 1") + diff("b.py", ORIGINAL, "")
    return [
        make("first", diff("a.py", ORIGINAL, FIXED)),
        make("a-second", diff("a.py", FIXED, FIXED_TWICE) + files, requires=["first"]),
    ]


def test_apply_and_revert_are_idempotent_and_exact(tree, patches):
    before, package = snapshot(tree.root), tree.root / "sglang"
    assert set(states(manager.status(tree, patches)).values()) == {"not-applied"}
    assert snapshot(tree.root) == before

    assert [status.changed for status in manager.apply(tree, patches)] == [True, True]
    assert [status.changed for status in manager.apply(tree, patches)] == [False, False]
    assert set(states(manager.status(tree, patches)).values()) == {"applied"}
    assert (package / "a.py").read_text() == FIXED_TWICE
    assert (package / "new.py").read_text() == "x = 1"
    assert not (package / "b.py").exists()

    assert [status.changed for status in manager.revert(tree, patches)] == [True, True]
    assert [status.changed for status in manager.revert(tree, patches)] == [False, False]
    assert snapshot(tree.root) == before


def test_requirements_come_along_and_cannot_be_taken_away(tree, patches):
    assert list(states(manager.apply(tree, patches, ["a-second"]))) == ["first", "a-second"]
    with pytest.raises(UsageError, match="a-second requires first"):
        manager.revert(tree, patches, ["first"])
    manager.revert(tree, patches, ["a-second"])
    assert states(manager.status(tree, patches)) == {"first": "applied", "a-second": "not-applied"}


def test_one_conflict_stops_the_whole_series(tree, patches):
    (tree.root / "sglang" / "b.py").write_text("edited\n")
    before = snapshot(tree.root)
    with pytest.raises(manager.Conflict, match="a-second does not fit"):
        manager.apply(tree, patches)
    assert snapshot(tree.root) == before
    assert states(manager.status(tree, patches)) == {"first": "not-applied", "a-second": "conflict"}


def test_other_edits_survive_and_edits_to_a_patch_are_a_conflict(tree, patches):
    file, first = tree.root / "sglang" / "a.py", patches[:1]
    manager.apply(tree, first)
    file.write_text(FIXED.replace("five", "mine"))
    assert states(manager.status(tree, first)) == {"first": "edited"}
    with pytest.raises(manager.Conflict, match="edited after it was applied"):
        manager.revert(tree, first)
    file.write_text("mine = 1\n" + FIXED)
    manager.revert(tree, first)
    assert file.read_text() == "mine = 1\n" + ORIGINAL


def test_revert_does_not_call_a_half_applied_patch_gone(tree, make):
    patch = make("both", diff("a.py", ORIGINAL, FIXED) + diff("b.py", ORIGINAL, FIXED))
    (tree.root / "sglang" / "a.py").write_text(FIXED)
    assert states(manager.revert(tree, [patch])) == {"both": "conflict"}


def test_a_misstated_version_does_not_cost_the_record(tree, patches):
    manager.apply(tree, patches[:1])
    manager.revert(Tree(installed().release("sglang==5"), tree.root), [])
    assert states(manager.status(tree, [])) == {"first": "applied"}


def test_a_damaged_journal(tree, patches):
    (tree.root / ".toolgraft" / "pending").mkdir(parents=True)
    (tree.root / ".toolgraft" / "pending" / "journal.json").touch()
    with pytest.raises(ToolgraftError, match="is damaged"):
        manager.status(tree, patches)


def test_a_reinstalled_engine_is_not_reported_as_patched(tree, patches):
    manager.apply(tree, patches)
    for name in ("a.py", "b.py"):
        (tree.root / "sglang" / name).write_text(ORIGINAL)
    (tree.root / "sglang" / "new.py").unlink()
    assert set(states(manager.status(tree, patches)).values()) == {"not-applied"}
    assert [status.changed for status in manager.apply(tree, patches)] == [True, True]


def test_a_revised_or_withdrawn_patch_can_still_be_taken_off(tree, patches, make):
    manager.apply(tree, patches[:1])
    revised = [make("first", diff("a.py", ORIGINAL, FIXED_TWICE))]
    assert states(manager.status(tree, revised)) == {"first": "outdated"}
    manager.apply(tree, revised)
    assert (tree.root / "sglang" / "a.py").read_text() == FIXED_TWICE
    manager.revert(tree, [])
    assert (tree.root / "sglang" / "a.py").read_text() == ORIGINAL


def test_patches_for_other_versions(tree, make):
    body = diff("a.py", ORIGINAL, FIXED)
    patches = [make("old", body, versions="<0.1", fixed_in="0.1"), make("new", body, versions=">1")]
    assert states(manager.status(tree, patches)) == {"old": "upstream", "new": "other-version"}
    assert manager.apply(tree, patches) == []
    with pytest.raises(UsageError, match="new is for versions >1"):
        manager.apply(tree, patches, ["new"])


def test_hard_links_modes_and_bytecode(tree, patches, tmp_path):
    file = tree.root / "sglang" / "a.py"
    file.chmod(0o750)
    os.link(file, tmp_path / "cache")
    bytecode = file.parent / "__pycache__" / "a.cpython-311.pyc"
    bytecode.parent.mkdir()
    bytecode.touch()
    manager.apply(tree, patches)
    assert (tmp_path / "cache").read_text() == ORIGINAL
    assert file.stat().st_mode & 0o777 == 0o750
    assert not bytecode.exists()


def test_no_surrounding_repository_or_git_setting_matters(tree, make, tmp_path, monkeypatch):
    git(tmp_path, "init")
    (tmp_path / ".gitconfig").write_text("[core]\nautocrlf = true\n[apply]\nwhitespace = fix\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    spaced = FIXED.replace("'five'", "'five'  ")
    manager.apply(tree, [make("first", diff("a.py", ORIGINAL, spaced))])
    assert (tree.root / "sglang" / "a.py").read_bytes() == spaced.encode()


@pytest.mark.parametrize("path", ["../outside.py", "link/outside.py"])
def test_a_patch_cannot_write_outside_the_package(tree, make, path):
    (tree.root / "sglang" / "link").symlink_to(tree.root)
    with pytest.raises(UsageError, match="only files under python/sglang/"):
        manager.apply(tree, [make("escape", diff(path, "", "x\n"))])
    assert not (tree.root / "outside.py").exists()


@pytest.mark.parametrize("renames", range(5))
def test_the_next_run_recovers_from_a_kill(tree, patches, renames):
    if (child := os.fork()) == 0:
        replace, allowed = Path.replace, iter(range(renames))
        Path.replace = lambda *paths: (
            os._exit(9) if next(allowed, None) is None else replace(*paths)
        )
        try:
            manager.apply(tree, patches)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    expected = "applied" if renames > 1 else "not-applied"
    assert set(states(manager.status(tree, patches)).values()) == {expected}


def test_a_read_only_tree_is_left_alone(tree, patches, monkeypatch):
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # modes do not stop root
    before = snapshot(tree.root)
    with pytest.raises(ToolgraftError, match="is not writable"):
        manager.apply(tree, patches)
    assert snapshot(tree.root) == before


@pytest.mark.parametrize(
    ("header", "body", "complaint"),
    [
        ({"format": 2}, None, "format = 1"),
        ({"versions": "0.1"}, None, "Invalid specifier"),
        ({"requires": "first"}, None, "list of strings"),
        ({"require": []}, None, "unknown key"),
        ({}, "", "diff --git"),
        ({}, diff("a.py", ORIGINAL, FIXED)[:-20], "shorter than its header"),
        ({}, "diff --git a/x b/y\nrename from x\nrename to y\n", "no part of a change"),
        ({}, "diff --git a/x b/x\nnew file mode 120000\n", "no part of a change"),
    ],
)
def test_invalid_patch_files(make, header, body, complaint):
    with pytest.raises(UsageError, match=complaint):
        make("first", diff("a.py", ORIGINAL, FIXED) if body is None else body, **header)


def test_a_patch_file_saved_on_windows(patches, tmp_path):
    path = tmp_path / "windows.patch"
    path.write_bytes(patches[0].text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_patch(path).diff == patches[0].diff


def test_the_version_comes_from_tags_or_metadata_or_the_user(tree, monkeypatch):
    checkout, engines = tree.root.parent, installed().engines.values()
    with pytest.raises(UsageError, match="--engine sglang==VERSION"):
        find.in_folder(checkout, engines, None)
    assert find.in_folder(checkout, engines, tree.release) == [tree]

    (tree.root / "sglang-0.1.0.dist-info").mkdir()
    (tree.root / "sglang-0.1.0.dist-info" / "METADATA").write_text("Name: sglang\nVersion: 0.1.0\n")
    assert find.in_folder(tree.root, engines, None) == [tree]
    monkeypatch.setenv("PYTHONPATH", str(tree.root))
    assert tree in find.in_environment(sys.executable, engines, None)

    git(checkout, "init")
    git(checkout, "commit", "--allow-empty", "-m", "Release")
    git(checkout, "tag", "v0.1.5")
    git(checkout, "commit", "--allow-empty", "-m", "Later")
    assert str(find.in_folder(checkout, engines, None)[0].release) == "sglang==0.1.5"


def test_the_commands_on_a_checkout(tree, patches, tmp_path):
    checkout = tree.root.parent
    for command in (["init"], ["add", "."], ["commit", "-m", "Release"], ["tag", "v0.1.0"]):
        git(checkout, *command)
    (tmp_path / "test.patch").write_text(patches[0].text)
    hook = f"def toolgraft_patch_dirs(): yield {str(tmp_path)!r}"
    install_plugin(tmp_path, "team", f"import toolgraft\n@toolgraft.hookimpl\n{hook}")

    def run(*arguments, **variables):
        return cli("patch", *arguments, "--target", checkout, PYTHONPATH=tmp_path, **variables)

    assert_refused(run("apply", PATH=""), "install git")
    assert_refused(run("apply", "frist"), "Unknown patch 'frist'")
    (target,) = json.loads(run("apply", "--json").stdout)["targets"]
    assert [(each["name"], each["state"]) for each in target["patches"]] == [("first", "applied")]
    assert git(checkout, "status", "--short") == " M python/sglang/a.py\n"
    assert run("revert", "first").returncode == 0
    assert git(checkout, "status", "--short", "--ignored") == ""

    (tree.root / "sglang" / "a.py").write_text("edited\n")
    result = run("apply")
    assert (result.returncode, "nothing was changed" in result.stderr) == (1, True)
    assert run("status").returncode == 1
