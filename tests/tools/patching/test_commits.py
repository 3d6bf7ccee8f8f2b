"""`--commit` on a checkout."""

import os
import signal
import sys

import pytest

from patch_support import FIXED, ORIGINAL, commit_release, diff, git, outcome, snapshot, start
from toolgraft import ToolgraftError, UsageError
from toolgraft_tools.patching import manager


@pytest.fixture
def checkout(tree):
    commit_release(tree.root.parent, "v0.1.0")
    return tree.root.parent


def subjects(checkout):
    return git(checkout, "log", "--reverse", "--format=%s", "v0.1.0..").splitlines()


def changed_lines(checkout, *arguments):
    lines = git(checkout, "diff", "-U0", *arguments).splitlines()
    return [line for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")]


def test_a_commit_for_each_patch_and_no_other_edit_in_any(tree, patches, checkout):
    file = tree.package / "a.py"
    file.write_text(ORIGINAL + "staged = 1\n")
    git(checkout, "add", ".")
    file.write_text(ORIGINAL + "staged = 1\nunstaged = 1\n")

    for operation in (manager.apply, manager.revert):
        assert all(status.committed for status in operation(tree, patches, commit=True))
        assert not any(status.committed for status in operation(tree, patches, commit=True))
        assert changed_lines(checkout, "--cached") == ["+staged = 1"]
        assert changed_lines(checkout) == ["+unstaged = 1"]
    assert subjects(checkout) == [
        "Apply patch first",
        "Apply patch a-second",
        "Revert patch a-second",
        "Revert patch first",
    ]
    assert changed_lines(checkout, "HEAD~4", "HEAD~3") == ["-line5 = 5", "+line5 = 'five'"]
    assert git(checkout, "diff", "v0.1.0", "HEAD") == ""


def test_patches_that_are_applied_and_not_committed(tree, patches, checkout):
    manager.apply(tree, patches)
    assert all(each.committed for each in manager.apply(tree, patches, commit=True, dry_run=True))
    assert subjects(checkout) == []
    manager.apply(tree, patches, commit=True)
    assert (len(subjects(checkout)), git(checkout, "status", "--short")) == (2, "")


@pytest.mark.parametrize("command", ["commit-tree", "update-ref"])
def test_the_next_run_commits_after_a_kill(tree, patches, checkout, command):
    def kill_before_the_command(event, arguments):
        if event == "subprocess.Popen" and command in arguments[1]:
            os.kill(os.getpid(), signal.SIGKILL)

    def run():
        sys.addaudithook(kill_before_the_command)
        manager.apply(tree, patches, commit=True)

    assert outcome(start(run)) == -signal.SIGKILL
    manager.apply(tree, patches, commit=True)
    assert (len(subjects(checkout)), git(checkout, "status", "--short")) == (2, "")


def test_revisions_that_only_fit_together_share_a_commit(tree, patches, checkout, make):
    manager.apply(tree, patches, commit=True)
    one, two = FIXED.replace("five", "1"), FIXED.replace("five", "2")
    revised = [
        make("first", diff("a.py", ORIGINAL, one)),
        make("a-second", diff("a.py", one, two), requires=["first"]),
    ]
    manager.apply(tree, revised, commit=True)
    assert subjects(checkout)[2:] == ["Update patch first"]
    assert git(checkout, "show", "HEAD:python/sglang/a.py") == two
    assert git(checkout, "status", "--short") == ""


@pytest.mark.parametrize("lock", ["index.lock", "HEAD.lock", "MERGE_HEAD"])
def test_no_commit_means_no_change(tree, patches, checkout, lock):
    before = snapshot(tree.root)
    (checkout / ".git" / lock).touch()
    with pytest.raises(ToolgraftError, match=lock):
        manager.apply(tree, patches, commit=True)
    (checkout / ".git" / lock).unlink()
    assert snapshot(tree.root) == before
    assert (subjects(checkout), git(checkout, "status", "--short")) == ([], "")


def test_a_patch_that_fits_only_uncommitted_edits(tree, patches, checkout, make):
    (tree.package / "a.py").write_text(FIXED)
    with pytest.raises(manager.Conflict, match="HEAD"):
        manager.apply(tree, [make("on-top", patches[1].diff)], commit=True)
    assert tree.read("python/sglang/a.py") == FIXED


def test_git_needs_a_name(tree, patches, checkout, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_NAME", "")
    with pytest.raises(UsageError, match=r"user\.name"):
        manager.apply(tree, patches, commit=True)


def test_only_a_checkout_can_commit(tree, patches):
    with pytest.raises(UsageError, match="not a git checkout"):
        manager.apply(tree, patches, commit=True)


def test_a_hook_of_another_repository_does_not_leak_its_index(tree, patches, checkout, monkeypatch):
    with monkeypatch.context() as hook:
        hook.setenv("GIT_INDEX_FILE", str(checkout.parent / "index"))
        manager.apply(tree, patches, ["first"], commit=True)
    assert subjects(checkout) == ["Apply patch first"]
    assert git(checkout, "status", "--short") == ""
