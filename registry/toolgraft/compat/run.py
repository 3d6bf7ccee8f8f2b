"""Replays one format's cases on one release, stock beside toolgraft."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from toolgraft._errors import ToolgraftError
from toolgraft._registry import installed
from toolgraft.adapter import PREFIX
from toolgraft.catalog import ParserNames, Release
from toolgraft.compat.cases import Case
from toolgraft.compat.client import MODES
from toolgraft.compat.environment import Environment, Report
from toolgraft.compat.judge import Difference, differences
from toolgraft.compat.server import Server, Setup, serving
from toolgraft.compat.standin import StandIn


@dataclass(frozen=True)
class Failure:
    modes: list[str]
    differences: list[Difference]


@dataclass(frozen=True)
class Score:
    setup: Setup
    failures: list[list[Failure]]
    """For each case, in order."""

    @property
    def passed(self) -> int:
        return self.failures.count([])


@dataclass(frozen=True)
class Comparison:
    release: Release
    format: str
    cases: Sequence[Case]
    stock: Score
    toolgraft: Score


def stand_in(format_name: str, cases: Sequence[Case]) -> StandIn:
    switches = (family.thinking_switch for family in installed().families(format_name))
    switch = next(filter(None, switches), None)
    return StandIn(installed().format(format_name), switch, (case.text for case in cases))


def stock_setup(release: Release, format_name: str) -> Setup:
    names = (
        family.builtin.get(release.engine.name) for family in installed().families(format_name)
    )
    return Setup(f"{format_name}-stock", next(filter(None, names), ParserNames()))


def grafted_setup(format_name: str, patches: Sequence[str]) -> Setup:
    format, name = installed().format(format_name), PREFIX + format_name
    parsers = ParserNames(
        tool=name if format.tool_calls else None, reasoning=name if format.reasoning else None
    )
    return Setup(f"{format_name}-toolgraft", parsers, with_toolgraft=True, patches=patches)


def compare(
    environment: Environment,
    format_name: str,
    cases: Sequence[Case],
    patches: Sequence[str],
    report: Report,
) -> Comparison:
    release, model = environment.release, stand_in(format_name, cases)
    setups = stock_setup(release, format_name), grafted_setup(format_name, patches)
    report(f"{release} {format_name}: starting the stock and the toolgraft server")
    with serving(environment, model, *setups) as servers:
        report(f"{release} {format_name}: replaying {len(cases)} cases in {len(MODES)} modes")
        stock, grafted = (
            Score(setup, [replay(server, case) for case in cases])
            for setup, server in zip(setups, servers, strict=True)
        )
    return Comparison(release, format_name, cases, stock, grafted)


def replay(server: Server, case: Case) -> list[Failure]:
    """How the case fails, with the modes that fail alike put together."""
    modes: dict[str, list[str]] = defaultdict(list)
    found: dict[str, list[Difference]] = {}
    for mode in MODES:
        reply = server.client.send(server.client.request(case, mode))
        if reply.error is not None and not server.answers():
            raise ToolgraftError(
                f"{server.name} died at the case {case.id}; see why in {server.log}."
            )
        if wrong := differences(case, reply):
            found[repr(wrong)] = wrong
            modes[repr(wrong)].append(mode)
    return [Failure(modes[key], wrong) for key, wrong in found.items()]
