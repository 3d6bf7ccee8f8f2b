"""Turns the local edits in a tree into a patch."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft._files import read_text
from toolgraft._patches.patch import Patch, final_release
from toolgraft._patches.tree import Tree
from toolgraft._toml import toml
from toolgraft.catalog import Release
from toolgraft_tools.patching.checkout import Checkout
from toolgraft_tools.patching.compile_check import new_syntax_error
from toolgraft_tools.patching.draft import Changes, Draft
from toolgraft_tools.patching.edit_base import find_original
from toolgraft_tools.patching.manager import open_stack
from toolgraft_tools.patching.patch_set import needed_by, with_requirements
from toolgraft_tools.patching.patch_writer import Header, header_of, make_patch
from toolgraft_tools.releases import Mirror

UNFINISHED_HEADER = ".git/TOOLGRAFT_HEADER"
"""In a work tree of `backport` or `patch upgrade`, the header of the patch to be finished there."""
_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7})( |\r?$)", re.MULTILINE)


@dataclass(frozen=True)
class NewPatch:
    patch: Patch
    left_out: list[str]
    """Edited files that cannot go in it."""


def patch_from_edits(
    tree: Tree,
    patches: Sequence[Patch],
    header: Header,
    mirror: Mirror,
    base: str | None = None,
    only: Collection[str] = (),
) -> NewPatch:
    """Applied patches do not count as edits, except one of the same name, which is revised."""
    name = str(header["name"])
    with open_stack(tree, patches) as stack:
        original = find_original(tree, mirror, base)
        present = stack.applied | {each: stack.records.patches[each] for each in stack.edited}
        revised = stack.offered.get(name) or present.get(name)
        others = [
            present[each.name] for each in stack.series if each.name in present.keys() - {name}
        ]
        # Patches that were committed are in the original too.
        unpatched = stack.over(original.read).unpatched
        before, after = unpatched.copy(), Draft(tree.read)
        for other in reversed(others):
            if name in (each.name for each in with_requirements(stack.series, [other.name])):
                if after.apply(other, reverse=True):
                    raise UsageError(f"{other.name} builds on {name}; revert it before you edit.")
                others.remove(other)
        for other in others:
            before.apply(other)  # a patch that depends on the edits becomes part of them
        paths = {*original.differing, *unpatched.changes(), *before.changes()}
        texts = {
            path: (before.read(path), after.read(path)) for path in _selected(tree, paths, only)
        }
    changes = {path: (old, new) for path, (old, new) in texts.items() if old != new}
    _check(tree, changes)

    given = {key: value for key, value in header.items() if value}
    header = _defaults(tree.release, changes, revised) | _unfinished(tree) | given
    patch = make_patch(header, changes)
    requires = dict.fromkeys([*patch.requires, *needed_by(patch, unpatched, others)])
    patch = make_patch(header | {"requires": list(requires)}, changes)
    if not patch.fits(tree.release):
        raise UsageError(f"{patch.versions} excludes {tree.release}, which was edited; widen it.")
    return NewPatch(patch, original.left_out)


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
            raise UsageError(f"{error}; fix it first.")


def _unfinished(tree: Tree) -> dict[str, str | Sequence[str] | None]:
    checkout = Checkout.around(tree.release.engine, tree.root)
    if checkout is None or not (file := checkout.top / UNFINISHED_HEADER).is_file():
        return {}
    try:
        return toml.loads(read_text(file))
    except toml.TOMLDecodeError as error:
        raise UsageError(f"{file} is not TOML ({error}); fix or remove it.") from None


def _defaults(
    release: Release, changes: Changes, revised: Patch | None
) -> dict[str, str | Sequence[str] | None]:
    if revised and revised.fits(release):
        return header_of(revised)
    return {
        "engine": release.engine.name,
        "purpose": f"Local edits to {', '.join(sorted(Path(path).name for path in changes))}",
        "versions": f"=={final_release(release.version)}",
    }
