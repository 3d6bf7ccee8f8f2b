"""An installed engine over its life: patched, edited, revised, reinstalled and upgraded."""

import os
import py_compile
import shutil
from importlib.machinery import SourceFileLoader
from pathlib import Path

import pytest

from patch_support import SGLANG, SMALL, VLLM, record_installation, rewrite, snapshot, states
from toolgraft import UsageError
from toolgraft._patches.known import known_patches
from toolgraft._patches.tree import Tree
from toolgraft._registry import installed
from toolgraft_tools.patching import find, manager


def all_states(site):
    return set(states(manager.status(site.tree, site.patches)).values())


@pytest.mark.parametrize("site", [SMALL, VLLM, SGLANG], indirect=True)
def test_apply_and_revert_are_idempotent_and_exact(site):
    for operation, state in ((manager.apply, "applied"), (manager.revert, "not-applied")):
        before = snapshot(site.tree.root)
        foretold = operation(site.tree, site.patches, dry_run=True)
        assert snapshot(site.tree.root) == before
        assert operation(site.tree, site.patches) == foretold
        assert all(status.changed for status in foretold)
        assert not any(status.changed for status in operation(site.tree, site.patches))
        assert all_states(site) == {state}
        if operation is manager.apply:
            original = before
    assert snapshot(site.tree.root) == original


def test_a_conflict_in_the_last_patch_stops_the_whole_series(site):
    rewrite(site.tree.locate(site.patches[-1].paths[-1]), "edited = 1\n")
    before = snapshot(site.tree.root)
    with pytest.raises(manager.Conflict, match="whole-files does not fit"):
        manager.apply(site.tree, site.patches)
    assert snapshot(site.tree.root) == before
    found = states(manager.status(site.tree, site.patches))
    assert (found.pop("whole-files"), set(found.values())) == ("conflict", {"not-applied"})


def test_an_edit_to_its_lines_stops_only_that_patch(site):
    name = site.patches[0].name
    manager.apply(site.tree, site.patches)
    edited = site.file.read_text().replace(site.added_line, site.added_line[:-1] + "  # mine\n")
    rewrite(site.file, edited)
    assert states(manager.status(site.tree, site.patches))[name] == "edited"
    for operation in (manager.apply, manager.revert):
        with pytest.raises(manager.Conflict, match="edited after it was applied"):
            operation(site.tree, site.patches)
    manager.revert(site.tree, site.patches, ["whole-files"])
    assert site.file.read_text() == edited
    assert states(manager.status(site.tree, site.patches))[name] == "edited"


def test_an_edit_elsewhere_in_its_file_is_mentioned_and_kept(site):
    original = site.file.read_text()
    manager.apply(site.tree, site.patches)
    rewrite(site.file, "mine = 1\n" + site.file.read_text())
    statuses = manager.status(site.tree, site.patches)
    (status,) = (each for each in statuses if each.patch.name == site.patches[0].name)
    assert (status.state, "was edited elsewhere" in status.detail) == ("applied", True)
    manager.revert(site.tree, site.patches)
    assert site.file.read_text() == "mine = 1\n" + original


def test_a_revised_patch_replaces_its_older_form_and_a_withdrawn_one_is_reverted(site):
    before, first = snapshot(site.tree.root), site.patches[0]
    original = site.file.read_text()
    revised = [site.patch(first.name, {first.paths[0]: (original, original + "revised = 1\n")})]
    manager.apply(site.tree, site.patches)
    assert states(manager.status(site.tree, revised))[first.name] == "outdated"
    manager.apply(site.tree, revised)
    assert site.file.read_text() == original + "revised = 1\n"
    manager.revert(site.tree, [])
    assert snapshot(site.tree.root) == before


def test_a_reinstall_that_leaves_a_created_file_behind(site):
    before = snapshot(site.tree.root)
    files = [site.tree.locate(path) for patch in site.patches for path in patch.paths]
    originals = {file: file.read_text() for file in files if file.exists()}
    manager.apply(site.tree, site.patches)
    for file, text in originals.items():
        rewrite(file, text)
    assert all_states(site) == {"not-applied"}
    assert all(status.changed for status in manager.apply(site.tree, site.patches))
    manager.revert(site.tree, site.patches)
    assert snapshot(site.tree.root) == before


