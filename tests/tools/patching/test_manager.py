"""Status, apply and revert, on a small package."""

import pytest

from patch_support import (
    FIXED,
    FIXED_TWICE,
    ORIGINAL,
    commit_release,
    diff,
    git,
    record_installation,
    snapshot,
    states,
)
from toolgraft import ToolgraftError, UsageError
from toolgraft._patches.tree import Tree
from toolgraft._registry import installed
from toolgraft_tools.patching import manager
from toolgraft_tools.patching.journal import state_folder

OTHER_FIX = ORIGINAL.replace("= 15\n", "= 'fifteen'\n")
BOTH_FIXES = FIXED.replace("= 15\n", "= 'fifteen'\n")


def at(tree, version):
    return Tree(installed().release(f"sglang=={version}"), tree.root)


def test_a_series_whose_patches_share_lines(tree, patches):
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


def test_revert_does_not_call_a_half_applied_patch_gone(tree, make):
    patch = make("both", diff("a.py", ORIGINAL, FIXED) + diff("b.py", ORIGINAL, FIXED))
    (tree.root / "sglang" / "a.py").write_text(FIXED)
    assert states(manager.revert(tree, [patch])) == {"both": "conflict"}


def test_a_misstated_version_keeps_the_record(tree, patches):
    manager.apply(tree, patches[:1])
    manager.revert(Tree(installed().release("sglang==5"), tree.root), [])
    assert states(manager.status(tree, [])) == {"first": "applied"}


def test_a_reinstalled_engine_is_not_reported_as_patched(tree, patches, make):
    """The installer leaves the file that one patch created and another changed."""
    body = diff("new.py", "x = 1", "x = 2") + diff("__init__.py", ORIGINAL, FIXED)
    patches.append(make("third", body, requires=["a-second"]))
    manager.apply(tree, patches)
    for name in ("__init__.py", "a.py", "b.py"):
        (tree.package / name).write_text(ORIGINAL)
    assert set(states(manager.status(tree, patches)).values()) == {"not-applied"}
    assert [status.changed for status in manager.apply(tree, patches)] == [True, True, True]


def test_patches_for_other_versions(tree, make):
    body = diff("a.py", ORIGINAL, FIXED)
    patches = [make("old", body, versions="<0.1", fixed_in="0.1"), make("new", body, versions=">1")]
    assert states(manager.status(tree, patches)) == {"old": "upstream", "new": "other-version"}
    assert manager.apply(tree, patches) == []
    with pytest.raises(UsageError, match="new is for versions >1"):
        manager.apply(tree, patches, ["new"])


def test_a_requirement_that_nobody_has(tree, patches):
    assert states(manager.status(tree, patches[1:])) == {"a-second": "conflict"}
    with pytest.raises(UsageError, match="requires the unknown patch first"):
        manager.apply(tree, patches[1:])


def test_two_patches_for_the_same_lines(tree, make):
    rivals = [
        make(name, diff("a.py", ORIGINAL, text))
        for name, text in (("a", FIXED), ("b", FIXED_TWICE))
    ]
    manager.apply(tree, rivals, ["b"])
    assert states(manager.status(tree, rivals)) == {"a": "conflict", "b": "applied"}


@pytest.mark.parametrize(("older", "newer"), [(FIXED, BOTH_FIXES), (BOTH_FIXES, FIXED)])
def test_a_revision_that_only_adds_or_drops_a_hunk(tree, make, older, newer):
    manager.apply(tree, [make("first", diff("a.py", ORIGINAL, older))])
    revised = [make("first", diff("a.py", ORIGINAL, newer))]
    assert states(manager.status(tree, revised)) == {"first": "outdated"}
    manager.apply(tree, revised)
    assert tree.read("python/sglang/a.py") == newer


def test_a_withdrawn_patch_does_not_come_back_after_a_reinstall(tree, patches):
    manager.apply(tree, patches[:1])
    (tree.package / "a.py").write_text(ORIGINAL)
    assert manager.apply(tree, []) == []
    assert not state_folder(tree).exists()


