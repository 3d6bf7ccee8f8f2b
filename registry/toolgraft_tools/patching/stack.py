"""Which patches a set of files has, found by taking them off in memory, the last one first."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from toolgraft._errors import ToolgraftError
from toolgraft._patches.apply import Read
from toolgraft._patches.patch import Patch, in_order, series
from toolgraft._patches.tree import Tree
from toolgraft_tools.patching.draft import Draft
from toolgraft_tools.patching.records import Records
from toolgraft_tools.patching.stock import Stock

Goal = Mapping[str, Patch | None]
"""The form in which each of some patches is wanted. None: not at all."""


class Conflict(ToolgraftError):
    """A patch does not fit the files. Nothing was changed."""


class Stack:
    def __init__(
        self,
        tree: Tree,
        patches: Sequence[Patch],
        read: Read | None = None,
        stock: Stock | None = None,
    ) -> None:
        self.tree = tree
        self.known = patches
        """For any engine and release."""
        self.records = Records(tree)
        self.offered = {patch.name: patch for patch in series(patches, tree.release)}
        self.applied: dict[str, Patch] = {}
        """The form of each patch that the files have, which may be an earlier one."""
        self.edited: dict[str, str] = {}
        """Patches that were applied and cannot be taken off, each with the file that was edited."""
        self.shipped: set[str] = set()
        """Patches that the release came with."""
        self.bare = Draft(read or tree.read)
        """The files without the applied patches."""
        self._read = read or tree.read
        self._stock = stock or Stock(tree)

        top_down = in_order({**self.offered, **self.records.patches})[::-1]
        self._find_shipped(top_down)
        for patch in top_down:
            if patch.name not in self.shipped:
                self._take_off(patch.name)
        if not self.records.of_another_version:
            self._find_edited(top_down)
        self.bare = self._without_leftovers(top_down)

    @cached_property
    def series(self) -> list[Patch]:
        """The patches for this release, and any other that is still in the files."""
        recorded = self.records.patches
        present = {name: recorded[name] for name in recorded if name in self.applied | self.edited}
        return in_order({**present, **self.offered})

    def over(self, read: Read) -> "Stack":
        """The stack of other files than those on disk, such as those of a commit."""
        return Stack(self.tree, self.known, read, self._stock)

    def restacked(self, wanted: Mapping[str, Patch]) -> Draft:
        """The files with exactly these patches."""
        draft = self.bare.copy()
        for name in (patch.name for patch in self.series if patch.name in wanted):
            if problem := draft.apply(wanted[name]):
                raise Conflict(
                    f"{name} does not fit {self.tree.release} in {self.tree.root} ({problem}), "
                    "so nothing was changed; undo local edits there, or reinstall the engine."
                )
        return draft

    def wanted(self, goal: Goal) -> dict[str, Patch]:
        """The patches that the files have once the goal is reached, in order."""
        for name, path in self.edited.items():
            if name in goal:
                raise Conflict(
                    f"The lines of {name} in {self.tree.locate(path)} were edited after it was "
                    "applied, so nothing was changed; undo those edits, keep them with "
                    f"`toolgraft patch new {name}`, or reinstall the engine."
                )
        forms = {**self.applied, **goal}
        return {patch.name: form for patch in self.series if (form := forms.get(patch.name))}

    def records_with(self, wanted: Mapping[str, Patch]) -> dict[str, Patch]:
        """A record also stays while its lines may be there, as when the version was misstated."""
        return {
            name: record
            for name, record in self.records.patches.items()
            if name in self.edited
            or (name not in self.applied and name not in self.shipped and record.is_in(self._read))
        } | dict(wanted)

    def _forms(self, name: str) -> list[Patch]:
        record, offered = self.records.patches.get(name), self.offered.get(name)
        same = record and offered and record.changes == offered.changes
        return list(filter(None, [None if same else record, offered]))

    def _find_shipped(self, top_down: Sequence[Patch]) -> None:
        forms = [form for patch in top_down for form in self._forms(patch.name)]
        recorded = [form for form in forms if form.name in self.records.patches]
        # The released text of a file is met on the way down, where hashes alone are known.
        for layers in (recorded, forms):
            trial = self.bare.copy()
            for path in {path for form in forms for path in form.paths}:
                self._stock.consider(path, trial.read(path))
            for form in layers:
                trial.apply(form, reverse=True)
                for path in form.paths:
                    self._stock.consider(path, trial.read(path))
        released = Draft(self._stock.texts.__getitem__)
        for patch in top_down:
            form = self._forms(patch.name)[-1]
            was_released = self._is_known(form) and released.apply(form, reverse=True) is None
            if was_released and self.bare.copy().apply(form) is not None:  # and not undone since
                self.shipped.add(form.name)

    def _is_known(self, patch: Patch) -> bool:
        return all(path in self._stock.texts for path in patch.paths)

    def _take_off(self, name: str) -> None:
        forms, results = self._forms(name), {}
        for form in forms:
            # Out of its range, a record's lines may well be the release's own.
            is_ours = self._fits(form)
            if self._is_known(form):
                is_ours = not form.is_in(self._stock.texts.__getitem__)
            if is_ours and (draft := self.bare.copy()).apply(form, reverse=True) is None:
                results[form] = draft
        if results:
            # A revision may only add or drop a hunk. Then the larger form is the one that is there.
            whole = (
                form
                for form, draft in results.items()
                if all(draft.copy().apply(other) is None for other in results)
            )
            self.applied[name] = form = next(whole, next(iter(results)))
            self.bare = results[form]

    def _missing(self, name: str) -> Patch | None:
        """The record of a patch that is no longer there, for no reason known so far."""
        is_explained = name in self.applied or name in self.shipped or name in self.edited
        return None if is_explained else self.records.patches.get(name)

    def _without_leftovers(self, top_down: Sequence[Patch]) -> Draft:
        """An installer replaces its own files, and leaves those that a patch created."""
        records = list(filter(None, (self._missing(patch.name) for patch in top_down)))
        released, draft = self._stock.texts, self.bare.copy()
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
        """A recorded patch that is gone without a trace was not edited, but reinstalled over."""
        replay = self._without_leftovers(top_down)
        for patch in reversed(top_down):
            if patch.name in self.applied:
                replay.apply(self.applied[patch.name])
            elif (record := self._missing(patch.name)) and self._fits(record):
                traces = [
                    change.path
                    for change in record.changes
                    if replay.apply_diffs([change]) is not None
                    and not self._stock.has(change.path, self.bare.read(change.path))
                ]
                if traces:
                    self.edited[record.name] = (self.records.edited_since(record) or traces)[0]

    def _fits(self, patch: Patch) -> bool:
        return patch.fits(self.tree.release)
