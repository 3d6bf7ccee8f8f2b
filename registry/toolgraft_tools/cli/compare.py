from dataclasses import asdict
from typing import Annotated, Any

import typer

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft_tools.cli.compare_report import print_comparison
from toolgraft_tools.cli.output import JsonFlag, print_json
from toolgraft_tools.identify import identify
from toolgraft_tools.matrix.comparison import CaseChanges, ModelChange, model_change, table_changes
from toolgraft_tools.matrix.grid import matching_models
from toolgraft_tools.matrix.json_output import VERSION
from toolgraft_tools.matrix.survey import Changes

_KINDS = "added", "removed"


def compare(
    old: Annotated[str, typer.Argument(metavar="ENGINE==A", help="The release that you run.")],
    new: Annotated[str, typer.Argument(metavar="ENGINE==B", help="The release to move to.")],
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="Show only this model, with every case that changes. Repeatable.",
        ),
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Do not contact the hub.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what an upgrade fixes and breaks in the stock parsers, and which models it adds.

    Example: toolgraft compare ENGINE==A ENGINE==B --model OWNER/MODEL
    """
    if "/" in old + new:
        raise UsageError(
            "Write each release as ENGINE==VERSION. To compare an engine's other frontend, use the "
            "page of `toolgraft matrix --html DIR`."
        )
    before, after = installed().release(old), installed().release(new)
    tables = table_changes(before, after)
    named = [identify(each, online=not offline) for each in dict.fromkeys(models or ())]
    for each in named:
        if each.format is None:
            raise UsageError(f"No format was found for {each.name}; `toolgraft which` says why.")
    found = [model_change(each, before, after) for each in named or matching_models([])]
    if as_json:
        head = {"version": VERSION, "from": str(before), "to": str(after)}
        print_json({**head, "models": [*map(_model_json, found)], **_parsers_json(tables)})
    else:
        print_comparison(before, after, found, tables, in_detail=bool(named))


def _model_json(change: ModelChange) -> dict[str, Any]:
    both = change.old, change.new
    return {
        "model": change.model.name,
        "loads": [each.loads for each in both],
        "has_parser": [each.stock is not None for each in both],
        "compared": change.cases is not None,
        **asdict(change.cases or CaseChanges()),
        "notes": change.notes,
    }


def _parsers_json(tables: Changes) -> dict[str, Any]:
    by_flag = {
        table: {kind: tables.get(table, {}).get(kind, []) for kind in _KINDS}
        for table in ("tool_parsers", "reasoning_parsers")
    }
    either = {kind: sorted({x for each in by_flag.values() for x in each[kind]}) for kind in _KINDS}
    return {"parsers": either, **by_flag}
