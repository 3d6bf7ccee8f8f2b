"""What `backport` prints. "Applies", "statically checked" and "tested" are three claims."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from difflib import unified_diff
from typing import TYPE_CHECKING, Any

from toolgraft_tools.backport.outcome import Conflict, Outcome
from toolgraft_tools.backport.upstream_fix import Fix
from toolgraft_tools.cli.output import print_line, print_table

if TYPE_CHECKING:
    from toolgraft_tools.compat.trial import Trial

JSON_VERSION = 1
_SHOWN_LINES = 12
_CONFLICT_KEYS = ("source", "source_line", "path", "line", "reason", "removed", "added", "found")
_PROBLEM_KEYS = ("path", "line", "name", "message", "since", "is_leftover")

Trials = Mapping[Outcome, "Trial"]


def describe_all(fix: Fix, outcomes: Sequence[Outcome], trials: Trials) -> Iterator[str]:
    yield from _heading(fix)
    for outcome in outcomes:
        yield ""
        yield from describe(fix, outcome, trials.get(outcome))


def _heading(fix: Fix) -> Iterator[str]:
    role = "has the fix" if fix.base_has_fix else "is its base"
    yield f"{fix.name}: {fix.title}" + (f" ({fix.base} {role})" if fix.base else "")
    yield from (f"  left out {path}: {why}" for path, why in fix.dropped.items())
    yield from (f"  cannot backport {path}: {why}" for path, why in fix.refused.items())
    yield from (f"  warning: {warning}" for warning in fix.warnings)


def describe(
    fix: Fix, outcome: Outcome, trial: "Trial | None", in_full: bool = False
) -> Iterator[str]:
    yield f"{outcome.release}: {outcome.status} (the fix is {outcome.fix})"
    if outcome.refusal:
        yield f"  {outcome.refusal}"
    if not outcome.can_be_finished and outcome.status != "carried":
        return
    for each in outcome.placements:
        source, target = _at(each.source, each.source_line), _at(each.path, each.line)
        target = f" -> {target.removeprefix(each.source)}" if each.path and target != source else ""
        scope = f" in {each.scope}" if each.scope else ""
        yield f"  {source}{target}{scope}: {', '.join(each.how)}"
    for conflict in outcome.conflicts:
        yield from _conflict(conflict, in_full)
    for problem in outcome.problems:
        which = "that does not use it" if problem.is_leftover else "with it"
        since = f"; {problem.since} is the first release {which}" if problem.since else ""
        yield f"  missing at {_at(problem.path, problem.line)}: {problem.message}{since}"
    verb = "needs" if outcome.problems else "brought"
    for needed in outcome.prerequisites:
        yield f"  {verb} {needed.name} ({needed.path}, {needed.lines} lines) from {needed.source}"
    if outcome.prerequisites and outcome.problems:
        yield "  add --with-prerequisites to bring these along"
    yield from (f"  warning: {warning}" for warning in outcome.warnings)
    yield (
        f"  applies: {'yes' if _applies(outcome) else 'no'}"
        f"; statically checked: {_checked(outcome) or 'no'}"
        f"; tested: {trial.verdict if trial else 'no'}"
    )
    for title, table in asdict(trial).items() if trial else ():
        for case, modes in table.items():
            yield f"    {title.replace('_', ' ')}: {case} ({', '.join(modes)})"
    if outcome.patch:
        yield f"  wrote {outcome.patch}"
    if tree := outcome.work_tree:
        command = ["toolgraft", "patch", "new", fix.name, "--target", tree, "--out", tree.parent]
        yield f"  no patch written; finish it in {tree}, then run: {shlex.join(map(str, command))}"


def _conflict(conflict: Conflict, in_full: bool) -> Iterator[str]:
    since = f"; it first fits {conflict.since}" if conflict.since else ""
    yield f"  conflict at {_at(conflict.source, conflict.source_line)}: {conflict.reason}{since}"
    old, new = _lines(conflict.removed), _lines(conflict.added)
    # One statement can be a hundred lines, of which the fix changes one.
    context = len(old) if in_full else 2
    change = list(unified_diff(old, new, n=context, lineterm=""))[3:]
    yield from _excerpt(["..." if line[0] == "@" else line for line in change], in_full)
    if conflict.found:
        yield f"    the release has, at {_at(conflict.path or '', conflict.line)}:"
        yield from _excerpt([f"|{line}" for line in _lines(conflict.found)], in_full)


def _lines(text: str) -> list[str]:
    return text.expandtabs().strip("\n").split("\n") if text else []


def _excerpt(lines: list[str], in_full: bool) -> Iterator[str]:
    shown = lines if in_full else lines[:_SHOWN_LINES]
    yield from (f"    {line}" for line in shown)
    if len(shown) < len(lines):
        yield f"    ... and {len(lines) - len(shown)} more lines"


def _at(path: str, line: int | None) -> str:
    return f"{path}:{line}" if line else path


def _applies(outcome: Outcome) -> bool:
    return not outcome.conflicts and bool(outcome.workspace.changed())


def _checked(outcome: Outcome) -> str | None:
    if not (outcome.is_checked and _applies(outcome)):
        return None
    return "failed" if outcome.problems else "passed"


def print_presence(fix: Fix, outcomes: Sequence[Outcome]) -> None:
    for line in _heading(fix):
        print_line(line)
    print_table(("RELEASE", "FIX"), [(str(each.release), each.fix) for each in outcomes])


def presence_json(fix: Fix, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    return {
        "version": JSON_VERSION,
        "name": fix.name,
        "title": fix.title,
        "base": str(fix.base) if fix.base else None,
        "dropped": fix.dropped,
        "refused": fix.refused,
        "warnings": fix.warnings,
        "targets": [
            {
                "engine": each.release.engine.name,
                "version": str(each.release.version),
                "fix": each.fix,
            }
            for each in outcomes
        ],
    }


def as_json(fix: Fix, outcomes: Sequence[Outcome], trials: Trials) -> dict[str, Any]:
    result = presence_json(fix, outcomes)
    for target, outcome in zip(result["targets"], outcomes, strict=True):
        trial = trials.get(outcome)
        target |= {
            "status": outcome.status,
            "refusal": outcome.refusal,
            "applies": _applies(outcome),
            "statically_checked": _checked(outcome),
            "tested": trial.verdict if trial else None,
            "cases": asdict(trial) if trial else None,
            "hunks": [asdict(each) for each in outcome.placements],
            "conflicts": [
                {key: getattr(each, key) for key in (*_CONFLICT_KEYS, "since")}
                for each in outcome.conflicts
            ],
            "missing": [
                {key: getattr(each, key) for key in _PROBLEM_KEYS} for each in outcome.problems
            ],
            "prerequisites": [
                asdict(each) | {"brought": not outcome.problems} for each in outcome.prerequisites
            ],
            "warnings": outcome.warnings,
            "patch": str(outcome.patch) if outcome.patch else None,
            "work_tree": str(outcome.work_tree) if outcome.work_tree else None,
        }
    return result
