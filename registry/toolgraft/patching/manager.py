"""Status, apply and revert.

All three take every applied patch off a scratch copy, and put the wanted ones back on. What is
applied is read from the files themselves. The tree also keeps a copy of each applied patch file,
so that a patch can be taken off after its file was revised or removed.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft._files import locked
from toolgraft.patching import journal
from toolgraft.patching.git import require_git
from toolgraft.patching.patch import Patch, load_folder, series
from toolgraft.patching.scratch import Scratch
from toolgraft.patching.tree import Tree, read_bytes

State = Literal["applied", "not-applied", "outdated", "conflict", "upstream", "other-version"]


class Conflict(ToolgraftError):
    """A patch does not fit the files. Nothing was changed."""


@dataclass(frozen=True)
class Status:
    patch: Patch
    state: State
    detail: str | None = None
    changed: bool = False
    """Whether this run brought the state about."""


def status(tree: Tree, patches: Sequence[Patch], names: Collection[str] = ()) -> list[Status]:
    """The state of the named patches, or else of all for the tree's engine."""
    with _unpatched(tree, patches) as work:
        statuses = [work.put_back(patch) for patch in work.series]
    statuses += _out_of_range(tree, patches, work.series)
    return [status for status in statuses if not names or status.patch.name in names]


def apply(tree: Tree, patches: Sequence[Patch], names: Collection[str] = ()) -> list[Status]:
    """Apply the named patches and those that they require, or else all that fit."""
    with _unpatched(tree, patches) as work:
        for unfit in _out_of_range(tree, patches, work.series):
            if unfit.patch.name in names:
                raise UsageError(
                    f"{unfit.patch.name} is for versions {unfit.patch.versions}, not for "
                    f"{tree.release}; leave the name out to apply the patches that fit."
                )
        wanted = set(names or (patch.name for patch in work.series))
        for patch in reversed(work.series):
            if patch.name in wanted:
                wanted.update(patch.requires)
        chosen = [patch for patch in work.series if patch.name in wanted]
        work.commit({**work.applied, **{patch.name: patch for patch in chosen}})
    return [
        Status(patch, "applied", changed=work.applied.get(patch.name) is not patch)
        for patch in chosen
    ]


def revert(tree: Tree, patches: Sequence[Patch], names: Collection[str] = ()) -> list[Status]:
    """Revert the named patches, or else all. One that may be partly there stays a conflict."""
    unclear = {each.patch.name: each for each in status(tree, patches) if each.state == "conflict"}
    with _unpatched(tree, patches) as work:
        chosen = [patch for patch in work.series if not names or patch.name in names]
        gone = {patch.name for patch in chosen}
        kept = {name: patch for name, patch in work.applied.items() if name not in gone}
        for patch in kept.values():
            if needed := gone.intersection(patch.requires):
                raise UsageError(f"{patch.name} requires {min(needed)}; revert both together.")
        work.commit(kept)
    return [
        unclear.get(patch.name) or Status(patch, "not-applied", changed=patch.name in work.applied)
        for patch in chosen
    ]


def _out_of_range(tree: Tree, patches: Sequence[Patch], fitting: Sequence[Patch]) -> list[Status]:
    others = {patch.name: patch for patch in patches if patch.engine == tree.release.engine.name}
    for patch in fitting:
        others.pop(patch.name, None)
    return [
        Status(patch, "upstream" if patch.is_upstream_in(tree.release) else "other-version")
        for patch in others.values()
    ]


@contextmanager
def _unpatched(tree: Tree, patches: Sequence[Patch]) -> Iterator["_Work"]:
    require_git()
    with locked(tree.root), TemporaryDirectory(prefix="toolgraft-") as folder:
        journal.recover(tree.root)
        yield _Work(tree, patches, Scratch(tree, Path(folder)))


class _Work:
    """A scratch copy of a tree with its patches taken off."""

    def __init__(self, tree: Tree, patches: Sequence[Patch], scratch: Scratch) -> None:
        self._tree = tree
        self._scratch = scratch
        self._records = tree.root / journal.STATE_FOLDER / tree.release.engine.name
        recorded = {patch.name: patch for patch in load_folder(self._records)}
        current = {patch.name: patch for patch in series(patches, tree.release)}
        self.series = series({**recorded, **current}.values(), tree.release)
        self.applied: dict[str, Patch] = {}
        self._edited: dict[str, Patch] = {}
        for patch in reversed(self.series):
            record = recorded.get(patch.name)
            older = record if record and record.diff != patch.diff else None
            for form in filter(None, (older, patch)):
                if form.is_in(scratch.read) and scratch.apply(form, reverse=True) is None:
                    self.applied[patch.name] = form
                    break
            else:
                if record and record.fits(tree.release):
                    self._edited[patch.name] = record
        self._forget_reinstalled()
        # A record stays while its hunks are in the files, as when the version was misstated.
        self._spent_records = [
            each.path for each in recorded.values() if not each.is_in(scratch.read)
        ]

    def _forget_reinstalled(self) -> None:
        """A recorded patch that would apply afresh was not edited: the engine was reinstalled."""
        gone = [
            record
            for record in reversed(self._edited.values())
            if self._scratch.apply(record) is None
        ]
        for record in reversed(gone):
            self._scratch.apply(record, reverse=True)
            del self._edited[record.name]

    def put_back(self, patch: Patch) -> Status:
        form = self.applied.get(patch.name, patch)
        problem = self._scratch.apply(form)
        if patch.name in self.applied:
            return Status(patch, "applied" if form is patch else "outdated")
        if patch.name in self._edited:
            return Status(patch, "conflict", "its lines were edited after it was applied")
        return Status(patch, "conflict", problem) if problem else Status(patch, "not-applied")

    def commit(self, wanted: dict[str, Patch]) -> None:
        """Make the tree have exactly these patches."""
        for name in self._edited:
            raise Conflict(
                f"The lines of {name} in {self._tree.root} were edited after it was applied, so "
                "nothing was changed; undo those edits, or reinstall the engine."
            )
        for name in (patch.name for patch in self.series if patch.name in wanted):
            if problem := self._scratch.apply(wanted[name]):
                raise Conflict(
                    f"{name} does not fit {self._tree.release} in {self._tree.root} ({problem}), "
                    "so nothing was changed; undo local edits there, or reinstall the engine."
                )
        records: dict[Path, bytes | None] = dict.fromkeys(self._spent_records)
        for name, patch in wanted.items():
            records[self._records / f"{name}.patch"] = patch.text.encode()
        contents = self._scratch.changes()
        contents |= {path: text for path, text in records.items() if read_bytes(path) != text}
        if contents:
            journal.write_all(self._tree.root, contents)
