"""Replays one format's cases on a running server, with the stock parsers or with toolgraft's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from toolgraft._errors import ToolgraftError
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.compat.judge import Reply, differences
from toolgraft_tools.compat.server import Server
from toolgraft_tools.compat.standin import StandIn, stand_in
from toolgraft_tools.matrix.parser_names import grafted_names
from toolgraft_tools.matrix.score import (
    MODES,
    NOT_JUDGED,
    Difference,
    Failure,
    Score,
    group_failures,
)

CONCURRENT_REQUESTS = 32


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
    """The cases are of one format. Each runs on a stand-in for a family that can produce it."""
    release, recipe = server.environment.release, server.environment.server
    engine, format = release.engine.name, cases[0].format
    if not grafted and (reason := recipe.unjudged(format, release.version)):
        return Score.refusal(len(cases), NOT_JUDGED + reason)
    by_model: dict[StandIn, list[Case]] = defaultdict(list)
    for case in cases:
        by_model[stand_in(case.format, engine, case.thinking)].append(case)
    failures: list[Failure] = []
    used: list[ParserNames] = []
    left_out: list[str] = []
    for model, group in sorted(by_model.items(), key=lambda item: -len(item[1])):
        offered = [grafted_names(model.format)] if grafted else stock_names(model, engine)
        names, refusal = _first_accepted(server, model, offered)
        found = replay(server, group) if names else []
        if not grafted and _has_error(found, recipe.stand_in_errors):
            names, refusal = None, NOT_JUDGED + "its parser needs the model's own tokenizer."
        if names:
            used.append(names)
            failures += found
        elif grafted:
            error = Difference("error", None, refusal)
            failures += (Failure(case.id, tuple(MODES), (error,)) for case in group)
        else:
            left_out += (case.id for case in group)
    if not used:
        return Score.refusal(len(cases), refusal or f"{engine} has no parser for {format}.")
    return Score.counted(used[0], len(cases) - len(left_out), failures, left_out)


def _first_accepted(
    server: Server, model: StandIn, offered: Iterable[ParserNames]
) -> tuple[ParserNames | None, str | None]:
    """The first names that the server accepts, or else its last refusal."""
    refusal = None
    for names in offered:
        if (refusal := server.serve(model, names)) is None:
            return names, None
    return None, refusal


def _has_error(failures: Iterable[Failure], parts: Sequence[str]) -> bool:
    errors = (each.actual for f in failures for each in f.differences if each.field == "error")
    return any(part in error for error in errors for part in parts)


def replay(server: Server, cases: Sequence[Case]) -> list[Failure]:
    """Sends every case in every mode, and returns the failures."""
    asked = [(case, mode) for case in cases for mode in MODES]

    def ask(each: tuple[Case, str]) -> Reply:
        return server.client.send(server.client.request(*each))

    pool = ThreadPoolExecutor(CONCURRENT_REQUESTS)
    try:
        replies = list(pool.map(ask, asked))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # on Ctrl-C, the rest end with the server
    if any(reply.error for reply in replies) and not server.answers():
        raise ToolgraftError(
            f"{server.name} crashed on {cases[0].format}; for details, see {server.log}."
        )
    results = zip(asked, replies, strict=True)
    return group_failures((case.id, mode, differences(case, x)) for (case, mode), x in results)
