"""Turns the local edits in a tree into a patch."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft.catalog import Release
from toolgraft.patching.compose import Header, patch_text
from toolgraft.patching.draft import Changes, Draft, Read
from toolgraft.patching.git import Checkout, GitError
from toolgraft.patching.manager import surveyed
from toolgraft.patching.patch import Patch, final_release, parse_patch, with_requirements
from toolgraft.patching.stack import Stack
from toolgraft.patching.stock import Installation
from toolgraft.patching.syntax import new_syntax_error
from toolgraft.patching.tree import Tree, as_bytes, as_text, from_root, read_bytes
from toolgraft.releases import Mirror

_LITTER = re.compile(r"(^|/)(__pycache__/|\.)|(\.pyc|\.orig|\.rej|\.bak|~)$")
_MAX_HAND_EDITED_BYTES = 1 << 20  # hashing the compiled kernels would take many seconds
_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7})( |\r?$)", re.MULTILINE)


@dataclass(frozen=True)
class NewPatch:
    patch: Patch
    left_out: list[str]
    """Edited files that are outside the package, or whose originals the mirror does not have."""


@dataclass(frozen=True)
class _Original:
    read: Read
    differing: list[str]
    left_out: list[str]


def patch_from_edits(
    tree: Tree,
    patches: Sequence[Patch],
    header: Header,
    mirror: Mirror,
    base: str | None = None,
    only: Collection[str] = (),
) -> NewPatch:
    """Applied patches are no edits, but for one of the same name, which this revises."""
    name = str(header["name"])
    with surveyed(tree, patches) as stack:
        original = _original(tree, mirror, base)
        present = stack.applied | {each: stack.records.patches[each] for each in stack.edited}
        revised = stack.offered.get(name) or present.get(name)
        others = [
            present[each.name] for each in stack.series if each.name in present.keys() - {name}
        ]
        # Patches that were committed are in the original too.
        bare = Stack(tree, patches, original.read).bare
        before, after = bare.copy(), Draft(tree.read)
        for other in reversed(others):
            if name in (each.name for each in with_requirements(stack.series, [other.name])):
                if after.apply(other, reverse=True):
                    raise UsageError(f"{other.name} builds on {name}; revert it before you edit.")
                others.remove(other)
        for other in others:
            before.apply(other)  # one that needs the edits becomes a part of them
        paths = {*original.differing, *bare.changes(), *before.changes()}
        texts = {
            path: (before.read(path), after.read(path)) for path in _selected(tree, paths, only)
        }
    changes = {path: (old, new) for path, (old, new) in texts.items() if old != new}
    _check(tree, changes)

    header = _defaults(tree.release, changes, revised) | {k: v for k, v in header.items() if v}
    patch = parse_patch(patch_text(header, changes), Path(f"{name}.patch"))
    requires = dict.fromkeys([*patch.requires, *_needed(patch, bare, others)])
    patch = parse_patch(patch_text(header | {"requires": list(requires)}, changes), patch.path)
    if not patch.fits(tree.release):
        raise UsageError(f"{patch.versions} leaves out {tree.release}, which was edited; widen it.")
    return NewPatch(patch, original.left_out)


def _original(tree: Tree, mirror: Mirror, base: str | None) -> _Original:
    engine = tree.release.engine
    installation = Installation.at(engine, tree.root)
    if (base or not installation) and (checkout := Checkout.around(engine, tree.root)):
        return _committed(checkout, base or "HEAD")
    if base:
        raise UsageError(f"{tree.root} is no git checkout; leave out --base.")
    return _released(tree, mirror, installation)


def _committed(checkout: Checkout, base: str) -> _Original:
    try:
        commit = checkout.git("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
    except GitError:
        raise UsageError(f"{checkout.top} has no commit {base}; name one with --base.") from None
    commit = commit.strip()
    tracked = checkout.git("diff", "--name-only", "--no-renames", "-z", commit, "--").split("\0")
    untracked = checkout.git("ls-files", "--others", "--exclude-standard", "-z").split("\0")
    files = [*tracked[:-1], *(path for path in untracked[:-1] if not _LITTER.search(path))]
    engine, prefix = checkout.engine, checkout.prefix
    inside = [path for path in files if path.startswith(f"{prefix}{engine.name}/")]
    return _Original(
        partial(checkout.read, commit),
        [engine.source_prefix + path.removeprefix(prefix) for path in inside],
        [path for path in tracked[:-1] if path not in inside],
    )


def _released(tree: Tree, mirror: Mirror, installation: Installation | None) -> _Original:
    """The mirror has the originals. The installer's hashes say which are needed, and check them."""
    engine = tree.release.engine
    release = Release(engine, Version(tree.release.version.public))
    package = f"{engine.source_prefix}{engine.name}/"
    found = (file.relative_to(tree.package).as_posix() for file in tree.package.rglob("*.py"))
    paths = {package + path for path in found if not _LITTER.search(path)}
    if installation is None:
        snapshot = mirror.open(release)
        files = snapshot.read_many(snapshot.blobs)
        return _Original(lambda path: as_text(files.get(path)), [*paths, *files], [])

    def read(path: str) -> str | None:
        for content in (read_bytes(tree.locate(path)), None):
            if installation.installed(path, content):
                return as_text(content)
        content = mirror.open(release).read(path)
        if not installation.installed(path, content):
            raise UsageError(
                f"The installed {path} did not come from the published {release}, so its "
                "original is unknown; make the edits in a checkout."
            )
        return as_text(content)

    paths.update(path for path in installation.hashes if path.endswith(".py"))
    edited = [path for path in paths if not installation.installed(path, as_bytes(tree.read(path)))]
    data = {
        path: tree.root / from_root(engine, path) for path in installation.hashes.keys() - paths
    }
    left_out = [
        path
        for path, file in sorted(data.items())
        if file.is_file()
        and file.stat().st_size < _MAX_HAND_EDITED_BYTES
        and not _LITTER.search(path)
        and not installation.installed(path, file.read_bytes())
    ]
    return _Original(read, edited, left_out)


