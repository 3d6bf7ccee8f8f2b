"""Which patches a command works on: the plugins', the user's own, and what those require."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft._patches.known import known_patches
from toolgraft._patches.patch import Patch, load_folder
from toolgraft._patches.tree import real
from toolgraft._registry import installed
from toolgraft.catalog import Release
from toolgraft_tools.patching.draft import Draft


def all_patches(folders: Iterable[Path] | None) -> list[Patch]:
    """The plugins' patches, and those in the folders given with --patch-dir."""
    patches = known_patches() + [each for folder in folders or () for each in _own_patches(folder)]
    return list({real(patch.path): patch for patch in patches}.values())


def _own_patches(folder: Path) -> list[Patch]:
    """A mistyped folder or engine would otherwise give a run that changes nothing and succeeds."""
    patches, engines = load_folder(folder), installed().engines
    if not patches:
        raise UsageError(f"{folder} is not a folder with .patch files in it; check --patch-dir.")
    for patch in patches:
        if patch.engine not in engines:
            raise UsageError(
                f"{patch.path} is for the unknown engine {patch.engine!r}; "
                f"choose from {', '.join(sorted(engines))}."
            )
    return [replace(patch, is_own=True) for patch in patches]


def with_requirements(ordered: Sequence[Patch], names: Iterable[str]) -> list[Patch]:
    wanted = set(names)
    for patch in reversed(ordered):
        if patch.name in wanted:
            wanted.update(patch.requires)
    return [patch for patch in ordered if patch.name in wanted]


def executable_paths(patches: Iterable[Patch]) -> set[str]:
    return {change.path for patch in patches for change in patch.changes if change.executable}


def is_upstream_in(patch: Patch, release: Release) -> bool:
    return patch.fixed_in is not None and release.version >= patch.fixed_in


def left_behind(patches: Sequence[Patch], release: Release) -> list[str]:
    """The user's patches that have no file for a release, and are not marked as fixed in it.

    They include those of any plugin but the engine's own.
    """
    folders, engine = installed().patch_dirs, release.engine.name
    theirs = installed().engines.plugins.get(engine)
    added = {folders[name] for name, plugin in folders.plugins.items() if plugin != theirs}
    own = [p for p in patches if p.engine == engine and (p.is_own or p.path.parent in added)]
    covered = {each.name for each in own if each.fits(release) or is_upstream_in(each, release)}
    return sorted({each.name for each in own} - covered)


def in_file_order(ordered: Sequence[Patch]) -> list[Patch]:
    """A series as its file names number it, with each patch still after those that it requires."""
    by_file = sorted(ordered, key=lambda patch: (patch.is_own, patch.path.name))
    return list(dict.fromkeys(e for p in by_file for e in with_requirements(ordered, [p.name])))


def needed_by(patch: Patch, unpatched: Draft, others: Sequence[Patch]) -> list[str]:
    """Which of the `others`, that were applied before it, a patch requires."""
    needed = list(others)
    for candidate in reversed(others):
        rest, draft = [each for each in needed if each is not candidate], unpatched.copy()
        fits_without = all(draft.apply(each) is None for each in (*rest, patch))
        shares_files = any(set(candidate.paths) & set(each.paths) for each in (*rest, patch))
        # Without a requirement the two may come in either order.
        if not shares_files or (fits_without and draft.apply(candidate) is None):
            needed = rest
    return [each.name for each in needed]
