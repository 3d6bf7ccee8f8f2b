"""The page's data as JSON. Values that many cells share are stored once, in lookup tables."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from toolgraft.catalog import Engine, ParserNames
from toolgraft_tools.identify import Identity
from toolgraft_tools.matrix.failure_kinds import group_by_kind
from toolgraft_tools.matrix.grid import Row, cell_state
from toolgraft_tools.matrix.json_output import VERSION, identity_json
from toolgraft_tools.matrix.recommendation import LISTING_CAVEAT, download_lines, launch_line
from toolgraft_tools.matrix.score import ORDINARY, OUTPUTS, SIDES, Failure, Score, Side
from toolgraft_tools.matrix.servings import Serving
from toolgraft_tools.matrix.verdicts import Verdict, declared_by

Outputs = Mapping[tuple[str, str], str]
"""The raw model output of each case, by format and case id."""
_PROXY_LINE = "toolgraft proxy --upstream http://127.0.0.1:8000"


class _Table:
    def __init__(self) -> None:
        self.items: list[Any] = []
        self._numbers: dict[Hashable, int] = {}

    def number(self, key: Hashable, make: Callable[[], Any]) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self.items)
            self.items.append(make())
        return self._numbers[key]


class _Tables:
    def __init__(self) -> None:
        self.cells, self.scores, self.failures, self.parsers = (_Table() for _ in range(4))
        self.stamps = _Table()
        self._seen: dict[Hashable, int] = {}

    def cell(self, verdict: Verdict, side: Side) -> int:
        found = verdict.serving(side)
        # Rows share their servings, so most cells are found without being built.
        key = found or verdict.refusal, side, verdict.loads, verdict.problem
        if key not in self._seen:
            self._seen[key] = self._new_cell(verdict, side)
        return self._seen[key]

    def _new_cell(self, verdict: Verdict, side: Side) -> int:
        found = verdict.serving(side)
        # The proxy's upstream needs no parser flags.
        names = (
            ParserNames() if verdict.frontend and side == "toolgraft" else found and found.parsers
        )
        cell = {
            "state": cell_state(verdict, side),
            "loads": verdict.loads,
            "parsers": names and self._parsers(verdict.release.engine, names),
            "score": found and found.score and self._score(found.score),
            "borrowed": found and found.is_borrowed,
            "needs_no_flags": found and found.parsers == ParserNames(),
            "stamps": found and self._stamps(found),
            "inferred_from": found and found.inferred_from and str(found.inferred_from),
            "note": found.note if found else verdict.refusal if side == "toolgraft" else None,
        }
        return self.cells.number(tuple(cell.values()), lambda: cell)

    def _stamps(self, serving: Serving) -> int:
        pairs = tuple(serving.stamps.items())
        return self.stamps.number(pairs, lambda: pairs)

    def _parsers(self, engine: Engine, names: ParserNames) -> int:
        return self.parsers.number((engine, names), lambda: (engine, names))

    def _score(self, score: Score) -> int:
        def make() -> dict[str, Any]:
            found = group_by_kind(score.failures)
            by_severity = dict.fromkeys(case for group in found for case in group.cases)
            rank = {case: place for place, case in enumerate(by_severity)}
            failures = sorted(score.failures, key=lambda failure: rank.get(failure.case, len(rank)))
            good = score.tallies.get("well_formed")
            return {
                "passed": score.passed,
                "passed_ordinary": score.passed_ordinary,
                "total": score.total,
                "well_formed": good if good and good.total else None,
                "tallies": [f"{OUTPUTS[k]}: {x}" for k, x in score.tallies.items() if x.total],
                "left_out": score.left_out,
                "kinds": [(str(each), len(each.shown)) for each in found],
                "failures": [self._failure(failure) for failure in failures],
            }

        return self.scores.number(id(score), make)  # hashing one would read all its failures

    def _failure(self, failure: Failure) -> int:
        def make() -> dict[str, Any]:
            differences = [(each.field, each.expected, each.actual) for each in failure.differences]
            return {
                "case": failure.case,
                "modes": failure.modes,
                "differences": differences,
                "damaged": failure.damaged,
                "policy": failure.is_policy,
            }

        return self.failures.number(id(failure), make)


def page_data(rows: Sequence[Row], side: Side, outputs: Outputs) -> dict[str, Any]:
    tables = _Tables()
    engines = dict.fromkeys(verdict.release.engine for verdict in rows[0].verdicts)
    cells = [
        {each: [tables.cell(verdict, each) for verdict in row.verdicts] for each in SIDES}
        for row in rows
    ]
    models = [
        {
            **identity_json(model),
            "row": number,
            "reasons": model.reasons,
            "launch": _launches(model, cells[number], tables),
            "downloads": {each.name: download_lines(model, each, "{version}") for each in engines},
        }
        for number, row in enumerate(rows)
        for model in row.models
    ]
    return {
        "version": VERSION,
        "side": side,
        "ordinary": ORDINARY,
        "caveat": LISTING_CAVEAT,
        "releases": [
            _release(column) for column in zip(*(row.verdicts for row in rows), strict=True)
        ],
        "models": models,
        "rows": cells,
        "cells": tables.cells.items,
        "scores": tables.scores.items,
        "failures": tables.failures.items,
        "stamps": tables.stamps.items,
        "reasoning_parsers": [names.reasoning for _, names in tables.parsers.items],
        "outputs": _failing_outputs(rows, outputs),
    }


def _failing_outputs(rows: Sequence[Row], outputs: Outputs) -> dict[str, list[tuple[str, str]]]:
    servings = {
        (row.models[0].format, verdict.serving(side))
        for row in rows
        for verdict in row.verdicts
        for side in SIDES
    }
    failing = {
        (format, failure.case)
        for format, serving in servings
        if serving and serving.score
        for failure in serving.score.failures
    }
    found: dict[str, list[tuple[str, str]]] = {}
    for (format, case), text in outputs.items():
        if (format, case) in failing:
            found.setdefault(format, []).append((case, text))
    return found


def _release(column: Sequence[Verdict]) -> dict[str, Any]:
    patches = max((verdict.patches for verdict in column), key=len)
    declared, frontend = declared_by(column[0].release), column[0].frontend
    assert declared is not None
    return {
        "engine": column[0].release.engine.name,
        "version": str(column[0].release.version),
        "label": column[0].label,
        "frontend": frontend
        and {"name": frontend.name, "variable": frontend.variable, "proxy": _PROXY_LINE},
        "problem": column[0].problem,
        "tool_parsers": None if frontend else sorted(declared.tool_parsers),
        "reasoning_parsers": None if frontend else sorted(declared.reasoning_parsers),
        "patches": [(patch.name, patch.purpose) for patch in patches],
    }


def _launches(model: Identity, row: dict[Side, list[int]], tables: _Tables) -> dict[int, str]:
    keys = {tables.cells.items[cell]["parsers"] for cells in row.values() for cell in cells}
    return {key: launch_line(model, *tables.parsers.items[key]) for key in sorted(keys - {None})}
