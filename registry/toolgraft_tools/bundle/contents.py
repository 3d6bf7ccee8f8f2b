"""Chooses a bundle's files: what a server loads, and nothing that only the tools read."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from importlib.metadata import Distribution, EntryPoint
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from toolgraft._patches.patch import Patch
from toolgraft._patches.tree import as_bytes, real
from toolgraft._registry import installed
from toolgraft.catalog import Engine
from toolgraft_tools.bundle import bytecode
from toolgraft_tools.bundle.libraries import libraries_zip, licenses
from toolgraft_tools.bundle.targets import Target
from toolgraft_tools.matrix.score_files import measurements

Files = dict[str, bytes]
"""Contents by path in the bundle."""

_HERE = Path(__file__).parent
_LOADER = "toolgraft_bundle"


def bundled_plugins(targets: Sequence[Target]) -> list[EntryPoint]:
    """All installed plugins but those of the other engines."""
    registry = installed()
    wanted = {registry.engines.plugins[target.engine.name] for target in targets}
    wanted.update(registry.reasoning.plugins.values(), registry.tool_calls.plugins.values())
    others = set(registry.engines.plugins.values()) - wanted
    # A plugin inside an engine's own package comes with the engine, and a copy would shadow it.
    return [
        plugin
        for plugin in registry.loaded
        if plugin.value not in others and plugin.module.partition(".")[0] not in registry.engines
    ]


def contents(targets: Sequence[Target]) -> Files:
    plugins = bundled_plugins(targets)
    roots = dict(map(_root, ["toolgraft", *(plugin.module for plugin in plugins)]))
    files = {
        "sitecustomize.py": (_HERE / "sitecustomize.py").read_bytes(),
        f"{_LOADER}/libraries.zip": libraries_zip(),
    }
    left_out = _tool_side_paths()
    for place, source in {**roots, _LOADER: _HERE / "loader"}.items():
        files.update(_copied(source, place, left_out))
    for name, points in _entry_points(plugins, roots).items():
        files.update(_metadata(Distribution.from_name(name), points))
    for target in targets:
        files.update(_patches(target, roots))
        files.update(_measured_releases(target.engine, roots))
    return files | {f"{_LOADER}/{bytecode.NAME}": bytecode.packed_bytecode(files)}


def _root(module: str) -> tuple[str, Path]:
    """The place and the source of a module's outermost package that is not a shared namespace."""
    names = accumulate(module.split("."), "{}.{}".format)
    spec = next(spec for spec in map(find_spec, names) if spec and spec.origin)
    file, place = Path(str(spec.origin)), spec.name.replace(".", "/")
    if spec.submodule_search_locations:
        return place, real(file.parent)
    return str(PurePosixPath(place).with_name(file.name)), real(file)


def _place(path: Path, roots: dict[str, Path]) -> str | None:
    """Where a path in one of the copied packages is in the bundle."""
    for place, source in roots.items():
        if real(path).is_relative_to(source):
            return f"{place}/{real(path).relative_to(source).as_posix()}"
    return None


def _tool_side_paths() -> set[Path]:
    registry = installed()
    paths = [family.cases for family in registry.models.values() if family.cases]
    for facts in filter(None, (engine.facts for engine in registry.engines.values())):
        paths += facts.test_bed
        if not facts.adapter.is_relative_to(facts.folder):
            paths.append(facts.folder)
    return set(map(real, paths))


def _copied(source: Path, place: str, left_out: Collection[Path]) -> Iterator[tuple[str, bytes]]:
    if source.is_file():
        yield place, source.read_bytes()
    elif source.is_dir():
        for child in sorted(source.iterdir()):
            if not (child.name.startswith((".", "__pycache__")) or child in left_out):
                yield from _copied(child, f"{place}/{child.name}", left_out)


def _entry_points(
    plugins: Sequence[EntryPoint], places: Collection[str]
) -> dict[str, list[EntryPoint]]:
    """By distribution, those that lead into the bundle."""
    modules = tuple(place.partition(".")[0].replace("/", ".") + "." for place in places)
    return {
        plugin.dist.name: [
            point
            for point in plugin.dist.entry_points
            if f"{point.module}.".startswith(modules) and not point.group.endswith("_scripts")
        ]
        for plugin in plugins
        if plugin.dist
    }


def _metadata(dist: Distribution, points: Sequence[EntryPoint]) -> Iterator[tuple[str, bytes]]:
    folder = f"{canonicalize_name(dist.name).replace('-', '_')}-{dist.version}.dist-info"
    header = f"Metadata-Version: 2.1\nName: {dist.name}\nVersion: {dist.version}\n"
    yield f"{folder}/METADATA", header.encode()
    groups: dict[str, str] = defaultdict(str)
    for point in points:
        groups[point.group] += f"{point.name} = {point.value}\n"
    sections = (f"[{group}]\n{lines}" for group, lines in sorted(groups.items()))
    yield f"{folder}/entry_points.txt", "\n".join(sections).encode()
    yield from ((f"{folder}/licenses/{name}", text) for name, text in licenses(dist.name))


def _patches(target: Target, roots: dict[str, Path]) -> Iterator[tuple[str, bytes]]:
    listed = []
    for number, patch in enumerate(target.patches, start=1):
        apart = f"{_LOADER}/patches/{target.engine.name}-{number}-{patch.name}.patch"
        place = _place(patch.path, roots) or _place_in_wheel(patch, roots) or apart
        listed.append({"file": place, "own": patch.is_own})
        yield place, as_bytes(patch.text) or b""
    listing = {
        "source_prefix": target.engine.source_prefix,
        "release": target.version and str(target.version),
        "patches": listed,
    }
    yield f"{_LOADER}/engines/{target.engine.name}.json", json.dumps(listing, indent=1).encode()


def _place_in_wheel(patch: Patch, roots: dict[str, Path]) -> str | None:
    """An editable install has its patches outside the package, and a wheel in `patches`."""
    for folder, plugin in installed().patch_dirs.plugins.items():
        place, source = _root(plugin.partition(":")[0])
        if real(Path(folder)) == real(patch.path.parent) and place in roots and source.is_dir():
            return f"{place}/patches/{patch.path.name}"
    return None


def _measured_releases(engine: Engine, roots: dict[str, Path]) -> Iterator[tuple[str, bytes]]:
    """Of the scores, only what the start-up line reads: whether a release was measured."""
    if not (engine.facts_folder and (place := _place(engine.facts_folder, roots))):
        return
    for format in installed().formats:
        measured = sorted(measurements(engine, format.name))
        releases = [*{str(key.version): None for key in measured if key.side == "toolgraft"}]
        summary = {"outcomes": [{"side": "toolgraft", "releases": releases}]}
        if releases:
            yield f"{place}/scores/{format.name}.json", json.dumps(summary).encode()
