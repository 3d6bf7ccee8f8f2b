"""Tries a fix on one release: places it, fixes its imports, and checks the result."""

from collections.abc import Mapping, Sequence

from toolgraft._patches.tree import as_bytes
from toolgraft.catalog import Release
from toolgraft_tools.backport.applier import Applier, Evidence
from toolgraft_tools.backport.changed_callees import changed_callees
from toolgraft_tools.backport.import_fixer import ImportFixer, lacks_imports
from toolgraft_tools.backport.locator import Locator
from toolgraft_tools.backport.outcome import Conflict, Outcome, Placement, Presence
from toolgraft_tools.backport.reference_trees import ReferenceTrees
from toolgraft_tools.backport.static_checks import Checker
from toolgraft_tools.backport.static_warnings import static_warnings
from toolgraft_tools.backport.upstream_fix import Change, Fix
from toolgraft_tools.backport.workspace import Sources, Workspace, as_source


class Attempt:
    def __init__(
        self, fix: Fix, upstream: ReferenceTrees, release: Release, sources: Sources
    ) -> None:
        self._fix, self._upstream = fix, upstream
        self._is_after_base = fix.is_after_base(release)
        self._target = Workspace(sources)
        self.outcome = Outcome(release, self._target)
        self._applier = Applier(fix, self.outcome, self._locator)
        self._applier.apply()
        self.origins = self._applier.origins
        self.outcome.fix = self._presence(self._applier.evidence)
        lacks_import = self._lacks_an_import()
        if self.outcome.fix == "present" and lacks_import:
            self.outcome.fix = "unknown"
        if self.outcome.fix == "present":
            self._target.edits.clear()  # at most comments and the paths of imports differ
        else:
            self._fix_imports()
            if self._applier.evidence == Evidence():  # a fix of imports or comments alone
                is_lost = lacks_import or any(p.is_left_out for p in self.outcome.placements)
                is_there = self._is_after_base and not is_lost
                unchanged: Presence = "present" if is_there else "unknown"
                self.outcome.fix = "absent" if self._target.changed() else unchanged

    @property
    def is_partly_there(self) -> bool:
        return self._is_after_base and self._applier.evidence.has_new_code > 0

    @property
    def has_old_code(self) -> bool:
        """A fix that only adds has none, so what counts is that all of it has a place."""
        evidence = self._applier.evidence
        is_gone = not (evidence.has_new_code or self.outcome.conflicts) and self._target.changed()
        return evidence.has_old_code > 0 or bool(is_gone)

    @property
    def certainly_lacks_fix(self) -> bool:
        """True even if an earlier release has the fix, as one from a release branch may."""
        fix, evidence = self._fix, self._applier.evidence
        is_earlier = fix.base is not None and not self._is_after_base
        return self.outcome.fix == "absent" and (is_earlier or evidence.only_old_code)

    def check_instead(self, texts: Mapping[str, str | None]) -> Outcome:
        """Checks other files than those that placing gave: the same fix, as a patch applies it."""
        outcome = Outcome(self.outcome.release, Workspace(self._target.sources), "absent")
        for path, text in texts.items():
            outcome.workspace.edits[path] = text and as_source(as_bytes(text) or b"")
        return self._check(outcome, {each.path: [each] for each in self._fix.changes})

    def check(self) -> Outcome:
        return self._check(self.outcome, self._applier.origins)

    def _check(self, outcome: Outcome, origins: Mapping[str, Sequence[Change]]) -> Outcome:
        problems = Checker(outcome.workspace, origins, self._upstream).problems()
        # A name that a conflicting hunk adds or removes is not a missing prerequisite.
        unplaced = "".join(each.removed + each.added for each in outcome.conflicts)
        outcome.problems = [each for each in problems if each.name not in unplaced or not unplaced]
        if not outcome.conflicts:
            outcome.is_checked = True
            if not problems:
                outcome.warnings += dict.fromkeys(static_warnings(outcome.workspace))
                self._compare_callees(outcome, origins)
        return outcome

    def _compare_callees(self, outcome: Outcome, origins: Mapping[str, Sequence[Change]]) -> None:
        changed = {e.name: e for e in changed_callees(outcome.workspace, origins, self._upstream)}
        outcome.problems += filter(None, (each.problem for each in changed.values()))
        if changed:
            outcome.warnings.append(
                f"It calls {', '.join(changed)}, whose code in this release differs from that "
                "where it is from; check that it does not depend on the difference."
            )

    def _locator(self, change: Change) -> Locator:
        path = change.old_path or change.path
        return Locator(path, change.old, self._upstream.tree_of(change), self._target)

    def _lacks_an_import(self) -> bool:
        files = {c: [p for p in self.origins if c in self.origins[p]] for c in self._fix.changes}
        release = Workspace(self._target.sources)
        return any(paths and lacks_imports(release, c, paths) for c, paths in files.items())

    def _fix_imports(self) -> None:
        seen: set[Change] = set()
        for path, changes in self._applier.origins.items():
            for change in changes if self._target.has(path) else ():
                fixer = ImportFixer(self._target, path, change, self._upstream)
                fixer.fix(is_main_file=change not in seen)
                seen.add(change)
                if fixer.notes:
                    self.outcome.placements.append(
                        Placement(change.path, None, path, None, fixer.notes)
                    )
                self.outcome.conflicts += [
                    Conflict(change.path, None, reason, path=path) for reason in fixer.clashes
                ]

    def _presence(self, evidence: Evidence) -> Presence:
        """Missing old code proves little, since the release may never have had it."""
        if not evidence.has_old_code and not evidence.unclear:
            has_it = evidence.has_new_code or (evidence.lacks_old_code and self._is_after_base)
            return "present" if has_it else "unknown"
        if self._is_after_base:
            return "absent" if evidence.only_old_code else "unknown"
        lacks_it = evidence.has_old_code or (self._fix.base and not evidence.has_new_code)
        return "absent" if lacks_it else "unknown"
