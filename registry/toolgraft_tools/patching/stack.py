"""Finds out which patches a set of files has, by reverting them in memory, last one first."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from toolgraft._errors import ToolgraftError
from toolgraft._patches.apply import Read
from toolgraft._patches.patch import Patch, in_order, series
from toolgraft._patches.tree import Tree
from toolgraft_tools.patching.draft import Draft
from toolgraft_tools.patching.patch_records import PatchRecords
from toolgraft_tools.patching.patch_set import with_requirements
from toolgraft_tools.patching.released_files import ReleasedFiles

Goal = Mapping[str, Patch | None]
"""By patch name, the revision that should be applied, or None to revert the patch."""


class Conflict(ToolgraftError):
    """A patch does not fit the files. Nothing was changed."""


class Stack:
    def __init__(
        self,
        tree: Tree,
        patches: Sequence[Patch],
        read: Read | None = None,
        released: ReleasedFiles | None = None,
    ) -> None:
        self.tree = tree
        self.known = patches
        """All patches, for any engine and release."""
        self.records = PatchRecords(tree)
        self.offered = {patch.name: patch for patch in series(patches, tree.release)}
        self.applied: dict[str, Patch] = {}
        """The revision of each patch that the files have, which may be an earlier one."""
        self.edited: dict[str, str] = {}
        """Patches that were applied and cannot be reverted, each with the file that was edited."""
        self.shipped: set[str] = set()
        """Patches whose fix is part of the release itself."""
        self.unpatched = Draft(read or tree.read)
        """The files without the applied patches."""
        self._undoing: dict[str, list[Patch]] = {}
        """Patches that restore lines of the release, each with those that it requires."""
        self._read = read or tree.read
        self._released = released or ReleasedFiles(tree)

        top_down = in_order({**self.offered, **self.records.patches})[::-1]
        self._find_shipped(top_down)
        for patch in top_down:
            if patch.name not in self.shipped:
                self._revert(patch.name)
        if not self.records.of_another_version:
            self._find_edited(top_down)
        self.unpatched = self._without_leftovers(top_down)

    @cached_property
    def series(self) -> list[Patch]:
        """The patches for this release, and any other that is still in the files."""
        recorded = self.records.patches
        present = {name: recorded[name] for name in recorded if name in self.applied | self.edited}
        return in_order({**present, **self.offered})

    def over(self, read: Read) -> "Stack":
        """The stack for files other than those on disk, such as a commit's."""
        return Stack(self.tree, self.known, read, self._released)

    def with_only(self, wanted: Mapping[str, Patch]) -> Draft:
        """The files with exactly these patches."""
        draft = self.unpatched.copy()
        earlier: list[Patch] = []
        for patch in (wanted[each.name] for each in self.series if each.name in wanted):
            if problem := draft.apply(patch):
                raise Conflict(self._why_not(patch, problem, earlier))
            earlier.append(patch)
        return draft

    def _why_not(self, patch: Patch, problem: str, earlier: Sequence[Patch]) -> str:
        release = self.tree.release
        others = [each.name for each in earlier if set(each.paths) & set(patch.paths)]
        if others and self.unpatched.copy().apply(patch) is None:
            return (
                f"{patch.name} fits {release} alone, but not after {', '.join(others)} "
                f"({problem}), so nothing was changed; run `toolgraft patch upgrade --to "
                f"{release}` with your --patch-dir, to put one on top of the other."
            )
        return (
            f"{patch.name} does not fit {release} in {self.tree.root} ({problem}), "
            "so nothing was changed; undo local edits there, or reinstall the engine."
        )

    def wanted(self, goal: Goal) -> dict[str, Patch]:
        """The patches that the files have once the goal is reached, in order."""
        for name, path in self.edited.items():
            if name in goal:
                raise Conflict(
                    f"The lines of {name} in {self.tree.locate(path)} were edited after it was "
                    "applied, so nothing was changed; undo those edits, keep them with "
                    f"`toolgraft patch new {name}`, or reinstall the engine."
                )
        chosen = {**self.applied, **goal}
        return {each.name: revision for each in self.series if (revision := chosen.get(each.name))}

    def records_with(self, wanted: Mapping[str, Patch]) -> dict[str, Patch]:
        """A record is kept while its lines may be in the files, as after a wrong --engine."""
        return {
            name: record
            for name, record in self.records.patches.items()
            if name in self.edited
            or (name not in self.applied and name not in self.shipped and record.is_in(self._read))
        } | dict(wanted)

    def _revisions(self, name: str) -> list[Patch]:
        record, offered = self.records.patches.get(name), self.offered.get(name)
        same = record and offered and record.changes == offered.changes
        return list(filter(None, [None if same else record, offered]))

    def _find_shipped(self, top_down: Sequence[Patch]) -> None:
        revisions = [revision for patch in top_down for revision in self._revisions(patch.name)]
        recorded = [revision for revision in revisions if revision.name in self.records.patches]
        # An installer records only hashes. Reverting patches one by one may give a text that
        # matches the hash, which is then known to be the released text.
        for layers in (recorded, revisions):
            trial = self.unpatched.copy()
            for path in {path for revision in revisions for path in revision.paths}:
                self._released.consider(path, trial.read(path))
            for revision in layers:
                trial.apply(revision, reverse=True)
                for path in revision.paths:
                    self._released.consider(path, trial.read(path))
        released = Draft(self._released.texts.__getitem__)
        for patch in top_down:
            revision = self._revisions(patch.name)[-1]
            if not self._is_known(revision):
                continue
            if undone := self._undone_by(revision, top_down):
                self._undoing[patch.name] = undone
                continue
            if released.apply(revision, reverse=True):
                continue
            # If it applies cleanly to today's files, somebody has removed the fix since.
            if self.unpatched.copy().apply(revision) is not None:
                self.shipped.add(revision.name)

    def _undone_by(self, patch: Patch, top_down: Sequence[Patch]) -> list[Patch]:
        """Its requirements, if the release has its lines only until they are applied."""
        if not (patch.requires and patch.is_in(self._released.texts.__getitem__)):
            return []
        required = with_requirements(top_down[::-1], patch.requires)
        draft = Draft(lambda path: self._released.texts.get(path, self._read(path)))
        applied = [each for each in required if draft.apply(each) is None]
        return applied if applied and not patch.is_in(draft.read) else []

    def _has_undone(self, patch: Patch, undone: Sequence[Patch]) -> bool:
        """Its lines are the release's own, so only the patches below it show that it is applied."""
        draft = self.unpatched.copy()
        paths = {path for each in undone for path in each.paths}
        is_stock = all(self._released.has(path, draft.read(path)) for path in paths)
        return (patch.name in self.records.patches or not is_stock) and not any(
            draft.apply(each, reverse=True) for each in (patch, *undone[::-1])
        )

    def _is_known(self, patch: Patch) -> bool:
        return all(path in self._released.texts for path in patch.paths)

    def _revert(self, name: str) -> None:
        revisions, results = self._revisions(name), {}
        for revision in revisions:
            # Outside the patch's version range, matching lines may be the release's own.
            is_ours = self._fits(revision)
            if name in self._undoing:
                is_ours = self._has_undone(revision, self._undoing[name])
            elif self._is_known(revision):
                is_ours = not revision.is_in(self._released.texts.__getitem__)
            if is_ours and (draft := self.unpatched.copy()).apply(revision, reverse=True) is None:
                results[revision] = draft
        if results:
            # If two revisions differ only by an extra hunk, both revert. The larger is applied.
            largest = (
                revision
                for revision, draft in results.items()
                if all(draft.copy().apply(other) is None for other in results)
            )
            self.applied[name] = revision = next(largest, next(iter(results)))
            self.unpatched = results[revision]

    def _missing(self, name: str) -> Patch | None:
        """The record of a patch that is missing from the files for a reason not yet known."""
        is_explained = name in self.applied or name in self.shipped or name in self.edited
        return None if is_explained else self.records.patches.get(name)

    def _without_leftovers(self, top_down: Sequence[Patch]) -> Draft:
        """Remove files that a patch created and that a reinstall then left behind."""
        records = list(filter(None, (self._missing(patch.name) for patch in top_down)))
        released, draft = self._released.texts, self.unpatched.copy()
        created = {
            change.path
            for record in records
            for change in record.changes
            if change.old_path is None
            and (released[change.path] is None if change.path in released else self._fits(record))
        }
        for record in records:
            for change in reversed(record.changes):
                if change.path in created:
                    draft.apply_diffs([change.inverse()])
        return draft

    def _find_edited(self, top_down: Sequence[Patch]) -> None:
        """A recorded patch counts as edited if traces remain. With none, it was a reinstall."""
        replay = self._without_leftovers(top_down)
        for patch in reversed(top_down):
            if patch.name in self.applied:
                replay.apply(self.applied[patch.name])
            elif (record := self._missing(patch.name)) and self._fits(record):
                traces = [
                    change.path
                    for change in record.changes
                    if replay.apply_diffs([change]) is not None
                    and not self._released.has(change.path, self.unpatched.read(change.path))
                ]
                if traces:
                    self.edited[record.name] = (self.records.edited_since(record) or traces)[0]

    def _fits(self, patch: Patch) -> bool:
        return patch.fits(self.tree.release)
