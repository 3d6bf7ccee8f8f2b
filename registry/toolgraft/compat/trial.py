"""Replays cases on a release's real server with its own parsers, before and after one patch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from toolgraft.compat.cases import Case
from toolgraft.compat.environment import Environment, Report
from toolgraft.compat.run import replay, stand_in, stock_setup
from toolgraft.compat.server import Server, serving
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
    for name, group in cases.items():
        stock = replace(stock_setup(release, name), label=f"{name}-before")
        patched = replace(stock, label=f"{name}-after", own_patches=[patch])
        report(f"{release} {name}: starting its server with and without the fix")
        with serving(environment, stand_in(name, group), stock, patched) as (before, after):
            for case in group:
                trial.add(case.id, _failing(before, case), _failing(after, case))
    return trial


def _failing(server: Server, case: Case) -> list[str]:
    return [mode for failure in replay(server, case) for mode in failure.modes]
