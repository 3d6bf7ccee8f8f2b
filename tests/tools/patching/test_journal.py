"""Whatever goes wrong during a run, the tree is consistent or the next run recovers it."""

import ctypes
import errno
import itertools
import json
import os
import resource
import shutil
import signal
import time
from functools import partial
from pathlib import Path

import pytest

from patch_support import (
    DONE,
    NEVER_STRUCK,
    REFUSED,
    SGLANG,
    SMALL,
    VLLM,
    on_each_write,
    outcome,
    record_installation,
    rewrite,
    snapshot,
    start,
    states,
    struck_at,
)
from toolgraft import ToolgraftError
from toolgraft._patches.tree import Tree, read_bytes
from toolgraft._registry import installed
from toolgraft_tools.patching import manager
from toolgraft_tools.patching.journal import Edit, Journal, digest, state_folder


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fail(number=errno.ENOSPC):
    raise OSError(number, os.strerror(number))


def interrupt():
    raise KeyboardInterrupt


class Change:
    """An apply or a revert that can be run again and again from the same start."""

    def __init__(self, site, operation, monkeypatch):
        self.tree, patches = site.tree, site.patches
        self._files = {self.tree.locate(path) for patch in patches for path in patch.paths}
        monkeypatch.setattr(os, "fsync", lambda _: None)
        if operation is manager.revert:
            manager.apply(self.tree, patches)
        self._at_start, self.old = snapshot(self.tree.root), self.now()
        # The edits are worked out once, since only their writing is under test.
        with monkeypatch.context() as spy:
            spy.setattr(Journal, "write", lambda _, edits: setattr(self, "edits", edits))
            operation(self.tree, patches)
        self.run()
        self.new = self.now()

    def run(self):
        Journal(self.tree).write(self.edits)

    def now(self):
        listings = {path: set(path.parent.glob("*")) for path in self._files}
        return (
            {path: read_bytes(path) for path in self._files},
            listings,
            snapshot(state_folder(self.tree)),
        )

    def strike_each_step(self, fault, action=None):
        """Yields the outcome of each struck run."""
        for step in itertools.count():
            self._rewind()
            result = struck_at(step, fault, action or self.run)
            if result == NEVER_STRUCK:
                break
            yield result
        self._rewind()
        assert snapshot(self.tree.root) == self._at_start
        assert step >= 3 * len(self.edits)  # each is staged, put in place and tidied

    def _rewind(self):
        if self.now() != self.old:
            undo = [Edit(edit.path, edit.new, edit.old) for edit in self.edits]
            Journal(self.tree).write(undo)


@pytest.fixture
def change(site, monkeypatch):
    return Change(site, manager.apply, monkeypatch)


@pytest.mark.parametrize(
    ("site", "operation"),
    [
        (SMALL, manager.apply),
        (SMALL, manager.revert),
        pytest.param(*VLLM.values, manager.apply, marks=VLLM.marks),
        pytest.param(*SGLANG.values, manager.revert, marks=SGLANG.marks),
    ],
    indirect=["site"],
)
def test_a_kill_at_every_step(site, operation, monkeypatch):
    change, ends = Change(site, operation, monkeypatch), []
    for result in change.strike_each_step(kill):
        assert result == -signal.SIGKILL
        Journal(change.tree).recover()
        ends.append([change.old, change.new].index(change.now()))
    assert ends == sorted(ends)  # there is one commit point
    assert set(ends) == {0, 1}


@pytest.mark.parametrize("site", [SMALL], indirect=True)
def test_a_failed_write_at_every_step(change):
    for result in change.strike_each_step(fail):
        files = change.now()[0]
        assert files == {REFUSED: change.old, DONE: change.new}[result][0]
        Journal(change.tree).recover()
        assert change.now()[0] == files


@pytest.mark.parametrize("site", [SMALL], indirect=True)
def test_ctrl_c_at_every_step(change):
    for _ in change.strike_each_step(interrupt):
        assert change.now()[0] in (change.old[0], change.new[0])
        Journal(change.tree).recover()


@pytest.mark.parametrize("site", [SMALL], indirect=True)
def test_a_kill_at_every_step_of_undoing(change):
    def give_up_at_the_end():
        with pytest.raises(ToolgraftError, match="nothing was changed"):
            Journal(change.tree).write(change.edits, then=fail)

    for _ in change.strike_each_step(kill, give_up_at_the_end):
        Journal(change.tree).recover()
        assert change.now() in (change.old, change.new)


def kill_halfway(site):
    """After the first file has been replaced, and before the others."""
    original = site.file.read_bytes()

    def run():
        on_each_write(lambda *_: site.file.read_bytes() != original and kill())
        manager.apply(site.tree, site.patches)

    assert outcome(start(run)) == -signal.SIGKILL
    assert not (site.tree.package / "added").exists()


def test_any_command_but_a_dry_run_recovers(site):
    kill_halfway(site)
    halfway = snapshot(site.tree.root)
    with pytest.raises(ToolgraftError, match="was interrupted"):
        manager.apply(site.tree, site.patches, dry_run=True)
    assert snapshot(site.tree.root) == halfway
    assert set(states(manager.status(site.tree, site.patches)).values()) == {"applied"}


def test_a_reinstall_after_a_kill(site):
    before, original = snapshot(site.tree.root), site.file.read_text()
    kill_halfway(site)
    rewrite(site.file, original)
    assert set(states(manager.status(site.tree, site.patches)).values()) == {"not-applied"}
    assert snapshot(site.tree.root) == before


