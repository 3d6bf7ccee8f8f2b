"""For `backport --test`: replays cases with a release's stock parsers, before and after a patch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from toolgraft._patches.patch import Patch
from toolgraft_tools.compat.cases import Case, CasesByFormat
from toolgraft_tools.compat.compare import real_tokens_of, stock_setup
from toolgraft_tools.compat.environment import Environment, Report
from toolgraft_tools.compat.replay import score
from toolgraft_tools.compat.server import serving
from toolgraft_tools.compat.vocabulary import Vocabulary
from toolgraft_tools.matrix.score import MODES, Score

Modes = dict[str, list[str]]
"""Request modes, by case id."""
Round = tuple[list[str], list[str]]
"""The modes in which a case failed before the patch, and after it."""

ROUNDS = 3
"""A busy engine merges steps, which affects stock parsers. So a change must be reproducible."""


@dataclass(frozen=True)
class Trial:
    """The names of these fields are keys in the output of `backport --json`."""

    mended: Modes = field(default_factory=dict)
    broken: Modes = field(default_factory=dict)
    still_failing: Modes = field(default_factory=dict)
    unsteady: Modes = field(default_factory=dict)

    @property
    def verdict(self) -> Literal["passed", "failed", "no-effect"]:
        return "failed" if self.broken else "passed" if self.mended else "no-effect"

    def add(self, case: str, rounds: Sequence[Round]) -> None:
        tables = {(True, False): self.mended, (False, True): self.broken}
        tables[True, True] = self.still_failing
        for mode in MODES:
            first, *others = {(mode in before, mode in after) for before, after in rounds}
            table = self.unsteady if others else tables.get(first, {})
            table.setdefault(case, []).append(mode)


def try_patch(
    environment: Environment, patch: Patch, cases: CasesByFormat, report: Report
) -> Trial:
    """`cases` are by format."""
    trial, release = Trial(), environment.release
    real = real_tokens_of(environment, cases)
    stock = replace(stock_setup(release, next(iter(cases))), label="before", real_tokens=real)
    patched = replace(stock, label="after", own_patches=[patch])
    vocabulary = Vocabulary(case.text for group in cases.values() for case in group)
    report(f"{release}: starting its server with and without the fix")
    with serving(environment, vocabulary, stock, patched) as servers:
        for group in cases.values():
            rounds: dict[str, list[Round]] = {case.id: [] for case in group}
            asked = group
            while asked:
                before, after = (score(each, asked, False) for each in servers)
                for case in asked:
                    rounds[case.id].append((_failing(before, case), _failing(after, case)))
                asked = [case for case in asked if _needs_another(rounds[case.id])]
            for name, results in rounds.items():
                trial.add(name, results)
    return trial


def _needs_another(rounds: Sequence[Round]) -> bool:
    before, after = rounds[-1]
    return set(before) != set(after) and len(rounds) < ROUNDS


def _failing(result: Score, case: Case) -> list[str]:
    if result.refused or case.id in result.left_out:
        return list(MODES)
    return [
        mode for failure in result.failures if failure.case == case.id for mode in failure.modes
    ]
