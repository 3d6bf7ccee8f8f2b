"""The output of `compat`: a table of scores and, with --details, each case."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from toolgraft_tools.cli.output import first_few, print_line, print_table
from toolgraft_tools.compat.compare import Comparison
from toolgraft_tools.compat.model.differential import Divergence
from toolgraft_tools.compat.model.runner import ModelComparison
from toolgraft_tools.matrix.score import Difference, Score, Tally

_NOTES, _WIDTH = 10, 200
"""Limits that keep the summary on one screen."""


def print_summary(results: Sequence[Comparison], by_format: bool) -> None:
    groups: dict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for each in results:
        groups[str(each.release), each.format if by_format else "all"].append(each)
    rows = [
        [
            *key,
            _total([each.stock for each in group]),
            _total([each.toolgraft for each in group]),
            *([_unexpected(group[0])] if isinstance(group[0], ModelComparison) else []),
            ", ".join(group[0].patches) or "none",
        ]
        for key, group in groups.items()
    ]
    more = ["UNEXPECTED DIFFERENCES"] if isinstance(results[0], ModelComparison) else []
    print_line("Cases that pass non-streaming and at one token per step:")
    print_table(["RELEASE", "FORMAT", "STOCK", "TOOLGRAFT", *more, "PATCHES"], rows)
    notes = [note for each in results for note in _notes(each, by_format)]
    for note in notes[:_NOTES]:
        print_line(note[:_WIDTH] + "..." * (len(note) > _WIDTH))
    if notes[_NOTES:]:
        print_line(f"{len(notes) - _NOTES} more lines are not shown.")


def unexpected_differences(result: Comparison) -> list[Divergence]:
    """Unexpected differences from a stock server whose response was correct."""
    found = result.divergences if isinstance(result, ModelComparison) else []
    return [each for each in found if each.expected is None]


def _unexpected(trial: ModelComparison) -> str:
    is_compared = not (trial.stock.refused or trial.toolgraft.refused)
    return str(len(unexpected_differences(trial))) if is_compared else "-"


def _total(scores: Sequence[Score]) -> str:
    scored = [score for score in scores if not score.refused]
    ordinary, always = sum(s.passed_ordinary for s in scored), sum(s.passed for s in scored)
    multi_token = f" ({always} with multi-token steps too)" * (always < ordinary)
    return f"{ordinary}/{sum(s.total for s in scored)}{multi_token}" if scored else "-"


def _notes(result: Comparison, with_stock: bool) -> Iterator[str]:
    where = f"{result.release}, {result.format}:"
    if result.toolgraft.refused:
        yield f"{where} toolgraft has no score: {result.toolgraft.refused}"
    if failed := [failure.case for failure in result.toolgraft.failures]:
        yield f"{where} toolgraft fails {first_few(failed)}."
    if fields := [each.field for each in unexpected_differences(result)]:
        yield f"{where} toolgraft differs from stock in {first_few(fields)}."
    if with_stock and result.stock.refused:
        yield f"{where} stock has no score: {result.stock.refused}"
    if isinstance(result, ModelComparison):
        if failed := [failure.case for failure in result.stock.failures]:
            yield f"{where} stock fails {first_few(failed)}."
        if left_out := result.toolgraft.left_out:
            yield f"{where} left out, as there was no answer to judge: {first_few(left_out)}."
        if expected := sorted({each.expected for each in result.divergences if each.expected}):
            yield f"{where} expected differences from stock: {', '.join(expected)}."


def print_details(results: Sequence[Comparison]) -> None:
    for each in results:
        print_line()
        print_line(f"{each.release}, {each.format}")
        rows = [[id, _status(each.stock, id), _status(each.toolgraft, id)] for id in each.case_ids]
        print_table(["CASE", "STOCK", "TOOLGRAFT"], rows)
        _print_failures("stock", each.stock)
        _print_failures("toolgraft", each.toolgraft)
        if isinstance(each, ModelComparison):
            _print_trial(each)


def _status(score: Score, case: str) -> str:
    if score.refused or case in score.left_out:
        return "-"
    tally = Tally.of(1, [failure for failure in score.failures if failure.case == case])
    if tally.passed_ordinary:
        return "ok" if tally.passed else "FAIL (multi-token)"
    return "policy" if tally.policy else "FAIL"


def _print_failures(side: str, score: Score) -> None:
    if score.refused:
        print_line(f"{side} has no score: {score.refused}")
    for failure in score.failures:
        print_line(f"{side} fails {failure.case} ({', '.join(failure.modes)})")
        for difference in failure.differences:
            _print_pair(difference, "expected", "actual")


def _print_trial(trial: ModelComparison) -> None:
    for case, reason in trial.reasons.items():
        print_line(f"{case} is left out: {reason}")
    examples = {each.expected: each for each in reversed(trial.divergences) if each.expected}
    for each in (*unexpected_differences(trial), *examples.values()):
        kind = f", as expected: {each.expected}" if each.expected else ""
        print_line(f"toolgraft differs from stock on {each.case} ({each.mode}){kind}")
        _print_pair(Difference(each.field, each.stock, each.toolgraft), "stock", "toolgraft")


def _print_pair(difference: Difference, first: str, second: str) -> None:
    one, other = difference.excerpts
    width = max(len(first), len(second))
    print_line(f"  {difference.field}: {first:>{width}} {one}")
    print_line(f"  {' ' * len(difference.field)}  {second:>{width}} {other}")


def as_json(result: Comparison) -> dict[str, Any]:
    record = {
        "engine": result.release.engine.name,
        "version": str(result.release.version),
        "format": result.format,
        "stock": {**result.stock.to_json(), "patches": []},
        "toolgraft": {**result.toolgraft.to_json(), "patches": list(result.patches)},
    }
    if isinstance(result, ModelComparison):
        differences = [asdict(each) for each in result.divergences]
        return {
            **record,
            "differences": differences,
            "outputs": result.outputs,
            "reasons": result.reasons,
        }
    return record
