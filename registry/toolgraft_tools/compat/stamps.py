"""Computes each case's stamp: a hash that changes when a replay could give another result."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import cache

from toolgraft._events import CallStart, Event
from toolgraft._registry import Format, installed
from toolgraft.catalog import Engine
from toolgraft.grammar import DEFAULT_HOLD, Hold, Stream, Thinking
from toolgraft_tools.compat.cases import Case, CasesByFormat
from toolgraft_tools.compat.families import by_family, family_name
from toolgraft_tools.compat.replay import choices_for, stand_in_for
from toolgraft_tools.compat.standin import StandIn
from toolgraft_tools.matrix.digests import cases_digest, digest, fresh_stamps
from toolgraft_tools.matrix.score import SIDES, STOCK_SIDES
from toolgraft_tools.matrix.score_files import Stamps, shipped_stamps


def case_stamps(engine: Engine, side: str, cases: Sequence[Case]) -> dict[str, str]:
    """By case id, for cases of one format. Stock stamps do not depend on our parsers."""
    format = installed().format(cases[0].format)
    is_stock, models = side in STOCK_SIDES, list(map(stand_in_for, cases))
    served = {model: _served(engine, model, is_stock) for model in set(models)}
    stamps = {}
    for case, model in zip(cases, models, strict=True):
        parts = [json.dumps(case, default=_set_fields), served[model]]
        if not is_stock:
            request = case.thinking, json.dumps(case.tools), case.prior_calls, case.truncated
            parts.append(_trace(format, case.text, *request))
        stamps[case.id] = digest(parts)
    return stamps


def engine_stamps(engine: Engine, by_format: CasesByFormat) -> Stamps:
    """The stamps to ship. An installed format that is not in `by_format` keeps its entry."""
    shipped, known = shipped_stamps(engine), {each.name for each in installed().formats}
    formats = {k: v for k, v in shipped.formats.items() if k in known} if shipped else {}
    formats |= {format: {} for format in by_format}
    for cases in by_family(by_format):
        digests = {str(side): cases_digest(case_stamps(engine, side, cases)) for side in SIDES}
        formats[cases[0].format] = {**formats[cases[0].format], family_name(cases[0]): digests}
    return fresh_stamps(engine, dict(sorted(formats.items())))


def _set_fields(part: Case) -> dict[str, object]:
    """Omits fields with default values, so that a new optional field changes no stamp."""
    values = ((field, getattr(part, field.name)) for field in fields(part))
    return {field.name: value for field, value in values if value != field.default}


def _served(engine: Engine, model: StandIn, is_stock: bool) -> str:
    """The stand-in model that a case runs on and, for stock, its parser names."""
    choices = choices_for(model, engine.name)
    names: list[object] = [(x.tool, x.reasoning) for x in choices.combinations() if is_stock]
    if is_stock and choices.earlier:
        names.append(repr(choices.earlier))
    return json.dumps(
        [model.identity, model.template_arguments("auto"), model.reasons, names], sort_keys=True
    )


@cache
def _trace(
    format: Format, text: str, thinking: Thinking, tools: str, prior_calls: int, truncated: bool
) -> str:
    """Hashes each event and its step. Steps are characters, so no tokenizer affects the result."""

    def steps(pieces: Sequence[str], hold: Hold, verbatim: bool) -> Iterator[list[Event]]:
        stream = Stream(
            format.reasoning,
            format.tool_calls,
            tools=json.loads(tools),
            thinking=thinking,
            hold=hold,
            prior_calls=prior_calls,
            verbatim=verbatim,
        )
        yield from map(stream.feed, pieces)
        yield stream.finish(truncated)

    ways: list[tuple[Sequence[str], Hold]] = [
        ([text], "whole"),
        ([text], DEFAULT_HOLD),
        (text, DEFAULT_HOLD),
    ]
    trace: list[object] = []
    for pieces, hold in ways:
        for verbatim in False, True:  # the second is how an engine's reasoning stage reads
            try:
                for events in steps(pieces, hold, verbatim):
                    trace.append([_without_random_id(event, format, text) for event in events])
            except Exception as error:  # a plugin's bug, which the replay will show
                trace.append(type(error).__name__)
    return digest([json.dumps(trace)])


def _without_random_id(event: Event, format: Format, text: str) -> tuple[object, ...]:
    """Replaces a random call id with its template, so that the stamp is stable."""
    if isinstance(event, CallStart) and format.tool_calls and event.id not in text:
        template = format.tool_calls.ids.others
        event = replace(event, id=template) if "{random" in template else event
    return type(event).__name__, *(getattr(event, field.name) for field in fields(event))
