"""Applies a bundle's patches in memory, as the engine is imported. No file is written.

In a bundle this package is `toolgraft_bundle`, and `engines/NAME.json` lists an engine's patches.
"""

import json
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import ModuleType

from packaging.version import Version

from toolgraft._patches import in_memory
from toolgraft._patches.patch import Patch, final_release, load_patch, series
from toolgraft._patches.tree import Tree, from_root, real
from toolgraft.catalog import Engine, Release

from .importer import PatchedLoader, Sources, serve
from .texts import patched_texts
from .version import installed_version

_HERE = Path(__file__).parent


def patch_engine(package: ModuleType) -> PatchedLoader | None:
    """Call this before the package runs. Returns a loader if its `__init__.py` is patched."""
    file = Path(str(package.__file__))
    source = _patch(package.__name__, file.parents[1]).get(real(file.parent) / file.name)
    return None if source is None else PatchedLoader(package.__name__, str(file), source)


@cache
def _patch(name: str, root: Path) -> Sources:
    listing = json.loads((_HERE / "engines" / f"{name}.json").read_bytes())
    engine = Engine(name=name, tested=(), source_prefix=listing["source_prefix"])
    stated = Version(listing["release"]) if listing["release"] else None
    version = installed_version(name, root) or stated
    if version is None:
        _warn(
            f"cannot tell which version of {name} is in {root}, so no patch was applied; "
            f"write the bundle with --engine {name}==VERSION."
        )
        return {}
    if stated and final_release(version) != final_release(stated):
        _warn(f"the bundle was written for {name} {stated}; using the patches for {version}.")
    patches = [
        replace(load_patch(_HERE.parent / each["file"]), is_own=each["own"])
        for each in listing["patches"]
    ]
    tree = Tree(Release(engine, version), root)
    wanted = series(patches, tree.release)
    for patch in _left_behind(patches, tree.release):
        _warn(
            f"your patch {patch} has no file for {tree.release} in the bundle; "
            "add one, or set its `fixed_in`."
        )
    texts, problems = patched_texts(tree, wanted)
    for patch, problem in problems.items():
        _warn(
            f"the bundle's patch {patch} does not fit {tree.release} in {root} ({problem}), "
            "so none of it was applied."
        )
    sources = {
        tree.package / from_root(engine, path).partition("/")[2]: text
        for path, text in texts.items()
    }
    if sources:
        serve(tree.package, sources)
    in_memory.texts.update(texts)
    in_memory.own_patches.extend(patch for patch in wanted if patch.is_own)
    return sources


def _left_behind(patches: list[Patch], release: Release) -> list[str]:
    """The operator's fixes that an upgrade of the image would otherwise drop in silence."""
    own = [patch for patch in patches if patch.is_own]
    covered = (p for p in own if p.fits(release) or (p.fixed_in and release.version >= p.fixed_in))
    return sorted({patch.name for patch in own} - {patch.name for patch in covered})


def _warn(problem: str) -> None:
    """The engine has not set up its logging yet."""
    print(f"toolgraft: {problem}", file=sys.stderr, flush=True)