def test_an_upgrade_to_a_release_with_the_same_fix(site):
    manager.apply(site.tree, site.patches)
    newer = installed().release(f"{site.tree.release}.post9")
    record_installation(site.tree.root, newer)
    upgraded, released = Tree(newer, site.tree.root), snapshot(site.tree.package)
    for operation in (manager.status, manager.revert, manager.apply):
        assert set(states(operation(upgraded, site.patches)).values()) == {"upstream"}
    assert snapshot(site.tree.package) == released


@pytest.mark.parametrize("site", [VLLM], indirect=True)
def test_an_upgrade_to_a_real_release_with_other_files(site, exported):
    root, newer = site.tree.root, installed().release("vllm==0.15.0")
    manager.apply(site.tree, known_patches())
    for replaced in root.glob("vllm*"):
        shutil.rmtree(replaced)
    shutil.copytree(exported(newer), root, copy_function=os.link, dirs_exist_ok=True)
    (tree,) = find.in_folder(root, installed().engines.values(), None)
    assert tree.release == newer
    assert states(manager.status(tree, known_patches()))["native-call-ids"] == "not-applied"
    manager.apply(tree, known_patches())
    assert states(manager.status(tree, known_patches()))["native-call-ids"] == "applied"


def test_hard_links_and_modes(site, tmp_path):
    original = site.file.read_text()
    rewrite(site.file, original)
    site.file.chmod(0o750)
    os.link(site.file, tmp_path / "cache")
    umask = os.umask(0o077)
    try:
        manager.apply(site.tree, site.patches)
    finally:
        os.umask(umask)
    assert (tmp_path / "cache").read_text() == original
    assert site.file.stat().st_mode & 0o777 == 0o750
    for made, model in (("added", "."), ("added/module.py", "__init__.py")):
        assert (site.tree.package / made).stat().st_mode == (
            site.tree.package / model
        ).stat().st_mode


@pytest.mark.parametrize("kind", ["beside it", "under a prefix", "out of sight"])
def test_stale_bytecode_is_not_run(site, kind, tmp_path, monkeypatch):
    """The change keeps the file's size and comes within the second, which Python cannot see."""
    original, mode = "'old'\n" + site.file.read_text(), py_compile.PycInvalidationMode
    rewrite(site.file, original)
    prefix = None if kind == "beside it" else str(tmp_path / "bytecode")
    monkeypatch.setattr("sys.pycache_prefix", prefix)
    trust = mode.TIMESTAMP if kind == "out of sight" else mode.UNCHECKED_HASH
    py_compile.compile(site.file, invalidation_mode=trust)
    texts = original, original.replace("'old'", "'new'", 1)
    with monkeypatch.context() as patching:
        if kind == "out of sight":
            patching.setattr("sys.pycache_prefix", None)
        manager.apply(site.tree, [site.patch("mark", {site.patches[0].paths[0]: texts})])
    assert SourceFileLoader("module", str(site.file)).get_code("module").co_consts[0] == "new"


def test_a_patch_cannot_write_outside_the_package(site, tmp_path):
    engine = site.tree.release.engine
    package = engine.source_prefix + engine.name
    (site.tree.package / "link").symlink_to(tmp_path)
    (site.tree.package / "linked.py").symlink_to(tmp_path / "out.py")
    paths = ["out.py", f"{tmp_path}/out.py", f"{package}x/out.py", f"{package}/{tmp_path}/out.py"]
    paths += [f"{package}/{path}" for path in ("../out.py", "link/out.py", "linked.py", ".git/x")]
    for path in paths:
        with pytest.raises(UsageError, match=f"only files under {package}/"):
            manager.apply(site.tree, [*site.patches, site.patch("escape", {path: (None, "x\n")})])
    assert list(Path(tmp_path).rglob("out.py")) == []
    assert all_states(site) == {"not-applied"}
