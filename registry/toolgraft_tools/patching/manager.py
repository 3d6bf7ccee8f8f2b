"""Status, apply and revert.

All three revert every applied patch in memory, and then apply the wanted ones again. The files
themselves therefore say what is applied, and nothing is written until the entire series applies.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Literal

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft._patches.patch import Patch, series
from toolgraft._patches.tree import Tree, as_bytes
from toolgraft_tools.files import locked
from toolgraft_tools.patching.commits import Commits
from toolgraft_tools.patching.draft import Draft
from toolgraft_tools.patching.journal import Edit, Journal
from toolgraft_tools.patching.patch_set import executable_paths, is_upstream_in, with_requirements
from toolgraft_tools.patching.stack import Conflict, Goal, Stack

__all__ = ["Conflict", "Status", "apply", "open_stack", "out_of_range", "revert", "status"]

State = Literal[
    "applied", "not-applied", "outdated", "edited", "conflict", "upstream", "other-version"
]


@dataclass(frozen=True)
class Status:
    patch: Patch
    state: State
    detail: str | None = None
    changed: bool = False
    """Whether this run changed the state, or would have without --dry-run."""
    committed: bool = False

    @property
    def is_finding(self) -> bool:
        return self.state in ("conflict", "edited")


def status(tree: Tree, patches: Sequence[Patch], *, dry_run: bool = False) -> list[Status]:
    """The state of each patch for the tree's engine."""
    with open_stack(tree, patches, dry_run) as stack:
        statuses = _statuses(stack)
    others = [each for each in out_of_range(tree, patches) if each.patch.name not in statuses]
    return [*statuses.values(), *others]


def apply(
    tree: Tree,
    patches: Sequence[Patch],
    names: Collection[str] = (),
    *,
    dry_run: bool = False,
    commit: bool = False,
) -> list[Status]:
    """Apply the named patches and those that they require, or else all that fit."""
    with open_stack(tree, patches, dry_run) as stack:
        for unfit in out_of_range(tree, patches):
            if unfit.patch.name in names:
                raise UsageError(
                    f"{unfit.patch.name} is for versions {unfit.patch.versions}, not for "
                    f"{tree.release}; leave the name out to apply the patches that fit."
                )
        chosen = with_requirements(stack.series, names or stack.offered)
        goal = {patch.name: patch for patch in chosen if patch.name not in stack.shipped}
        for patch in goal.values():
            if problem := _unknown_requirement(patch, stack):
                raise UsageError(f"{patch.name} {problem}; give its folder with --patch-dir.")
        committed = _change_tree(stack, goal, dry_run, commit)
    return [
        Status(patch, "applied", None, stack.applied.get(name) is not patch, name in committed)
        if (name := patch.name) in goal
        else Status(patch, "upstream")
        for patch in chosen
    ]


def revert(
    tree: Tree,
    patches: Sequence[Patch],
    names: Collection[str] = (),
    *,
    dry_run: bool = False,
    commit: bool = False,
) -> list[Status]:
    """Revert the named patches, or else all. One that may be partly there stays a conflict."""
    with open_stack(tree, patches, dry_run) as stack:
        before = _statuses(stack)
        goal = dict.fromkeys(name for name in before if not names or name in names)
        for patch in stack.series:
            stays = patch.name in stack.applied | stack.edited and patch.name not in goal
            if stays and (needed := goal.keys() & stack.applied.keys() & set(patch.requires)):
                raise UsageError(f"{patch.name} requires {min(needed)}; revert both together.")
        committed = _change_tree(stack, goal, dry_run, commit)
    after = (
        Status(before[name].patch, "not-applied", changed=True)
        if name in stack.applied
        else before[name]
        for name in goal
    )
    return [replace(each, committed=each.patch.name in committed) for each in after]


