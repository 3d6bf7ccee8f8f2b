"""Backports a fix to each target, and finds the first release in which a failure disappears."""

from collections.abc import Callable, Sequence

from toolgraft._errors import ToolgraftError
from toolgraft.catalog import Release
from toolgraft_tools.backport.attempt import Attempt
from toolgraft_tools.backport.conflict_tree import locate_conflicts
from toolgraft_tools.backport.outcome import Conflict, Outcome, Problem
from toolgraft_tools.backport.prerequisites import Incomplete, with_prerequisites
from toolgraft_tools.backport.reference_trees import RELEASES_AFTER_BASE, ReferenceTrees
from toolgraft_tools.backport.upstream_fix import Fix
from toolgraft_tools.backport.workspace import Sources, Workspace
from toolgraft_tools.releases import Mirror, Snapshot


class Backport:
    def __init__(
        self, fix: Fix, targets: Sequence[Release], mirror: Mirror, report: Callable[[str], None]
    ) -> None:
        self._fix, self._targets, self._mirror, self._report = fix, targets, mirror, report
        self._upstream = ReferenceTrees(fix, targets[0].engine, mirror)
        self._findings: dict[Release, set[object]] = {}

    def presence(self) -> list[Outcome]:
        return self._each(lambda attempt: attempt.outcome)

    def apply(self, brings_prerequisites: bool = False) -> list[Outcome]:
        if self._fix.refused:
            return [self._refused(snapshot) for snapshot in self._mirror.open_all(self._targets)]
        outcomes = self._each(lambda attempt: self._check(attempt, brings_prerequisites))
        for outcome in outcomes:
            locate_conflicts(outcome)
            if outcome.refusal:
                outcome.conflicts, outcome.placements, outcome.warnings = [], [], []
                outcome.workspace.edits.clear()
            elif outcome.conflicts or outcome.problems:
                self._explain(outcome)
        return outcomes

    def _check(self, attempt: Attempt, brings_prerequisites: bool) -> Outcome:
        outcome = attempt.check()
        self._findings[outcome.release] = _findings(outcome)
        if self._fix.is_after_base(outcome.release):
            return outcome
        try:
            completed = with_prerequisites(self._fix, self._upstream, attempt)
        except Incomplete as reason:
            outcome.warnings.append(str(reason))
            return outcome
        outcome.prerequisites = completed.prerequisites
        return completed if brings_prerequisites else outcome

    def _attempt(self, snapshot: Snapshot) -> Attempt:
        sources = Sources(snapshot, self._upstream.package)
        return Attempt(self._fix, self._upstream, snapshot.release, sources)

    def _refused(self, snapshot: Snapshot) -> Outcome:
        path, why = min(self._fix.refused.items())
        workspace = Workspace(Sources(snapshot, self._upstream.package))
        return Outcome(snapshot.release, workspace, refusal=f"The fix changes {path}: {why}.")

    def _each(self, finish: Callable[[Attempt], Outcome]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        first_fixed = None
        for snapshot in self._mirror.open_all(self._targets):
            self._report(f"{snapshot.release}: placing the fix")
            attempt = self._attempt(snapshot)
            outcome, release = attempt.outcome, snapshot.release
            if self._fix.refused and outcome.fix == "present":
                outcome.fix = "unknown"  # its other files cannot be seen
            if outcome.fix == "present":
                first_fixed = first_fixed or release
            elif first_fixed and not attempt.certainly_lacks_fix:
                outcome.fix = "unknown"
                outcome.refusal = f"{first_fixed} has the fix, and its code has changed since."
            elif outcome.fix == "unknown" and attempt.is_partly_there:
                outcome.refusal = "It has part of the fix, and may have the rest in another form."
            outcomes.append(outcome if outcome.refusal else finish(attempt))
            outcome.workspace.sources.forget()
        return outcomes

    def _explain(self, outcome: Outcome) -> None:
        waiting: list[Conflict | Problem] = [*outcome.problems]
        waiting += [conflict for conflict in outcome.conflicts if conflict.edit]
        release, base = outcome.release, self._fix.base
        if not waiting or self._fix.is_after_base(release):
            return
        self._report(f"{release}: looking for the release that added what is missing")
        try:
            later = self._mirror.releases(release.engine, f">={release.version}")
            later = [each for each in later if each != release]
            if base:
                up_to_base = sum(each.version <= base.version for each in later)
                later = later[: up_to_base + RELEASES_AFTER_BASE]
            for snapshot in (each for batch in self._mirror.in_batches(later) for each in batch):
                if snapshot.release not in self._findings:
                    self._findings[snapshot.release] = _findings(self._attempt(snapshot).check())
                found = self._findings[snapshot.release]
                for each in [each for each in waiting if _identity(each) not in found]:
                    is_named = isinstance(each, Problem) and not each.is_leftover and each.name
                    if not is_named or snapshot.containing([is_named]):
                        each.since = str(snapshot.release)
                        waiting.remove(each)
                if not waiting:
                    return
        except ToolgraftError as error:  # the findings are still valid without it
            self._report(str(error))


def _identity(finding: Conflict | Problem) -> object:
    return finding.name if isinstance(finding, Problem) else (finding.source, finding.source_line)


def _findings(outcome: Outcome) -> set[object]:
    return {*map(_identity, outcome.conflicts), *map(_identity, outcome.problems)}
