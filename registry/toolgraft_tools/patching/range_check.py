"""Tries patch files on every release in their ranges."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft._patches.apply import Read
from toolgraft._patches.patch import Patch, series
from toolgraft._patches.tree import as_text, from_root
from toolgraft.catalog import Engine, Release
from toolgraft_tools.patching.compile_check import new_syntax_error
from toolgraft_tools.patching.draft import Draft
from toolgraft_tools.patching.patch_set import is_upstream_in, with_requirements
from toolgraft_tools.releases import Mirror, Snapshot
from toolgraft_tools.releases.file_kinds import COMPILED


@dataclass(frozen=True)
class Checked:
    patch: Patch
    releases: dict[Version, str | None]
    """What is wrong on each release in the range, if anything."""
    problems: list[str]
    """What is wrong with the header."""
    uncovered: list[Version]
    """Releases between its range and `fixed_in` for which the fix has no file."""

    @property
    def passed(self) -> bool:
        return not self.problems and not any(self.releases.values())


def check(
    engine: Engine,
    patches: Sequence[Patch],
    mirror: Mirror,
    names: Collection[str] = (),
    versions: str = "",
) -> list[Checked]:
    """Check an engine's patches, or the named ones, on those of its releases in `versions`."""
    patches = [patch for patch in patches if patch.engine == engine.name]
    chosen = [patch for patch in patches if not names or patch.name in names]
    if not chosen:
        return []
    published = mirror.releases(engine, ">0")
    if versions:
        published = [each for each in published if each.version in SpecifierSet(versions)]
        if not published:
            raise UsageError(f"No release of {engine.name} is {versions}; check --engine.")
    ranges = {patch: in_range(patch, published) for patch in chosen}
    wanted = [each for each in published if any(each in releases for releases in ranges.values())]
    readers = dict(zip(wanted, map(reader, mirror.open_all(wanted)), strict=True))
    return [
        Checked(
            patch,
            {each.version: problem_on(patch, patches, each, readers[each]) for each in releases},
            list(_header_problems(patch, patches, releases)),
            _uncovered(patch, patches, published, releases),
        )
        for patch, releases in ranges.items()
        if releases or not versions
    ]


def in_range(patch: Patch, published: Sequence[Release]) -> list[Release]:
    """A range with no lower bound starts at the oldest release that the engine's plugin knows."""
    is_open = "0" in SpecifierSet(patch.versions)
    return [
        release
        for release in published
        if patch.fits(release)
        and not (is_open and release.version < Version(release.engine.oldest))
    ]


def reader(snapshot: Snapshot) -> Read:
    @cache
    def read(path: str) -> str | None:
        from_root(snapshot.release.engine, path)
        if COMPILED.search(path):
            raise UsageError(f"{path} cannot be checked, since the mirror has no compiled code.")
        return as_text(snapshot.read(path))

    return read


def problem_on(patch: Patch, patches: Sequence[Patch], release: Release, read: Read) -> str | None:
    try:
        peers = (each for each in patches if each.name != patch.name or each.is_own == patch.is_own)
        ordered = series(peers, release)
        *required, _ = with_requirements(ordered, [patch.name])
        alone, together = Draft(read), Draft(read)
        for other in required:
            if alone.apply(other):
                return f"it requires {other.name}, which does not fit"
        if patch.is_in(alone.read):
            return "the release already has it"
        before = alone.copy()
        if problem := alone.apply(patch):
            return problem
        applied = [each for each in ordered[: ordered.index(patch)] if _applies(together, each)]
        if together.apply(patch):
            overlapping = [each.name for each in applied if set(each.paths) & set(patch.paths)]
            return f"it does not fit after {', '.join(overlapping)}"
    except UsageError as error:
        return str(error).removesuffix(".")
    errors = (new_syntax_error(path, before.read(path), alone.read(path)) for path in patch.paths)
    return next(filter(None, errors), None)


def _applies(draft: Draft, patch: Patch) -> bool:
    try:
        return draft.apply(patch) is None
    except UsageError:  # that patch's own check reports it
        return False


def _header_problems(
    patch: Patch, patches: Sequence[Patch], releases: Sequence[Release]
) -> Iterator[str]:
    if not releases:
        yield "no known release is in its range"
    if fixed := [each for each in releases if is_upstream_in(patch, each)]:
        yield f"its range has {fixed[0].version}, though it is fixed in {patch.fixed_in}"
    for name in sorted(set(patch.requires) - {each.name for each in patches}):
        yield f"it requires the unknown patch {name}"


def _uncovered(
    patch: Patch, patches: Sequence[Patch], published: Sequence[Release], own: Sequence[Release]
) -> list[Version]:
    if patch.fixed_in is None or not own:
        return []
    files, gap = [each for each in patches if each.name == patch.name], []
    for release in published[published.index(own[-1]) + 1 :]:
        if is_upstream_in(patch, release) or any(each.fits(release) for each in files):
            break
        gap.append(release.version)
    return gap
