"""Replays one format's cases on a running server, under stock parsers or under ours."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import InitVar, dataclass, field, replace

from toolgraft._errors import ToolgraftError
from toolgraft._registry import installed
from toolgraft.adapter import PREFIX
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.compat.client import MODES
from toolgraft_tools.compat.judge import Difference, Reply, differences
from toolgraft_tools.compat.server import Server
from toolgraft_tools.compat.standin import StandIn, stand_in
from toolgraft_tools.matrix.modes import ORDINARY, passed_by_mode, passed_in
from toolgraft_tools.matrix.scores import NOT_JUDGED

AT_ONCE = 32


@dataclass(frozen=True)
class Failure:
    case: str
    modes: list[str]
    differences: list[Difference]


@dataclass(frozen=True)
class Score:
    tool_parser: str | None
    reasoning_parser: str | None
    passed: int
    total: int
    failures: list[Failure]
    refused: str | None = None
    """Why the server would not start with these parsers, or why they cannot be judged."""
    left_out: list[str] = field(default_factory=list)
    """Cases of a family whose stock parsers are absent or cannot be judged. They do not count."""
    modes: dict[str, int] = field(init=False)
    """How many cases are right in each mode."""
    passed_ordinary: int = field(init=False)
    """How many are right both unstreamed and at one token a step."""
    run_in: InitVar[Iterable[str]] = MODES

    def __post_init__(self, run_in: Iterable[str]) -> None:
        judged = 0 if self.refused else self.total
        object.__setattr__(self, "modes", passed_by_mode(judged, self.failures, run_in))
        object.__setattr__(self, "passed_ordinary", passed_in(ORDINARY, judged, self.failures))


def grafted_names(format_name: str) -> ParserNames:
    format, name = installed().format(format_name), PREFIX + format_name
    return ParserNames(
        tool=name if format.tool_calls else None, reasoning=name if format.reasoning else None
    )


def stock_names(model: StandIn, engine: str) -> Iterator[ParserNames]:
    """The names to try, best first. An older release may lack some."""
    family = model.family
    if family and (names := family.builtin.get(engine)):
        yield names
        if alias := family.aliases.get(engine):
            yield ParserNames(
                tool=alias.tool or names.tool, reasoning=alias.reasoning or names.reasoning
            )
        if names.tool and names.reasoning:
            yield replace(names, reasoning=None)


def score(server: Server, cases: Sequence[Case], grafted: bool) -> Score:
    """The cases are of one format. Each runs on a family that can write it."""
    release, recipe = server.environment.release, server.environment.server
    engine = release.engine.name
    if not grafted and (reason := recipe.unjudged(cases[0].format, release.version)):
        return Score(None, None, 0, len(cases), [], NOT_JUDGED + reason)
    by_model: dict[StandIn, list[Case]] = defaultdict(list)
    for case in cases:
        by_model[stand_in(case.format, engine, case.thinking)].append(case)
    failures: list[Failure] = []
    used: list[ParserNames] = []
    left_out: list[str] = []
    for model, group in sorted(by_model.items(), key=lambda item: -len(item[1])):
        offered = [grafted_names(model.format)] if grafted else stock_names(model, engine)
        names, refusal = _take_up(server, model, offered)
        found = replay(server, group) if names else []
        if not grafted and _has_error(found, recipe.stand_in_errors):
            names, refusal = None, NOT_JUDGED + "its parser needs the model's own tokenizer."
        if names:
            used.append(names)
            failures += found
        elif grafted:
            wrong = [Difference("error", None, refusal)]
            failures += (Failure(case.id, list(MODES), wrong) for case in group)
        else:
            left_out += (case.id for case in group)
    if not used:
        refusal = refusal or f"{engine} has no parser for {cases[0].format}."
        return Score(None, None, 0, len(cases), [], refusal)
    total = len(cases) - len(left_out)
    passed = total - len({failure.case for failure in failures})
    return Score(used[0].tool, used[0].reasoning, passed, total, failures, left_out=left_out)


def _take_up(
    server: Server, model: StandIn, offered: Iterable[ParserNames]
) -> tuple[ParserNames | None, str | None]:
    """The first names that the server takes, or else its last refusal."""
    refusal = None
    for names in offered:
        if (refusal := server.serve(model, names)) is None:
            return names, None
    return None, refusal


def _has_error(failures: Iterable[Failure], parts: Sequence[str]) -> bool:
    errors = (each.actual for f in failures for each in f.differences if each.field == "error")
    return any(part in error for error in errors for part in parts)


def replay(server: Server, cases: Sequence[Case]) -> list[Failure]:
    """How the cases fail, with the modes that fail alike put together."""
    asked = [(case, mode) for case in cases for mode in MODES]

    def ask(each: tuple[Case, str]) -> Reply:
        return server.client.send(server.client.request(*each))

    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        replies = list(pool.map(ask, asked))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # on Ctrl-C, the server's end frees the rest
    if any(reply.error for reply in replies) and not server.answers():
        raise ToolgraftError(f"{server.name} died at {cases[0].format}; see why in {server.log}.")

    failures: dict[str, Failure] = {}
    for (case, mode), reply in zip(asked, replies, strict=True):
        if wrong := differences(case, reply):
            failures.setdefault(repr((case.id, wrong)), Failure(case.id, [], wrong)).modes.append(
                mode
            )
    return list(failures.values())