def _selected(tree: Tree, paths: set[str], only: Collection[str]) -> set[str]:
    if not only:
        return paths
    prefix, selected = tree.release.engine.source_prefix, set()
    for wanted in only:
        start = f"{prefix}{Path(wanted).as_posix().removeprefix(prefix)}/"
        if not (matching := {path for path in paths if f"{path}/".startswith(start)}):
            raise UsageError(f"{wanted} has no edits; give --only a path as `git status` shows it.")
        selected |= matching
    return selected


def _check(tree: Tree, changes: Changes) -> None:
    if not changes:
        raise UsageError(
            f"{tree.package} has no edits beyond its applied patches; edit it first, or take "
            "committed edits with --base."
        )
    for path, (old, new) in changes.items():
        if _CONFLICT_MARKER.search(new or "") and not _CONFLICT_MARKER.search(old or ""):
            raise UsageError(f"{tree.locate(path)} still has conflict markers; resolve them.")
        if error := new_syntax_error(path, old, new):
            raise UsageError(f"{error}; mend it first.")


def _defaults(
    release: Release, changes: Changes, revised: Patch | None
) -> dict[str, str | Sequence[str] | None]:
    if revised and revised.fits(release):
        return revised.header
    return {
        "engine": release.engine.name,
        "purpose": f"Local edits to {', '.join(sorted(Path(path).name for path in changes))}",
        "versions": f"=={final_release(release.version)}",
    }


def _needed(patch: Patch, bare: Draft, others: Sequence[Patch]) -> list[str]:
    """Those of the applied patches without which this one does not fit."""
    needed = list(others)
    for candidate in reversed(others):
        rest, draft = [each for each in needed if each is not candidate], bare.copy()
        fits_without = all(draft.apply(each) is None for each in (*rest, patch))
        shares_files = any(set(candidate.paths) & set(each.paths) for each in (*rest, patch))
        # Without a requirement the two may come in either order.
        if not shares_files or (fits_without and draft.apply(candidate) is None):
            needed = rest
    return [each.name for each in needed]
