"""Which cases of a stored score must be replayed, and how the new results join the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from toolgraft_tools.compat.cases import Case
from toolgraft_tools.compat.replay import Score


@dataclass(frozen=True)
class Kept:
    """The part of a stored score that still holds."""

    cases: frozenset[str] = frozenset()
    score: Score | None = None

    def stale(self, cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if case.id not in self.cases]

    def joined(self, fresh: Score, cases: Sequence[Case]) -> Score:
        """The score of all the cases, given that of the stale ones."""
        if self.score is None:
            return fresh
        place = {case.id: number for number, case in enumerate(cases)}
        failures = [*self.score.failures, *fresh.failures]
        return replace(
            # A whole replay, too, reports the parsers that most of the cases ran under.
            fresh if fresh.total > self.score.total else self.score,
            passed=self.score.passed + fresh.passed,
            total=self.score.total + fresh.total,
            failures=sorted(failures, key=lambda failure: place[failure.case]),
            left_out=[*self.score.left_out, *fresh.left_out],
        )


def kept(score: Score, then: Mapping[str, str], now: Mapping[str, str]) -> Kept:
    """`then` and `now` are the stamps that the score was made with, and today's."""
    if then == now:
        return Kept(frozenset(now), score)
    same = frozenset(case for case, stamp in now.items() if then.get(case) == stamp)
    left_out = [case for case in score.left_out if case in same]
    # A refusal is of no one case, and a shipped score does not name those that it left out.
    is_divisible = not score.refused and score.total + len(score.left_out) == len(then)
    if not (is_divisible and (total := len(same) - len(left_out))):
        return Kept()
    failures = [failure for failure in score.failures if failure.case in same]
    passed = total - len({failure.case for failure in failures})
    rest = replace(score, passed=passed, total=total, failures=failures, left_out=left_out)
    return Kept(same, rest)
