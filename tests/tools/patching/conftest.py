"""A small package to patch. `site` is that, and under the `engine` marker a real release too."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from patch_support import (
    FIXED,
    FIXED_TWICE,
    ORIGINAL,
    SMALL,
    VLLM,
    diff,
    record_installation,
    use_git_identity,
)
from toolgraft._patches.known import known_patches
from toolgraft._patches.patch import Patch, load_patch, parse_patch, series
from toolgraft._patches.tree import Tree
from toolgraft._registry import installed
from toolgraft_tools.patching.patch_writer import patch_text
from toolgraft_tools.releases import Mirror


@pytest.fixture(autouse=True)
def _git_identity(monkeypatch):
    use_git_identity(monkeypatch)


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "checkout" / "python"
    (root / "sglang").mkdir(parents=True)
    for name in ("__init__.py", "a.py", "b.py"):
        (root / "sglang" / name).write_text(ORIGINAL)
    return Tree(installed().release("sglang==0.1.0"), root)


@pytest.fixture
def folder(tmp_path):
    """Where `make` puts its patch files."""
    (tmp_path / "patches").mkdir()
    return tmp_path / "patches"


@pytest.fixture
def make(folder):
    def make(name, body, **header):
        header = {"format": 1, "engine": "sglang", "purpose": "Test", "versions": "<0.2", **header}
        lines = [
            f"{key} = {json.dumps(value)}\n" for key, value in {"name": name, **header}.items()
        ]
        path = folder / f"{name}.patch"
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


@dataclass
class Site:
    """An installed engine, and a series whose last patch creates a folder and deletes a file."""

    tree: Tree
    patches: list[Patch]

    @property
    def file(self):
        """One that the first patch changes."""
        return self.tree.locate(self.patches[0].paths[0])

    @property
    def added_line(self):
        hunk = self.patches[0].changes[0].hunks[0]
        return next(line for line in hunk.new if line not in hunk.old)

    def patch(self, name, files):
        header = {"name": name, "engine": self.tree.release.engine.name, "purpose": "Test"}
        return parse_patch(patch_text(header | {"versions": ">0"}, files), Path(name))


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """Installs a real release once."""
    roots = {}

    def export(release):
        if release not in roots:
            roots[release] = Mirror(print).open(release).export(tmp_path_factory.mktemp("release"))
            record_installation(roots[release], release)
        return roots[release]

    return export


@pytest.fixture(params=[SMALL, VLLM])
def site(request, tree, make, exported, tmp_path):
    if request.param == SMALL:
        record_installation(tree.root, tree.release)
        site, doomed = Site(tree, [make("first", diff("a.py", ORIGINAL, FIXED))]), "b.py"
    else:
        release = installed().release(request.param)
        shutil.copytree(exported(release), tmp_path / "site", copy_function=os.link)
        site = Site(Tree(release, tmp_path / "site"), series(known_patches(), release))
        doomed = "version.py"
    engine = site.tree.release.engine
    package = engine.source_prefix + engine.name
    files = {
        f"{package}/added/module.py": (None, "x = 1\n"),
        f"{package}/{doomed}": (site.tree.read(f"{package}/{doomed}"), None),
    }
    site.patches.append(site.patch("whole-files", files))
    return site