@pytest.mark.parametrize("site", [SMALL], indirect=True)
def test_an_upgrade_after_a_kill_keeps_upstream_s_identical_fix(site):
    kill_halfway(site)
    fixed, newer = site.file.read_text(), installed().release("sglang==0.1.1")
    rewrite(site.tree.package / "b.py", "newer = 1\n")
    record_installation(site.tree.root, newer)
    assert states(manager.status(Tree(newer, site.tree.root), site.patches))["first"] == "upstream"
    assert site.file.read_text() == fixed


def test_a_full_disk(site):
    before = snapshot(site.tree.root)

    def run():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))  # writes stop partway
        with pytest.raises(ToolgraftError, match=r"File too large.*nothing was changed"):
            manager.apply(site.tree, site.patches)

    assert outcome(start(run)) == DONE
    assert snapshot(site.tree.root) == before


def without_root_s_powers():
    if os.geteuid() == 0:
        header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, nothing) == 0


@pytest.mark.parametrize("part", ["root", "folder"])
def test_a_read_only_tree(site, part):
    before, locked = (
        snapshot(site.tree.root),
        site.tree.root if part == "root" else site.file.parent,
    )

    def run():
        without_root_s_powers()
        assert set(states(manager.status(site.tree, site.patches)).values()) == {"not-applied"}
        for dry_run in (True, False):
            with pytest.raises(ToolgraftError, match=f"{locked} is not writable"):
                manager.apply(site.tree, site.patches, dry_run=dry_run)

    locked.chmod(0o555)
    assert outcome(start(run)) == DONE
    locked.chmod(0o755)
    assert snapshot(site.tree.root) == before


def test_a_read_only_tree_that_has_its_patches_is_fine(tree, patches):
    manager.apply(tree, patches)
    shutil.rmtree(state_folder(tree))

    def run():
        without_root_s_powers()
        assert [status.changed for status in manager.apply(tree, patches)] == [False, False]

    tree.root.chmod(0o555)
    assert outcome(start(run)) == DONE
    tree.root.chmod(0o755)


def test_a_file_that_cannot_be_replaced_undoes_the_others(site):
    """As when it is mounted into a container on its own."""
    before, last = snapshot(site.tree.root), str(site.tree.locate(site.patches[-1].paths[-1]))

    def run():
        on_each_write(
            lambda _, event, path: (event, path) == ("os.remove", last) and fail(errno.EBUSY)
        )
        manager.apply(site.tree, site.patches)

    assert outcome(start(run)) == REFUSED
    assert snapshot(site.tree.root) == before


def test_a_package_on_another_file_system(tree, patches, monkeypatch):
    before, replace = snapshot(tree.root), Path.replace

    def within_one_file_system(source, path):
        if (tree.package in source.parents) != (tree.package in path.parents):
            fail(errno.EXDEV)
        return replace(source, path)

    monkeypatch.setattr(Path, "replace", within_one_file_system)
    monkeypatch.setattr(os, "link", lambda *_: fail(errno.EXDEV))
    manager.apply(tree, patches)
    assert set(states(manager.status(tree, patches)).values()) == {"applied"}
    manager.revert(tree, patches)
    assert snapshot(tree.root) == before


def test_a_second_run_waits_for_the_first(site):
    before, original = snapshot(site.tree.root), site.file.read_bytes()

    def first():
        stops = [signal.SIGSTOP]
        on_each_write(
            lambda *_: (
                site.file.read_bytes() != original and stops and os.kill(os.getpid(), stops.pop())
            )
        )
        manager.apply(site.tree, site.patches)

    def second():
        assert all(status.changed for status in manager.revert(site.tree, site.patches))

    applying = start(first)
    assert os.WIFSTOPPED(os.waitpid(applying, os.WUNTRACED)[1])
    reverting = start(second)
    time.sleep(0.3)
    finished_early = os.waitpid(reverting, os.WNOHANG)[0]
    os.kill(applying, signal.SIGCONT)
    assert (outcome(applying), finished_early) == (DONE, 0)
    assert outcome(reverting) == DONE
    assert snapshot(site.tree.root) == before


def test_a_file_saved_during_a_run_is_kept(tree, patches):
    file, run = tree.package / "b.py", partial(manager.apply, tree, patches)
    assert struck_at(0, lambda: rewrite(file, "mine = 1\n"), run) == REFUSED
    assert file.read_text() == "mine = 1\n"
    assert states(manager.status(tree, patches))["first"] == "not-applied"


def write_journal(tree, path, before, after):
    (state_folder(tree) / "pending").mkdir(parents=True)
    (state_folder(tree) / "pending" / "0").write_bytes(after)
    move = {"path": path, "before": digest(before), "after": digest(after)}
    (state_folder(tree) / "pending" / "journal.json").write_text(
        json.dumps({"format": 1, "moves": [move]})
    )


def test_a_journal_with_only_the_first_format_s_keys(tree):
    file = tree.package / "a.py"
    write_journal(tree, "sglang/a.py", file.read_bytes(), b"new\n")
    manager.status(tree, [])
    assert (file.read_bytes(), state_folder(tree).exists()) == (b"new\n", False)


@pytest.mark.parametrize("path", ["../outside.py", "beside.py", 7])
def test_a_journal_cannot_name_a_file_outside_the_packages(tree, path):
    write_journal(tree, path, None, b"x\n")
    with pytest.raises(ToolgraftError, match="is corrupt"):
        manager.status(tree, [])
    assert not (tree.root / str(path)).exists()


@pytest.mark.parametrize("file", ["pending/journal.json", "sglang/receipt.json"])
@pytest.mark.parametrize("text", ["", "[]", '{"format": 2, "moves": []}'])
def test_damaged_or_newer_state(tree, file, text):
    (state_folder(tree) / file).parent.mkdir(parents=True)
    (state_folder(tree) / file).write_text(text)
    with pytest.raises(ToolgraftError, match="is corrupt, or from a newer toolgraft"):
        manager.status(tree, [])
