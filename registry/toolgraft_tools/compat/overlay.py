"""A folder that comes first on a server's import path, so that the environment stays stock.

It gives the server this copy of toolgraft and its plugins, however they were installed, and a
patched copy of the engine. It leaves out the tools, so each run shows that a server needs none.
"""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from pathlib import Path

from toolgraft._patches.known import known_patches
from toolgraft._patches.patch import Patch
from toolgraft._patches.tree import Tree
from toolgraft._registry import installed
from toolgraft_tools.compat.environment import Environment
from toolgraft_tools.patching import manager


def code_roots(with_tools: bool = False) -> Iterator[Path]:
    """The folder or file of the runtime and of each plugin."""
    plugins = installed().loaded
    names = {"toolgraft", *(plugin.module.partition(".")[0] for plugin in plugins)}
    # A third party's plugin may import a public name that the tools define, such as `Facts`.
    if with_tools or any(not each.dist or each.dist.name != "toolgraft" for each in plugins):
        names.add("toolgraft_tools")
    for name in sorted(names):
        spec = find_spec(name)
        assert spec is not None
        yield Path(next(iter(spec.submodule_search_locations or ()), str(spec.origin)))


def add_code(overlay: Path, with_tools: bool = False) -> None:
    """Make toolgraft importable. Without its entry points, the engine does not know of it."""
    for source in code_roots(with_tools):
        (overlay / source.name).symlink_to(source)


def add_entry_points(overlay: Path, environment: Environment, with_toolgraft: bool) -> None:
    points = [
        EntryPoint("scripted", target, group)
        for group, target in environment.server.entry_points.items()
    ]
    if with_toolgraft:
        points += [
            point
            for plugin in installed().loaded
            if plugin.dist
            for point in plugin.dist.entry_points
        ]
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for point in points:
        groups[point.group][point.value] = f"{point.name} = {point.value}\n"
    # Under toolgraft's name, so that it hides any other toolgraft in the environment.
    metadata = overlay / "toolgraft-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: toolgraft\nVersion: 0\n")
    sections = (f"[{group}]\n{''.join(lines.values())}" for group, lines in groups.items())
    (metadata / "entry_points.txt").write_text("\n".join(sections))


def add_patched_engine(
    overlay: Path, environment: Environment, names: list[str], own: Sequence[Patch] = ()
) -> None:
    package = environment.release.engine.name
    shutil.copytree(environment.site_packages / package, overlay / package, copy_function=_link)
    patches = [*(known_patches() if names else ()), *own]
    names = [*names, *(patch.name for patch in own)]
    manager.apply(Tree(environment.release, overlay), patches, names)


def _link(source: str, copy: str) -> None:
    """Patching replaces files and never writes into them, so a hard link is as good as a copy."""
    try:
        os.link(source, copy)
    except OSError:
        shutil.copy2(source, copy)
