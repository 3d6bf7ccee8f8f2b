"""Stored scores of one release: which cases must be replayed, and how new results are merged in."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from toolgraft.catalog import Release
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.compat.replay import counted
from toolgraft_tools.compat.stamps import case_stamps
from toolgraft_tools.matrix.digests import cases_digest, side_digest
from toolgraft_tools.matrix.score import Score
from toolgraft_tools.matrix.score_files import Measurement


class ScoreStore(ABC):
    """A subclass decides where scores are kept. The cases of each call make up one score."""

    def __init__(self, release: Release) -> None:
        self._release = release

    def get(self, side: str, cases: Sequence[Case]) -> Score | None:
        """The score of exactly these cases, under code that behaves like today's."""
        valid, score = self._still_valid(side, cases)
        return score if len(valid) == len(cases) else None

    def stale(self, side: str, cases: Sequence[Case]) -> list[Case]:
        valid, _ = self._still_valid(side, cases)
        return [case for case in cases if case.id not in valid]

    def put(self, side: str, cases: Sequence[Case], score: Score, in_part: bool = False) -> None:
        """With `in_part`, the score covers only the stale cases."""
        if in_part and (old := self._still_valid(side, cases)[1]):
            score = _merged(old, score, cases)
        self._save(side, cases, self.stamped(side, cases, score))

    def stamped(self, side: str, cases: Sequence[Case], score: Score) -> Measurement:
        """The score with today's stamps."""
        stamps = case_stamps(self._release.engine, side, cases)
        return Measurement(score, cases_digest(stamps), self._code(side, cases[0].format), stamps)

    @abstractmethod
    def _load(self, side: str, cases: Sequence[Case]) -> Measurement | None: ...

    @abstractmethod
    def _save(self, side: str, cases: Sequence[Case], measurement: Measurement) -> None: ...

    def _code(self, side: str, format: str) -> str:
        return side_digest(self._release, side, format)

    def _still_valid(self, side: str, cases: Sequence[Case]) -> tuple[set[str], Score | None]:
        """The ids of the cases whose stored results still apply, and the score of those alone."""
        format = cases[0].format
        stored = self._load(side, cases)
        if stored is None or stored.inferred_from or stored.code != self._code(side, format):
            return set(), None
        old, today = stored.score, case_stamps(self._release.engine, side, cases)
        same = {case for case, stamp in today.items() if stored.stamps.get(case) == stamp}
        if stored.stamps == today:
            return same, old
        left_out = [case for case in old.left_out if case in same]
        # A refusal applies to all cases, and an older file does not list those that it left out.
        is_divisible = not old.refused and old.total + len(old.left_out) == len(stored.stamps)
        if not (is_divisible and len(same) > len(left_out)):
            return set(), None
        failures = [failure for failure in old.failures if failure.case in same]
        return same, counted(old.parsers, [x for x in cases if x.id in same], failures, left_out)


def _merged(old: Score, new: Score, cases: Sequence[Case]) -> Score:
    place = {case.id: number for number, case in enumerate(cases)}
    failures = sorted(old.failures + new.failures, key=lambda each: place[each.case])
    # Like a full replay, report the parsers that most of the cases ran under.
    names = new.parsers if new.total > old.total else old.parsers
    return counted(names, cases, failures, old.left_out + new.left_out)