def test_a_patch_that_was_undone_in_one_of_its_files_is_edited(tree, make):
    both = [make("both", diff("a.py", ORIGINAL, FIXED) + diff("b.py", ORIGINAL, FIXED))]
    manager.apply(tree, both)
    (tree.package / "b.py").write_text(ORIGINAL)
    (status,) = manager.status(tree, both)
    assert (status.state, "sglang/b.py" in status.detail) == ("edited", True)


def test_an_upgrade_that_rewrites_its_lines_is_not_an_edit(tree, patches):
    manager.apply(tree, patches[:1])
    (tree.package / "a.py").write_text("rewritten = 1\n")
    assert states(manager.status(at(tree, "0.1.1"), patches[:1])) == {"first": "conflict"}
    assert states(manager.status(at(tree, "0.2"), patches[:1])) == {"first": "other-version"}


def test_a_patch_that_a_rebase_moved_out_of_its_range(tree, patches):
    commit_release(tree.root.parent, "v0.1.0")
    manager.apply(tree, patches[:1])
    (status,) = manager.status(at(tree, "0.2"), patches[:1])
    assert (status.state, "remains from another release" in status.detail) == ("applied", True)
    manager.revert(at(tree, "0.2"), patches[:1])
    assert git(tree.root, "status", "--short") == ""


@pytest.mark.parametrize("kind", ["installed", "checkout"])
def test_a_fix_that_came_with_the_release_is_never_reverted(tree, make, kind):
    (tree.package / "a.py").write_text(OTHER_FIX)
    if kind == "installed":
        record_installation(tree.root, tree.release)
    else:
        commit_release(tree.root.parent, "v0.1.0")
    both = [
        make("ours", diff("a.py", ORIGINAL, FIXED)),
        make("theirs", diff("a.py", ORIGINAL, OTHER_FIX)),
    ]
    manager.apply(tree, both)
    assert states(manager.status(tree, both)) == {"ours": "applied", "theirs": "upstream"}
    manager.revert(tree, both)
    assert tree.read("python/sglang/a.py") == OTHER_FIX


def test_a_patch_applied_by_other_means_is_applied(tree, patches):
    record_installation(tree.root, tree.release)
    (tree.package / "a.py").write_text(FIXED)
    assert states(manager.status(tree, patches[:1])) == {"first": "applied"}


def test_a_patch_applied_by_other_means_is_not_a_stray_edit(tree, patches, make):
    manager.apply(tree, patches[:1])
    (tree.package / "a.py").write_text(BOTH_FIXES)
    both = [patches[0], make("other", diff("a.py", ORIGINAL, OTHER_FIX))]
    assert {(each.state, each.detail) for each in manager.status(tree, both)} == {("applied", None)}


def test_records_from_before_there_were_receipts(tree, patches):
    before = snapshot(tree.root)
    manager.apply(tree, patches)
    (state_folder(tree) / "sglang" / "receipt.json").unlink()
    manager.revert(tree, [])
    assert snapshot(tree.root) == before


def test_bytes_that_are_not_utf_8_survive(tree, patches):
    file = tree.package / "a.py"
    file.write_bytes(ORIGINAL.encode() + b"# \xe9\x0c\r\n")
    manager.apply(tree, patches[:1])
    assert file.read_bytes() == FIXED.encode() + b"# \xe9\x0c\r\n"


def test_a_repository_around_site_packages_does_not_matter(tree, patches, tmp_path):
    commit_release(tmp_path, "v9")
    manager.apply(tree, patches[:1])
    assert tree.read("python/sglang/a.py") == FIXED


def test_a_package_and_a_root_behind_links(tree, patches, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "sglang").symlink_to(tree.package)
    (tmp_path / "lib64").symlink_to("lib")
    manager.apply(Tree(tree.release, tmp_path / "lib64"), patches)
    assert tree.read("python/sglang/a.py") == FIXED_TWICE


def test_the_state_folder_may_not_be_a_link(tree, patches, tmp_path):
    state_folder(tree).symlink_to(tmp_path)
    with pytest.raises(ToolgraftError, match="remove the link"):
        manager.apply(tree, patches)


def test_a_folder_in_the_way(tree, patches):
    (tree.package / "new.py").mkdir()
    with pytest.raises(ToolgraftError, match="is in the way"):
        manager.apply(tree, patches, dry_run=True)
