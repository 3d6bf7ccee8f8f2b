"""Replays one format's cases on a running server, with the stock parsers or with toolgraft's."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from toolgraft._errors import ToolgraftError
from toolgraft._registry import installed
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.compat.constants import value_of
from toolgraft_tools.compat.families import family_of
from toolgraft_tools.compat.judge import Reply, judged
from toolgraft_tools.compat.server import Server, serving
from toolgraft_tools.compat.standin import StandIn
from toolgraft_tools.compat.vocabulary import Vocabulary
from toolgraft_tools.matrix.parser_names import StockChoices, grafted_names, stock_choices
from toolgraft_tools.matrix.score import (
    MODES,
    NO_PARSER,
    NOT_JUDGED,
    Failure,
    Score,
    group_failures,
)
from toolgraft_tools.matrix.verdicts import declared_by

CONCURRENT_REQUESTS, CONCURRENT_RETRIES = 64, 16

_Request = tuple[Case, str]
"""A case and a mode."""


def stand_in_for(case: Case) -> StandIn:
    return StandIn(case.format, family_of(case))


def stock_names(model: StandIn, engine: str) -> Iterator[ParserNames]:
    """The flags to try, best first. An older release may lack some."""
    return choices_for(model, engine).combinations()


def choices_for(model: StandIn, engine: str) -> StockChoices:
    return stock_choices(installed().engines[engine], model.format, model.family, model.reasons)


def score(server: Server, cases: Sequence[Case], grafted: bool) -> Score:
    """The cases are of one format. Each runs on a stand-in for its family, with its own flags."""
    by_model: dict[StandIn, list[Case]] = defaultdict(list)
    for case in cases:
        by_model[stand_in_for(case)].append(case)
    groups = sorted(by_model.items(), key=lambda item: -len(item[1]))
    scores = [(_grafted if grafted else _stock)(server, *group) for group in groups]
    if all(each.refused for each in scores):
        return Score.refusal(len(cases), scores[0].refused or "")
    failures, left_out = [x for each in scores for x in each.failures], list[str]()
    for (_, group), each in zip(groups, scores, strict=True):
        if each.refused and grafted:
            refusal = Reply(error=each.refused)
            failures += group_failures(judged(x, mode, refusal) for x in group for mode in MODES)
        else:
            left_out += [case.id for case in group] if each.refused else each.left_out
    return counted(next(x.parsers for x in scores if not x.refused), cases, failures, left_out)


def counted(
    names: ParserNames, cases: Sequence[Case], failures: Sequence[Failure], left_out: Sequence[str]
) -> Score:
    kept = [case for case in cases if case.id not in left_out]
    failures = [each for each in failures if each.case not in left_out]
    damaged = sum(not case.is_well_formed for case in kept)
    return Score.counted(names, len(kept), failures, left_out, damaged)


def _grafted(server: Server, model: StandIn, cases: Sequence[Case]) -> Score:
    names = grafted_names(model.format, model.reasons or any(case.reasoning for case in cases))
    if refusal := server.serve(model, names):
        return Score.refusal(len(cases), refusal)
    return counted(names, cases, replay(server, cases), [])


def _stock(server: Server, model: StandIn, cases: Sequence[Case]) -> Score:
    release, recipe = server.environment.release, server.environment.server
    if reason := recipe.unjudged(model.format, release.version):
        return Score.refusal(len(cases), NOT_JUDGED + reason)
    names, refusal = _serve_stock(server, model)
    texts = {case.id: _as_sent(server, case) for case in cases}
    sent = [replace(case, text=text) for case in cases if (text := texts[case.id]) is not None]
    failures = replay(server, sent, names) if names else []
    errors = [refusal, *(error for failure in failures for error in _errors(failure))]
    if any(part in error for error in errors for part in recipe.stand_in_errors):
        has_other = model.format in {*recipe.own_tokenizers, *recipe.tokenizer_configs}
        if has_other and not (server.setup.own_tokenizer or server.setup.tokenizer_config):
            return _stock_on_other_tokenizer(server, model, cases)
        names, refusal = None, NOT_JUDGED + "its parser needs the model's own tokenizer."
    if names is None:
        return Score.refusal(len(cases), refusal)
    # A real model could not have written what the server's own grammar forbids.
    sign = server.frontend and server.frontend.grammar_error
    forbidden = {x.case for x in failures for error in _errors(x) if sign and sign in error}
    left_out = [case for case, text in texts.items() if text is None or case in forbidden]
    if len(left_out) == len(cases):
        return Score.refusal(len(cases), NOT_JUDGED + "no case fits its tokenizer and grammar.")
    return counted(names, cases, failures, left_out)


def _as_sent(server: Server, case: Case) -> str | None:
    """None if the server's tokenizer cannot write the case as its model would."""
    environment, own = server.environment, server.setup.own_tokenizer
    if own is None:
        return environment.server.as_decoded(case.format, case.text, environment.release.version)
    # A model quotes a control token in plain tokens, but a script would have the token itself.
    expected = repr((case.reasoning, case.content, case.tool_calls))
    return None if any(token in expected for token in own.control_tokens) else case.text


