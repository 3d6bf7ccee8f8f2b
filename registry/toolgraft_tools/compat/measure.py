"""Measures a release, and records its scores in the engine's plugin for `which` and `matrix`."""

import re
from collections.abc import Mapping, Sequence
from typing import cast

from toolgraft._errors import ToolgraftError
from toolgraft.catalog import Release
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.compat.environment import Report
from toolgraft_tools.compat.replay import Failure, Score
from toolgraft_tools.compat.resume import Kept, kept
from toolgraft_tools.compat.run import grafted_setup, patch_names, score_missing, stock_setup
from toolgraft_tools.compat.stamps import case_stamps
from toolgraft_tools.matrix import scores
from toolgraft_tools.matrix.digest import cases_digest, code_digest
from toolgraft_tools.matrix.scores import Measurement, Miss, Outcome, Side, Wrong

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
    for side in sides:
        for cases in by_format.values():
            record.drop_removed(side, cases)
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
        """The outcome of running these very cases, under code that behaves like today's."""
        known, misses = self._kept(side, cases)
        return _outcome(known.score, misses) if known.score and not known.stale(cases) else None

    def has(self, side: str, cases: Sequence[Case]) -> bool:
        return self.get(side, cases) is not None

    def stale(self, side: str, cases: Sequence[Case]) -> list[Case]:
        return self._kept(side, cases)[0].stale(cases)

    def outcomes(self, side: str, by_format: Mapping[str, Sequence[Case]]) -> list[Outcome]:
        """Those of the formats that this side has a current score for."""
        outcomes = (self.get(side, cases) for cases in by_format.values())
        return [outcome for outcome in outcomes if outcome and not outcome.refused]

    def totals(self, side: str, by_format: Mapping[str, Sequence[Case]]) -> tuple[int, int]:
        """Right cases and all cases."""
        served = self.outcomes(side, by_format)
        return sum(each.passed for each in served), sum(each.total for each in served)

    def put(self, side: str, cases: Sequence[Case], score: Score, in_part: bool = False) -> None:
        """With `in_part`, the score is of the stale cases alone."""
        known, misses = self._kept(side, cases) if in_part else (Kept(), [])
        misses += _misses(score.failures, {case.id for case in cases if case.is_outside})
        if in_part:
            place = {case.id: number for number, case in enumerate(cases)}
            misses.sort(key=lambda miss: place[miss.case])
        self._store(side, cases, _outcome(known.joined(score, cases), misses))

    def drop_removed(self, side: str, cases: Sequence[Case]) -> None:
        """Where cases were only taken away, the new score needs no server."""
        stored = self._stored(side, cases[0].format)
        if stored and len(stored.stamps) > len(cases) and (outcome := self.get(side, cases)):
            self._store(side, cases, outcome)

    def stamped(self, side: str, cases: Sequence[Case], outcome: Outcome) -> Measurement:
        """The outcome with today's stamps."""
        stamps = case_stamps(self._release.engine, side, cases)
        return Measurement(outcome, cases_digest(stamps), self._code(side, cases), stamps)

    def _store(self, side: str, cases: Sequence[Case], outcome: Outcome) -> None:
        measurement = self.stamped(side, cases, outcome)
        scores.record(self._release, cases[0].format, cast(Side, side), measurement)

    def _stored(self, side: str, format: str) -> Measurement | None:
        known = scores.measurements(self._release.engine, format)
        return known.get((self._release.version, cast(Side, side)))

    def _code(self, side: str, cases: Sequence[Case]) -> str:
        return "" if side == "stock" else code_digest(self._release, cases[0].format)

    def _kept(self, side: str, cases: Sequence[Case]) -> tuple[Kept, list[Miss]]:
        """The misses come apart, since a score has no place for their excerpts."""
        stored = self._stored(side, cases[0].format)
        if stored is None or stored.inferred_from or stored.code != self._code(side, cases):
            return Kept(), []
        old = stored.outcome
        failures = [Failure(miss.case, list(miss.modes), []) for miss in old.misses]
        score = Score(
            old.tool_parser, old.reasoning_parser, old.passed, old.total, failures, old.refused
        )
        known = kept(score, stored.stamps, case_stamps(self._release.engine, side, cases))
        return known, [miss for miss in old.misses if miss.case in known.cases]


def _outcome(score: Score, misses: Sequence[Miss]) -> Outcome:
    refused = score.refused and _portable(score.refused)
    names = score.tool_parser, score.reasoning_parser
    return Outcome(*names, score.passed, score.total, refused, tuple(misses))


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
