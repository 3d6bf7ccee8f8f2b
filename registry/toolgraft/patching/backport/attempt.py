"""Tries a fix on one release: places it, mends its imports, and checks the result."""

from toolgraft.patching.backport.carry import Carrier, Evidence
from toolgraft.patching.backport.cautions import cautions
from toolgraft.patching.backport.checks import Checker
from toolgraft.patching.backport.fix import Change, Fix
from toolgraft.patching.backport.homes import Homes
from toolgraft.patching.backport.imports import ImportMender
from toolgraft.patching.backport.results import Conflict, Outcome, Placement, Presence
from toolgraft.patching.backport.workspace import Sources, Workspace
from toolgraft.releases import Revision, Snapshot


class Upstream:
    """The trees that a fix's changes come from, with the fix in them."""

    def __init__(self, fix: Fix, package: str) -> None:
        self._fix, self.package = fix, package
        self._trees: dict[Revision, Workspace] = {}

    def __call__(self, change: Change) -> Workspace | None:
        revision = change.upstream
        if revision is not None and revision not in self._trees:
            tree = self._trees[revision] = Workspace(Sources(revision, self.package))
            for each in self._fix.changes:
                if each.old_path and each.old_path != each.new_path:
                    tree.edits[each.old_path] = None
                if each.new_path:
                    tree.edits[each.new_path] = each.new
        return self._trees[revision] if revision else None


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
                self.outcome.fix = "absent" if self._target.changed() else "present"

    @property
    def is_partly_there(self) -> bool:
        is_later = self._fix.is_after_base(self.outcome.release)
        return is_later and self._carrier.evidence.has_new_code > 0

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
        return Homes(path, change.old, self._upstream(change), self._target)

    def _mend_imports(self) -> None:
        seen: set[Change] = set()
        for path, changes in self._carrier.origins.items():
            for change in changes if self._target.has(path) else ():
                base = self._upstream(change)
                mender = ImportMender(self._target, path, change, base)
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
