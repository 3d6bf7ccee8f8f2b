from typing import Annotated, Any

import typer

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.catalog import Engine, Release
from toolgraft_tools.cli import which_report
from toolgraft_tools.cli.output import JsonFlag, print_json
from toolgraft_tools.identify import Identity, identify
from toolgraft_tools.matrix.json_output import VERSION, identity_json, verdict_json
from toolgraft_tools.matrix.recommendation import conclusion, launch_line
from toolgraft_tools.matrix.verdicts import Verdict, surveyed_engines, verdict, verdicts


def which(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A hub id, a short name or a folder.")
    ],
    engines: Annotated[
        list[str] | None,
        typer.Option(
            "--engine",
            metavar="ENGINE[==VERSION]",
            help="Show only this engine or release. Repeatable.",
        ),
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Do not contact the hub.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show which releases support a model, how well, and with which flags.

    With ENGINE==VERSION, exit status 1 means that a named release is not usable: it does not list
    the architecture, or neither its own parsers nor toolgraft's can parse the model's output.

    Example: toolgraft which OWNER/MODEL --engine ENGINE==VERSION
    """
    whole, named = _wanted(engines or [])
    identity = identify(model, online=not offline)
    involved = dict.fromkeys([*whole, *(release.engine for release in named)])
    surveyed = {engine: verdicts(identity, engine) for engine in involved}
    asked = [verdict(identity, release) for release in named]
    answers = {x.release: conclusion(identity, x, surveyed[x.release.engine]) for x in asked}
    if as_json:
        listed = [each for engine in whole for each in surveyed[engine]]
        found = {each.release: each for each in (*listed, *asked)}
        print_json(_as_json(identity, [*found.values()], answers))
    else:
        which_report.print_answer(identity, surveyed, whole, asked)
    raise typer.Exit(int(any(is_usable is False for is_usable, _ in answers.values())))


def _wanted(texts: list[str]) -> tuple[list[Engine], list[Release]]:
    """The engines to show whole, and the releases that were named."""
    whole, named = [] if texts else surveyed_engines(), []
    for text in texts:
        if "==" not in text and set(text) & set("<>=~!@:"):
            raise UsageError(f"--engine takes ENGINE or ENGINE==VERSION, not {text!r}.")
        engines = surveyed_engines(text.partition("==")[0])
        if "==" in text:
            named.append(installed().release(text))
        else:
            whole += engines
    return [*dict.fromkeys(whole)], [*dict.fromkeys(named)]


def _as_json(
    identity: Identity, found: list[Verdict], answers: dict[Release, tuple[bool | None, str]]
) -> dict[str, Any]:
    releases = [verdict_json(identity, each) for each in found]
    for each, record in zip(found, releases, strict=True):
        if each.release in answers:
            record["will_do"], record["reason"] = answers[each.release]
        best = each.best if each.is_usable and record.get("will_do") is not False else None
        record["launch"] = best and launch_line(identity, each.release.engine, best.parsers)
        for name, side in (("stock", each.stock), ("toolgraft", each.toolgraft)):
            if side:
                record[name]["note"] = side.note
                record[name]["faults"] = [
                    {"what": group.kind.value, "only": group.only, "cases": group.cases}
                    for group in side.failure_groups
                ]
    about = {**identity_json(identity), "evidence": identity.evidence}
    if len(found) == len(answers) == 1:
        about |= {key: releases[0][key] for key in ("will_do", "reason")}
    return {"version": VERSION, **about, "releases": releases}
