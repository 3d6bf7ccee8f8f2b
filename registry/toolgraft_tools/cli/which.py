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
    engine: Annotated[
        str | None,
        typer.Option(metavar="ENGINE[==VERSION]", help="Show only this engine or release."),
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Do not contact the hub.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show which releases support a model, how well, and with which flags.

    With ENGINE==VERSION, exit status 1 means that the release is not usable: it does not list the
    architecture, or neither its own parsers nor toolgraft's can parse the model's output.

    Example: toolgraft which OWNER/MODEL --engine ENGINE==VERSION
    """
    engines, release = _wanted(engine)
    identity = identify(model, online=not offline)
    surveyed = {each: verdicts(identity, each) for each in engines}
    if release is None:
        if as_json:
            print_json(_as_json(identity, [each for row in surveyed.values() for each in row]))
        else:
            which_report.print_engines(identity, surveyed)
        return
    asked, others = verdict(identity, release), surveyed[release.engine]
    is_usable, reason = conclusion(identity, asked, others)
    if as_json:
        answer = _as_json(identity, [asked])
        if is_usable is False:
            answer["releases"][0]["launch"] = None
        print_json({**answer, "will_do": is_usable, "reason": reason})
    else:
        which_report.print_release(identity, asked, others, is_usable, reason)
    raise typer.Exit(int(is_usable is False))


def _wanted(text: str | None) -> tuple[list[Engine], Release | None]:
    if text is None:
        return surveyed_engines(), None
    if "==" not in text and set(text) & set("<>=~!@:"):
        raise UsageError(f"--engine takes ENGINE or ENGINE==VERSION, not {text!r}.")
    release = installed().release(text) if "==" in text else None
    return surveyed_engines(text.partition("==")[0]), release


def _as_json(identity: Identity, found: list[Verdict]) -> dict[str, Any]:
    releases = [verdict_json(each) for each in found]
    for each, record in zip(found, releases, strict=True):
        best = each.best if each.is_usable else None
        record["launch"] = best and launch_line(identity, each.release.engine, best.parsers)
        for name, side in (("stock", each.stock), ("toolgraft", each.toolgraft)):
            if side:
                record[name]["note"] = side.note
                record[name]["faults"] = [
                    {"what": group.kind.value, "only": group.only, "cases": group.cases}
                    for group in side.failure_groups
                ]
    about = {**identity_json(identity), "evidence": identity.evidence}
    return {"version": VERSION, **about, "releases": releases}
