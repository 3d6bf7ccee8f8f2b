"""Tries a fix on one release: places it, mends its imports, and checks the result."""

from toolgraft_tools.backport.carry import Carrier, Evidence
from toolgraft_tools.backport.cautions import cautions
from toolgraft_tools.backport.checks import Checker
from toolgraft_tools.backport.fix import Change, Fix
from toolgraft_tools.backport.homes import Homes
from toolgraft_tools.backport.imports import ImportMender
from toolgraft_tools.backport.results import Conflict, Outcome, Placement, Presence
from toolgraft_tools.backport.upstream import Upstream
from toolgraft_tools.backport.workspace import Sources, Workspace
from toolgraft_tools.releases import Snapshot


class Attempt:
    def __init__(self, fix: Fix, upstream: Upstream, snapshot: Snapshot) -> None:
        self._fix, self._upstream = fix, upstream
        self._target = Workspace(Sources(snapshot, upstream.package))
        self.outcome = Outcome(snapshot.release, self._target)
        self._carrier = Carrier(fix, self.outcome, self._homes)
        self._carrier.carry()
        self.outcome.fix = self._presence(self._carrier.evidence)
        if self.outcome.fix == "present":
            self._target.edits.clear()  # at most comments and the paths of imports differ
        else:
            self._mend_imports()
            if self._carrier.evidence == Evidence():  # a fix of imports or comments alone
                is_later = fix.is_after_base(snapshot.release)
                unchanged: Presence = "present" if is_later else "unknown"
                self.outcome.fix = "absent" if self._target.changed() else unchanged

    @property
    def is_partly_there(self) -> bool:
        is_later = self._fix.is_after_base(self.outcome.release)
        return is_later and self._carrier.evidence.has_new_code > 0

    @property
    def surely_lacks_it(self) -> bool:
        """Even if an earlier release has the fix, as one cut from a branch may."""
        fix, evidence = self._fix, self._carrier.evidence
        is_earlier = fix.base is not None and not fix.is_after_base(self.outcome.release)
        is_untouched = evidence == Evidence(unmended=evidence.unmended)
        return self.outcome.fix == "absent" and (is_earlier or is_untouched)

    def check(self) -> Outcome:
        checker = Checker(self._target, self._carrier.origins, self._upstream)
        problems = checker.problems()
        # What an unplaced hunk would have brought or removed is no prerequisite.
        unplaced = "".join(each.removed + each.added for each in self.outcome.conflicts)
        self.outcome.problems = [
            each for each in problems if each.name not in unplaced or not unplaced
        ]
        if not self.outcome.conflicts:
            self.outcome.is_checked = True
            self.outcome.warnings += () if problems else dict.fromkeys(cautions(self._target))
        return self.outcome

    def _homes(self, change: Change) -> Homes:
        path = change.old_path or change.path
        return Homes(path, change.old, self._upstream.tree_of(change), self._target)

    def _mend_imports(self) -> None:
        seen: set[Change] = set()
        for path, changes in self._carrier.origins.items():
            for change in changes if self._target.has(path) else ():
                mender = ImportMender(self._target, path, change, self._upstream)
                mender.mend(is_home=change not in seen)
                seen.add(change)
                if mender.notes:
                    self.outcome.placements.append(
                        Placement(change.path, None, path, None, mender.notes)
                    )
                self.outcome.conflicts += [
                    Conflict(change.path, None, reason, path=path) for reason in mender.clashes
                ]

    def _presence(self, evidence: Evidence) -> Presence:
        """Code that merely is not there proves little: the release may never have had it."""
        is_later = self._fix.is_after_base(self.outcome.release)
        if not evidence.unmended and not evidence.unclear:
            has_it = evidence.has_new_code or (evidence.lacks_old_code and is_later)
            return "present" if has_it else "unknown"
        if is_later:
            return "absent" if evidence == Evidence(unmended=evidence.unmended) else "unknown"
        lacks_it = evidence.unmended or (self._fix.base and not evidence.has_new_code)
        return "absent" if lacks_it else "unknown"
