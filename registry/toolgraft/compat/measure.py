"""Measures a release, and records its scores in the engine's plugin for `which` and `matrix`."""

import re
from collections.abc import Mapping, Sequence
from typing import cast

from toolgraft._errors import ToolgraftError
from toolgraft.catalog import Release
from toolgraft.catalog import _scores as scores
from toolgraft.catalog._scores import Measurement, Miss, Outcome, Side, Wrong
from toolgraft.compat.cases import Case
from toolgraft.compat.environment import Report
from toolgraft.compat.replay import Failure, Score, stock_names
from toolgraft.compat.run import grafted_setup, patch_names, score_missing, stock_setup
from toolgraft.compat.standin import stand_in
from toolgraft.support.digest import code_digest, digest

_RANDOM_ID = re.compile(r"(?<=[-_])[0-9a-f]{16,}\b")


def measure(
    release: Release, by_format: Mapping[str, Sequence[Case]], sides: Sequence[str], report: Report
) -> str | None:
    """Run what is missing or outdated. Returns why the release cannot be run, if it cannot."""
    first, record = next(iter(by_format)), Record(release)
    setups = {
        "stock": stock_setup(release, first),
        "toolgraft": grafted_setup(release, first, patch_names(release)),
    }
    problem = None
    try:
        score_missing(release, by_format, {side: setups[side] for side in sides}, record, report)
    except ToolgraftError as error:
        report(f"{release}: {error}")
        problem = re.sub(r"; see why in .*| \(log: .*", ".", str(error))
    scores.record_problem(release, problem)
    return problem


class Record:
    """One release's scores in the plugin's files."""

    def __init__(self, release: Release) -> None:
        self._release = release

    def get(self, side: str, cases: Sequence[Case]) -> Outcome | None:
        """The outcome of these very cases under this very code."""
        known = scores.measurements(self._release.engine, cases[0].format)
        stored = known.get((self._release.version, cast(Side, side)))
        is_current = stored and (stored.cases, stored.code) == self._digests(side, cases)
        return stored.outcome if stored and is_current else None

    def has(self, side: str, cases: Sequence[Case]) -> bool:
        return self.get(side, cases) is not None

    def totals(self, side: str, by_format: Mapping[str, Sequence[Case]]) -> tuple[int, int]:
        """Right cases and all cases, of the formats that this side has a current score for."""
        outcomes = (self.get(side, cases) for cases in by_format.values())
        served = [outcome for outcome in outcomes if outcome and not outcome.refused]
        return sum(each.passed for each in served), sum(each.total for each in served)

    def put(self, side: str, cases: Sequence[Case], score: Score) -> None:
        outside = {case.id for case in cases if case.is_outside}
        outcome = Outcome(
            score.tool_parser,
            score.reasoning_parser,
            score.passed,
            score.total,
            score.refused and _portable(score.refused),
            _misses(score.failures, outside),
        )
        measurement = Measurement(outcome, *self._digests(side, cases))
        scores.record(self._release, cases[0].format, cast(Side, side), measurement)

    def _digests(self, side: str, cases: Sequence[Case]) -> tuple[str, str]:
        engine, format = self._release.engine.name, cases[0].format
        models = (stand_in(format, engine, each) for each in sorted({c.thinking for c in cases}))
        served = [(each.identity, each.template, *stock_names(each, engine)) for each in models]
        code = "" if side == "stock" else code_digest(self._release, format)
        return digest(map(repr, (*cases, *served))), code


def _misses(failures: Sequence[Failure], outside: set[str]) -> tuple[Miss, ...]:
    """Modes that read alike once cut to excerpts share a miss."""
    modes: dict[tuple[str, tuple[Wrong, ...]], list[str]] = {}
    for failure in failures:
        wrong = tuple(
            Wrong(each.field, *(() if failure.case in outside else map(_portable, each.excerpts)))
            for each in failure.differences
        )
        modes.setdefault((failure.case, wrong), []).extend(failure.modes)
    return tuple(Miss(case, tuple(each), wrong) for (case, wrong), each in modes.items())


def _portable(text: str) -> str:
    """Without what differs from run to run."""
    return _RANDOM_ID.sub("RANDOM", text)
