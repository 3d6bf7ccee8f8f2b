"""What the page shows, as JSON. Whatever many cells share stands once, in a table."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from toolgraft.catalog._scores import Miss, Outcome, Side
from toolgraft.support.advice import NO_PROMISE, launch_line
from toolgraft.support.faults import faults
from toolgraft.support.grid import Row, cell_state, serving
from toolgraft.support.identify import Identity
from toolgraft.support.records import VERSION, identity_record
from toolgraft.support.verdicts import Verdict

_SIDES: tuple[Side, ...] = ("stock", "toolgraft")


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
        self.cells, self.outcomes, self.misses, self.parsers = (_Table() for _ in range(4))

    def cell(self, verdict: Verdict, side: Side) -> int:
        found = serving(verdict, side)
        cell = {
            "state": cell_state(verdict, side),
            "loads": verdict.loads,
            "parsers": found and self.launch_key(verdict, side),
            "outcome": found and found.outcome and self._outcome(found.outcome),
            "note": found.note if found else verdict.refusal if side == "toolgraft" else None,
        }
        return self.cells.number(tuple(cell.values()), lambda: cell)

    def launch_key(self, verdict: Verdict, side: Side) -> int | None:
        found = serving(verdict, side)
        key = found and (verdict.release.engine, found.parsers)
        return key and self.parsers.number(key, lambda: key)

    def _outcome(self, outcome: Outcome) -> int:
        def make() -> dict[str, Any]:
            return {
                "passed": outcome.passed,
                "total": outcome.total,
                "faults": [(str(each), len(each.cases)) for each in faults(outcome.misses)],
                "misses": [self._miss(miss) for miss in outcome.misses],
            }

        return self.outcomes.number(id(outcome), make)  # hashing one would read all its misses

    def _miss(self, miss: Miss) -> int:
        def make() -> dict[str, Any]:
            wrong = [(each.field, each.expected, each.actual) for each in miss.wrong]
            return {"case": miss.case, "modes": miss.modes, "wrong": wrong}

        return self.misses.number(miss, make)


def page_data(rows: Sequence[Row], side: Side) -> dict[str, Any]:
    tables = _Tables()
    cells = [
        {each: [tables.cell(verdict, each) for verdict in row.verdicts] for each in _SIDES}
        for row in rows
    ]
    models = [
        {**identity_record(model), "row": number, "launch": _launches(model, row, tables)}
        for number, row in enumerate(rows)
        for model in row.models
    ]
    return {
        "version": VERSION,
        "side": side,
        "caveat": NO_PROMISE,
        "releases": [
            _release(column) for column in zip(*(row.verdicts for row in rows), strict=True)
        ],
        "models": models,
        "rows": cells,
        "cells": tables.cells.items,
        "outcomes": tables.outcomes.items,
        "misses": tables.misses.items,
    }


def _release(column: Sequence[Verdict]) -> dict[str, Any]:
    patches = max((verdict.patches for verdict in column), key=len)
    return {
        "engine": column[0].release.engine.name,
        "version": str(column[0].release.version),
        "problem": column[0].problem,
        "patches": [(patch.name, patch.purpose) for patch in patches],
    }


def _launches(model: Identity, row: Row, tables: _Tables) -> dict[int, str]:
    keys = {tables.launch_key(verdict, side) for verdict in row.verdicts for side in _SIDES}
    return {key: launch_line(model, *tables.parsers.items[key]) for key in sorted(keys - {None})}
