"""Finding an engine and its version."""

import sys

import pytest

from patch_support import commit_release, git, record_installation
from toolgraft import UsageError
from toolgraft._registry import installed
from toolgraft_tools.patching import find

ENGINES = installed().engines.values()


def version_in(folder):
    (tree,) = find.in_folder(folder, ENGINES, None)
    return str(tree.release.version)


def test_the_user_is_asked_when_nothing_tells(tree):
    with pytest.raises(UsageError, match="--engine sglang==VERSION"):
        version_in(tree.root)
    for folder in (tree.root.parent, tree.root, tree.package):
        assert find.in_folder(folder, ENGINES, tree.release) == [tree]


@pytest.mark.parametrize("name", ["_version.py", "version.py"])
def test_a_version_file(tree, name):
    (tree.package / name).write_text("__version__ = version = '0.5.7.dev3+g12ab.cu128'\n")
    assert version_in(tree.root) == "0.5.7.dev3+g12ab.cu128"


@pytest.mark.parametrize("placeholder", ["0.1.dev1+g12ab", "0.0.0.dev0", "dev"])
def test_a_build_without_tags_has_no_version(tree, placeholder):
    (tree.package / "_version.py").write_text(f"__version__ = {placeholder!r}\n")
    with pytest.raises(UsageError, match="Cannot tell"):
        version_in(tree.root)


def test_the_nearest_tag_that_is_a_version(tree, monkeypatch, tmp_path):
    checkout = tree.root.parent
    commit_release(checkout, "v0.1.5.post1")
    for tag in ("v0.1.5-acme", "gateway-v3.0.0"):
        git(checkout, "commit", "--allow-empty", "-m", "Later")
        git(checkout, "tag", tag)
    monkeypatch.setenv("GIT_DIR", str(tmp_path))  # as in another repository's hook
    assert version_in(checkout) == version_in(tree.root) == "0.1.5.post1"


def test_an_installation_in_a_project_with_tags_of_its_own(tree):
    record_installation(tree.root, tree.release)
    commit_release(tree.root, "v9.0")
    assert version_in(tree.root) == "0.1.0"


def test_an_editable_install_goes_by_its_checkout(tree, tmp_path, monkeypatch):
    metadata = tmp_path / "site" / "sglang-0.1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: sglang\nVersion: 0.1.0\n")
    monkeypatch.setenv("PYTHONPATH", f"{metadata.parent}:{tree.root}")
    assert find.in_environment(sys.executable, [tree.release.engine], None) == [tree]
    commit_release(tree.root.parent, "v0.1.5")
    (found,) = find.in_environment(sys.executable, [tree.release.engine], None)
    assert (str(found.release), found.root) == ("sglang==0.1.5", tree.root)