def _stock_on_other_tokenizer(server: Server, model: StandIn, cases: Sequence[Case]) -> Score:
    """A running server cannot change its tokenizer, so this starts another."""
    recipe = server.environment.server
    constants = recipe.tokenizer_configs.get(model.format, {})
    try:
        config = {key: value_of(constant) for key, constant in constants.items()}
    except ToolgraftError as error:  # the other formats can still be scored
        reason = f"its parser needs the model's {', '.join(constants)}. {error}"
        return Score.refusal(len(cases), NOT_JUDGED + reason)
    setup = replace(
        server.setup,
        label=f"{server.setup.label}-{model.format}",
        model=model,
        real_tokens={},
        own_tokenizer=recipe.own_tokenizers.get(model.format),
        tokenizer_config=config,
    )
    with serving(server.environment, Vocabulary(case.text for case in cases), setup) as (other,):
        return _stock(other, model, cases)


def _serve_stock(server: Server, model: StandIn) -> tuple[ParserNames | None, str]:
    """The model's flags on this server, or else why it cannot have them."""
    release = server.environment.release
    choices = choices_for(model, release.engine.name).at(release.version)
    declared = declared_by(release) if server.is_as_surveyed else None
    offered = filter(None, [choices.on(declared)]) if declared else choices.combinations()
    if server.frontend and model.format in server.frontend.needs_no_flags:
        offered = iter([*offered, ParserNames()])
    refusal = f"{NO_PARSER}{release} has none for {model.format}."
    for names in offered:
        if (answer := server.serve(model, names)) is None:
            return names, ""
        if server.frontend is None:
            refusal = answer
        elif not any(part in answer for part in server.frontend.unknown_parser):
            return None, answer
    return None, refusal


def _errors(failure: Failure) -> list[str]:
    return [each.actual for each in failure.differences if each.field == "error"]


def replay(
    server: Server, cases: Sequence[Case], stock: ParserNames | None = None
) -> list[Failure]:
    """Sends every case in every mode, and returns the failures. A stock server gives its flags."""
    # A stock server that needs no flag at all parses everything.
    parses_reasoning = stock is None or stock.reasoning is not None or stock.tool is None

    def ask(request: _Request) -> Failure:
        reply = server.client.send(server.client.request(*request))
        return judged(*request, reply, parses_reasoning)

    requests = [(case, mode) for case in cases for mode in MODES]
    results = _in_parallel(ask, requests, CONCURRENT_REQUESTS)
    if any(map(_errors, results)) and not server.answers():
        raise ToolgraftError(
            f"{server.name} crashed on {cases[0].format}; for details, see {server.log}."
        )
    if stock:
        # A busy server merges steps, and some parsers fail at random under concurrent requests.
        # Neither is a fault in the case's ordinary use, so stock gets a second, calmer try.
        doubtful = [
            number
            for number, each in enumerate(results)
            if _errors(each) or (each.differences and each.modes == ("step-1",))
        ]
        again = _in_parallel(ask, [requests[number] for number in doubtful], CONCURRENT_RETRIES)
        for number, each in zip(doubtful, again, strict=True):
            results[number] = ask(requests[number]) if _errors(each) else each
    return group_failures(results)


def _in_parallel(
    ask: Callable[[_Request], Failure], requests: Sequence[_Request], at_once: int
) -> list[Failure]:
    def steps(number: int) -> float:
        case, mode = requests[number]
        return len(case.text) / (MODES[mode] or len(case.text) + 1)

    pool = ThreadPoolExecutor(at_once)
    try:
        # The longest go first, so that the others share their engine steps.
        order = sorted(range(len(requests)), key=steps, reverse=True)
        futures = {number: pool.submit(ask, requests[number]) for number in order}
        return [futures[number].result() for number in range(len(requests))]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # on Ctrl-C, the rest end with the server
