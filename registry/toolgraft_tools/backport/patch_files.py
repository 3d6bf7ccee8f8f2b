"""Writes the fewest patch files that cover the releases that a fix was backported to."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft._patches.patch import Patch, load_patch
from toolgraft._patches.tree import as_text
from toolgraft.catalog import Release
from toolgraft_tools.backport.outcome import Outcome
from toolgraft_tools.backport.upstream_fix import Fix
from toolgraft_tools.patching.draft import Draft
from toolgraft_tools.patching.patch_writer import Header, make_patch, save_patches
from toolgraft_tools.releases import Mirror


@dataclass
class _Group:
    patch: Patch
    outcomes: list[Outcome]


def header_for(fix: Fix, outcome: Outcome) -> Header:
    return {
        "name": fix.name,
        "engine": outcome.release.engine.name,
        "purpose": fix.title,
        "upstream": fix.link,
        "upstream_status": fix.state,
        "versions": f"=={outcome.release.version}",
        **fix.origin.header(),
    }


def patch_for(fix: Fix, outcome: Outcome, more: Header | None = None) -> Patch:
    return make_patch({**header_for(fix, outcome), **(more or {})}, outcome.changes())


def write_patches(
    fix: Fix,
    outcomes: Sequence[Outcome],
    cases: Sequence[str],
    mirror: Mirror,
    folder: Path,
    force: bool,
) -> None:
    backported = [each for each in outcomes if each.status == "carried"]
    groups: list[_Group] = []
    for outcome in backported:
        if fitting := [group for group in groups if _gives_same(group.patch, outcome)]:
            fitting[0].outcomes.append(outcome)
        else:
            groups.append(_Group(patch_for(fix, outcome), [outcome]))

    patches = {}
    for group in groups:
        first, last = group.outcomes[0].release, group.outcomes[-1].release
        span = "-".join(dict.fromkeys(str(release.version) for release in (first, last)))
        path = folder / f"{fix.name}-{first.engine.name}-{span}.patch"
        versions = range_of([each.release for each in group.outcomes], mirror)
        header = {"versions": versions, "fixed_in": _fixed_in(outcomes)}
        patches[path] = patch_for(fix, group.outcomes[0], {**header, "cases": cases})
        for outcome in group.outcomes:
            outcome.patch = path

    replaced = _files_to_replace(fix, backported, folder, patches)
    if replaced and not force:
        raise UsageError(
            f"{replaced[0]} is in the way; add --force to replace it, or change --name."
        )
    save_patches(patches)
    for path in set(replaced) - patches.keys():
        path.unlink()


def _files_to_replace(
    fix: Fix, backported: Sequence[Outcome], folder: Path, patches: dict[Path, Patch]
) -> list[Path]:
    """Files that would be lost, or would make two patches of one name for one release."""
    found = []
    for path in sorted(folder.glob("*.patch")):
        old = None
        with suppress(UsageError):  # a plain diff, such as the source itself
            old = load_patch(path)
        if new := patches.get(path):
            if old is None or (old.diff, old.purpose) != (new.diff, new.purpose):
                found.append(path)
        elif old and old.name == fix.name and any(old.fits(each.release) for each in backported):
            found.append(path)
    return found


def _fixed_in(outcomes: Sequence[Outcome]) -> str | None:
    """The first target that has the fix, after the last that lacks it."""
    later = takewhile(
        lambda each: each.fix != "absent" and each.status != "carried", outcomes[::-1]
    )
    fixed = [each.release.version for each in later if each.fix == "present"]
    return str(fixed[-1]) if fixed else None


def range_of(releases: Sequence[Release], mirror: Mirror) -> str:
    """A range that contains only these releases, which are in order."""
    if len(releases) == 1:
        return f"=={releases[0].version}"
    between = f">={releases[0].version},<={releases[-1].version}"
    others = [each for each in mirror.releases(releases[0].engine, between) if each not in releases]
    return between + "".join(f",!={each.version}" for each in others)


def _gives_same(patch: Patch, outcome: Outcome) -> bool:
    draft = Draft(lambda path: as_text(outcome.workspace.sources.revision.read(path)))
    return draft.apply(patch) is None and draft.changes() == outcome.changes()
