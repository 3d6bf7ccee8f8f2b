"""Works out what becomes of each of a team's patches on a later release. Nothing here writes.

The patches are taken in order, each on top of those before it. One that applies as it is must
still pass the static checks. One that does not is ported like a backport, from the newest release
that it is for. The releases in between show whether upstream has taken it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from packaging.specifiers import SpecifierSet

from toolgraft._patches.patch import Patch, in_order, series
from toolgraft._patches.tree import as_bytes, from_root, package_path
from toolgraft.catalog import Release
from toolgraft_tools.backport.attempt import Attempt
from toolgraft_tools.backport.conflict_tree import locate_conflicts
from toolgraft_tools.backport.outcome import Outcome
from toolgraft_tools.backport.reference_trees import ReferenceTrees
from toolgraft_tools.backport.upstream_fix import Change, Fix
from toolgraft_tools.backport.workspace import Sources, as_source
from toolgraft_tools.patching.draft import Changes, Draft
from toolgraft_tools.patching.patch_set import (
    executable_paths,
    in_file_order,
    is_upstream_in,
    left_behind,
    needed_by,
    with_requirements,
)
from toolgraft_tools.patching.patch_writer import Header, header_of, make_patch, with_header
from toolgraft_tools.patching.range_check import in_range, problem_on, reader
from toolgraft_tools.releases import Mirror, Revision

Verdict = Literal["applies", "upstream", "ported", "needs-person"]


@dataclass
class Step:
    patch: Patch
    """The file that it starts from."""
    verdict: Verdict = "needs-person"
    detail: str = ""
    writes: list[Patch] = field(default_factory=list)
    """In an order that leaves a valid folder after each."""
    fix: Fix | None = None
    outcome: Outcome | None = None
    earlier: Changes = field(default_factory=dict)
    """What the patches before it change in the target."""

    def ends(self, verdict: Verdict, detail: str, *writes: Patch) -> None:
        self.verdict, self.detail, self.writes = verdict, detail, list(writes)


class _Patched(Revision):
    """A release with patches applied."""

    def __init__(self, revision: Revision, changes: Changes) -> None:
        self._revision, self._changes = revision, changes
        self._contents = {path: as_bytes(new) for path, (_, new) in changes.items()}

    @cached_property
    def blobs(self) -> dict[str, str]:
        kept = {path: "" for path, content in self._contents.items() if content is not None}
        return {p: id for p, id in self._revision.blobs.items() if p not in self._contents} | kept

    @cached_property
    def whole(self) -> Revision:
        return _Patched(self._revision.whole, self._changes)

    def read_many(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = set(paths)
        ours = {p: each for p, each in self._contents.items() if p in wanted and each is not None}
        return self._revision.read_many(wanted - self._contents.keys()) | ours


def _change(path: str, old: str | None, new: str | None, revision: Revision) -> Change:
    before, after = (as_source(as_bytes(each) or b"") for each in (old, new))
    return Change(
        None if old is None else path, None if new is None else path, before, after, revision
    )


class Upgrade:
    def __init__(
        self,
        patches: Sequence[Patch],
        target: Release,
        mirror: Mirror,
        report: Callable[[str], None],
    ) -> None:
        self._patches = [each for each in patches if each.engine == target.engine.name]
        self._target, self._mirror, self._report = target, mirror, report
        self._published = mirror.releases(target.engine, ">0")
        self._read = cache(lambda release: reader(mirror.open(release)))
        self._sources: dict[Release, Sources] = {}
        self._draft = Draft(self._read(target))
        self._applied: list[Patch] = []
        self._steps: dict[str, Step] = {}

    def steps(self) -> list[Step]:
        own = [each for each in self._patches if each.is_own]
        for path in (path for patch in own for path in patch.paths):
            from_root(self._target.engine, path)  # refuses one outside the package
        # Of a patch's files, the last is the one for the target or else for the nearest release.
        chosen = {each.name: each for each in sorted(own, key=self._nearness)}
        for patch in series(self._patches, self._target):
            if patch.name not in chosen and self._draft.apply(patch) is None:
                self._applied.append(patch)
        for patch in in_file_order(in_order(chosen)):
            self._report(f"{patch.name}: trying it on {self._target}")
            step = self._steps[patch.name] = Step(patch, earlier=self._draft.changes())
            self._decide(step)
            for written in step.writes:
                self._patches = [p for p in self._patches if p.path != written.path] + [written]
            if step.verdict in ("applies", "ported"):
                self._applied.append(step.writes[-1] if step.writes else patch)
                self._draft.apply(self._applied[-1])
        return list(self._steps.values())

    def header(self, patch: Patch) -> Header:
        """That of the patch's file for the target."""
        return header_of(patch) | {"versions": f"=={self._target.version}"}

    def new_file(self, patch: Patch) -> Path:
        stem = patch.path.stem.split(f"-{patch.engine}-")[0]
        stem = stem if patch.name in stem else patch.name
        return patch.path.with_name(f"{stem}-{patch.engine}-{self._target.version}.patch")

    def _nearness(self, patch: Patch) -> tuple[bool, list[int]]:
        return patch.fits(self._target), [self._published.index(r) for r in self._bases(patch)[:1]]

    def _bases(self, patch: Patch) -> list[Release]:
        """The releases up to the target that a file is for, newest first."""
        releases = in_range(patch, self._published)[::-1]
        return [each for each in releases if each.version <= self._target.version]

    def _decide(self, step: Step) -> None:
        patch, target = step.patch, self._target
        fixed = [p.fixed_in for p in self._files(patch.name) if is_upstream_in(p, target)]
        if fixed and not patch.fits(target):
            return step.ends("upstream", f"it is marked as fixed in {fixed[0]}")
        required = (self._steps[name] for name in patch.requires if name in self._steps)
        stuck = [each.patch.name for each in required if each.verdict == "needs-person"]
        fix = step.fix = self._as_fix(patch)
        if fix is None or fix.base is None:
            return step.ends(
                "needs-person", f"it applies to no release of its range up to {target}"
            )
        exact = self._draft.copy()
        applies = exact.apply(patch) is None
        if fix.base == target and applies:
            return step.ends("applies", "it is already for this release")

        upstream = ReferenceTrees(fix, target.engine, self._mirror, self._stock(fix.base))
        stock = self._stock(target)
        patched = Sources(_Patched(stock.revision, step.earlier), stock.package, stock)
        attempt = Attempt(fix, upstream, target, patched)
        outcome = attempt.outcome
        if not attempt.certainly_lacks_fix and (first := self._first_with(fix, upstream)):
            if outcome.fix == "present":
                return self._retire(step, first, f"{first} has it")
            if not attempt.has_old_code:
                return self._retire(step, first, f"{first} has it; the code has changed since")
            outcome.refusal = f"{first} has it, but this release has undone all or part of it"
        elif outcome.fix == "present":
            outcome.refusal = "an earlier patch already makes this change"
        elif attempt.is_partly_there:
            outcome.refusal = "the release has part of it, and may have the rest in another form"
        if stuck:
            return step.ends(
                "needs-person", f"it requires {stuck[0]}; finish that, and run this again"
            )
        is_elsewhere = not outcome.conflicts and outcome.changes().keys() != set(patch.paths)
        step.outcome = outcome
        if applies and not outcome.refusal and not is_elsewhere:
            verbatim = attempt.check_instead({path: exact.read(path) for path in patch.paths})
            if not verbatim.problems and self._keeps_requirements(patch):
                step.outcome = verbatim
                return self._widen(step)
        attempt.check()
        locate_conflicts(outcome)
        if outcome.status == "carried":
            return self._port(step, fix.base, outcome)
        reasons = [f"{each.source}: {each.reason}" for each in outcome.conflicts]
        reasons += [f"{each.path}: {each.message}" for each in outcome.problems]
        reasons.append("the release does not have the lines that it changes")
        return step.ends("needs-person", outcome.refusal or reasons[0])

    def _stock(self, release: Release) -> Sources:
        if release not in self._sources:
            package, latest = package_path(release.engine), [None, *self._sources.values()][-1]
            self._sources[release] = Sources(self._mirror.open(release), package, latest)
        return self._sources[release]

    def _files(self, name: str) -> list[Patch]:
        return [each for each in self._patches if each.is_own and each.name == name]

    def _as_fix(self, patch: Patch) -> Fix | None:
        """The files before and after the patch, on the newest release that it applies to."""
        # An open range includes the target though nobody has tried it there, so that comes last.
        for release in sorted(self._bases(patch), key=lambda each: each == self._target):
            others = [each for each in self._patches if each.name != patch.name]
            before = Draft(self._read(release))
            *required, _ = with_requirements(series([*others, patch], release), [patch.name])
            if any(before.apply(each) for each in required):
                continue
            # Another patch may supply what this one calls.
            tree = before.copy()
            for each in series(others, release):
                if each not in required and not set(each.paths) & set(patch.paths):
                    tree.apply(each)
            after = Draft(before.read)
            if after.apply(patch) is None:
                revision = _Patched(self._mirror.open(release), tree.changes())
                changes = [
                    _change(path, *texts, revision) for path, texts in after.changes().items()
                ]
                return Fix(patch.name, patch.purpose, changes=changes, base=release)
        return None

    def _first_with(self, fix: Fix, upstream: ReferenceTrees) -> Release | None:
        """Every release is tried, since one can lack a fix that an earlier one has."""
        later = [each for each in self._published if fix.is_after_base(each)]
        releases = [each for each in later if each.version < self._target.version] + [self._target]
        self._mirror.open_all(releases)
        attempts = (Attempt(fix, upstream, each, self._stock(each)) for each in releases)
        return next((a.outcome.release for a in attempts if a.outcome.fix == "present"), None)

    def _requirements(self, patch: Patch) -> list[str]:
        return needed_by(patch, Draft(self._read(self._target)), self._applied)

    def _keeps_requirements(self, patch: Patch) -> bool:
        stated = with_requirements(self._applied, patch.requires)
        return set(self._requirements(patch)) <= {each.name for each in stated}

    def _retire(self, step: Step, first: Release, detail: str) -> None:
        """Its files stay, for the releases that still need them."""
        writes = []
        for patch in filter(self._bases, self._files(step.patch.name)):
            is_too_wide = any(patch.fits(each) for each in (first, self._target))
            versions = patch.versions + f",<{first.version}" * is_too_wide
            writes.append(with_header(patch, versions=versions, fixed_in=str(first.version)))
        step.ends("upstream", detail, *writes)

    def _widen(self, step: Step) -> None:
        """The range gains the target, and those releases before it that pass `patch check`."""
        patch, version = step.patch, self._target.version
        if patch.fits(self._target):
            step.ends("applies", "it is already for this release")
            return
        kept = [
            str(each) for each in SpecifierSet(patch.versions) if version in SpecifierSet(str(each))
        ]
        if not any(each.startswith(">") for each in kept):
            kept.append(f">={self._bases(patch)[-1].version}")
        if not any(each.startswith("<") for each in kept):
            kept.append(f"<={version}")
        versions = ",".join(sorted(kept, key=lambda each: (">", "<", "!", "=", "~").index(each[0])))
        wide = with_header(patch, versions=versions)
        others = [each for each in self._patches if each.path != patch.path]
        gained = [
            r for r in self._published if wide.fits(r) and not patch.fits(r) and r != self._target
        ]
        self._mirror.open_all(gained)
        for release in gained:
            lacking = set(patch.requires) & set(left_behind(others, release))
            if lacking or problem_on(wide, [*others, wide], release, self._read(release)):
                versions += f",!={release.version}"
        step.ends("applies", f"its range is now {versions}", with_header(patch, versions=versions))

    def _port(self, step: Step, base: Release, outcome: Outcome) -> None:
        patch, file = step.patch, self.new_file(step.patch)
        # A file for the target alone fails to apply when an earlier patch changes its context.
        is_redone = file == patch.path and in_range(patch, self._published) == [self._target]
        if file.exists() and not is_redone:
            return step.ends("needs-person", f"it can be ported, but {file} is in the way")
        header, changes = self.header(patch), outcome.changes()
        requires = dict.fromkeys(
            [*patch.requires, *self._requirements(make_patch(header, changes))]
        )
        ported = make_patch(
            {**header, "requires": list(requires)}, changes, executable_paths([patch])
        )
        writes = [replace(ported, path=file, is_own=True)]
        outcome.warnings += [
            f"Its change to the comments at {each.source}:{each.source_line} is left out."
            for each in outcome.placements
            if each.is_left_out
        ]
        if is_redone:
            return step.ends("ported", "rewritten to follow the earlier patches", *writes)
        if patch.fits(self._target):
            writes.insert(
                0, with_header(patch, versions=f"{patch.versions},!={self._target.version}")
            )
        return step.ends("ported", f"from {base}, as {file.name}", *writes)
