"""Replays cases on a release's real server with its own parsers, before and after one patch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from toolgraft.compat.cases import Case
from toolgraft.compat.client import MODES
from toolgraft.compat.environment import Environment, Report
from toolgraft.compat.replay import Score, score
from toolgraft.compat.run import stock_setup
from toolgraft.compat.server import serving
from toolgraft.compat.vocabulary import Vocabulary
from toolgraft.patching.patch import Patch

Modes = dict[str, list[str]]
"""Modes of request by the id of a case."""


@dataclass(frozen=True)
class Trial:
    mended: Modes = field(default_factory=dict)
    broken: Modes = field(default_factory=dict)
    still_failing: Modes = field(default_factory=dict)

    @property
    def verdict(self) -> Literal["passed", "failed", "no-effect"]:
        return "failed" if self.broken else "passed" if self.mended else "no-effect"

    def add(self, case: str, before: Sequence[str], after: Sequence[str]) -> None:
        """Note a case by the modes in which it failed."""
        for table, modes in (
            (self.mended, [mode for mode in before if mode not in after]),
            (self.broken, [mode for mode in after if mode not in before]),
            (self.still_failing, [mode for mode in after if mode in before]),
        ):
            if modes:
                table.setdefault(case, []).extend(modes)


def try_patch(
    environment: Environment, patch: Patch, cases: Mapping[str, Sequence[Case]], report: Report
) -> Trial:
    """`cases` are by format."""
    trial, release = Trial(), environment.release
    stock = replace(stock_setup(release, next(iter(cases))), label="before")
    patched = replace(stock, label="after", own_patches=[patch])
    vocabulary = Vocabulary(case.text for group in cases.values() for case in group)
    report(f"{release}: starting its server with and without the fix")
    with serving(environment, vocabulary, stock, patched) as servers:
        for group in cases.values():
            before, after = (score(each, release.engine.name, group, False) for each in servers)
            for case in group:
                trial.add(case.id, _failing(before, case), _failing(after, case))
    return trial


def _failing(result: Score, case: Case) -> list[str]:
    if result.refused:
        return list(MODES)
    return [
        mode for failure in result.failures if failure.case == case.id for mode in failure.modes
    ]