def out_of_range(tree: Tree, patches: Sequence[Patch]) -> list[Status]:
    """The engine's patches that have no file for this release."""
    fitting = {patch.name for patch in series(patches, tree.release)}
    statuses: dict[str, Status] = {}
    for patch in patches:
        if patch.engine == tree.release.engine.name and patch.name not in fitting:
            if is_upstream_in(patch, tree.release):
                statuses[patch.name] = Status(patch, "upstream")
            statuses.setdefault(patch.name, Status(patch, "other-version"))
    return list(statuses.values())


@contextmanager
def open_stack(tree: Tree, patches: Sequence[Patch], dry_run: bool = False) -> Iterator[Stack]:
    """Lock the tree, recover from any interrupted run, and find out which patches it has."""
    with locked(tree.root):
        journal = Journal(tree)
        if not dry_run:
            journal.recover()
        elif journal.is_unfinished():
            raise ToolgraftError(
                f"A patch run in {tree.root} was interrupted, and a dry run changes nothing; "
                "run `toolgraft patch status` to recover."
            )
        yield Stack(tree, patches)


def _statuses(stack: Stack) -> dict[str, Status]:
    statuses, draft = {}, stack.unpatched.copy()
    for position, patch in enumerate(stack.series):
        if patch.name in stack.shipped:
            each = Status(patch, "upstream")
        elif path := stack.edited.get(patch.name):
            each = Status(patch, "edited", f"its lines in {path} were edited after it was applied")
        elif revision := stack.applied.get(patch.name):
            draft.apply(revision)
            state: State = "applied" if revision is patch else "outdated"
            each = Status(patch, state, _note(stack, revision))
        else:
            later = (stack.applied.get(other.name) for other in stack.series[position + 1 :])
            above = list(filter(None, later))
            problem = _unknown_requirement(patch, stack) or _apply_below(draft, patch, above)
            each = Status(patch, "conflict" if problem else "not-applied", problem)
        statuses[patch.name] = each
    return statuses


def _apply_below(draft: Draft, patch: Patch, above: Sequence[Patch]) -> str | None:
    """Apply a patch, if the applied ones that follow it in the series then still fit."""
    trial = draft.copy()
    if problem := trial.apply(patch):
        return problem
    for other in above:
        if trial.apply(other) and set(patch.paths) & set(other.paths):
            return f"it changes the same lines as {other.name}"
    return draft.apply(patch)


def _note(stack: Stack, revision: Patch) -> str | None:
    if not revision.fits(stack.tree.release):
        return f"it remains from another release, and is meant for versions {revision.versions}"
    by_others = (each for each in stack.applied.values() if each.name not in stack.records.patches)
    explained = {path for each in by_others for path in each.paths}
    if paths := [path for path in stack.records.edited_since(revision) if path not in explained]:
        return f"its lines are intact, but {paths[0]} was edited elsewhere since"
    return None


def _unknown_requirement(patch: Patch, stack: Stack) -> str | None:
    known = {each.name for each in (*stack.known, *stack.series) if each.engine == patch.engine}
    unknown = set(patch.requires) - known
    return f"requires the unknown patch {min(unknown)}" if unknown else None


def _change_tree(stack: Stack, goal: Goal, dry_run: bool, commit: bool) -> Collection[str]:
    """Write the changes that the goal needs. Returns the names of the patches that get a commit."""
    wanted = stack.wanted(goal)
    tree, journal = stack.tree, Journal(stack.tree)
    changes = stack.with_only(wanted).changes()
    executables = executable_paths([*stack.applied.values(), *wanted.values()])
    edits = [
        Edit(tree.locate(path), as_bytes(old), as_bytes(new), path in executables)
        for path, (old, new) in changes.items()
    ]
    edits += stack.records.edits(stack.records_with(wanted), changes)
    commits = Commits(stack, goal) if commit else None
    if dry_run:
        if changes:
            journal.check(edits)
    elif commits:
        journal.write(edits, then=commits.publish)
    elif changes:
        journal.write(edits)
    elif edits:
        with suppress(ToolgraftError):  # a read-only tree that needs no change is not an error
            journal.write(edits)
    return commits.names if commits else ()
