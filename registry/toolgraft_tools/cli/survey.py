from typing import Annotated, Any

import typer

from toolgraft._registry import installed
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, print_table, report
from toolgraft_tools.matrix.survey import TABLES
from toolgraft_tools.matrix.survey_refresh import SurveyEntry, refresh_survey
from toolgraft_tools.releases import Mirror


def survey(
    check: Annotated[
        bool,
        typer.Option("--check", help="Write nothing; exit with 1 if an entry is incorrect."),
    ] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Use only mirrored releases.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Record which architectures and parsers each stable release supports.

    The list is read from the releases' source code, and stored in each engine's plugin.

    Example: toolgraft survey --check
    """
    mirror = Mirror(report, offline)
    entries = [
        entry
        for engine in installed().engines.values()
        for entry in refresh_survey(engine, mirror, report, write=not check)
    ]
    if as_json:
        print_json({"version": 1, "releases": list(map(_as_json, entries))})
    else:
        _print(entries)
    if check and any(entry.differences for entry in entries):
        report("The survey does not match the releases; run `toolgraft survey`.")
        raise typer.Exit(1)


def _as_json(entry: SurveyEntry) -> dict[str, Any]:
    return {
        "release": str(entry.release),
        "status": entry.status,
        "differences": entry.differences,
        **{table: sorted(getattr(entry.declared, table)) for table in TABLES},
    }


def _print(entries: list[SurveyEntry]) -> None:
    labels = {table: table.replace("_", " ") for table in TABLES}
    print_table(
        ["RELEASE", *map(str.upper, labels.values()), "STATUS"],
        (
            [str(each.release), *(str(len(getattr(each.declared, t))) for t in TABLES), each.status]
            for each in entries
        ),
    )
    for entry in entries:
        for table, change in entry.differences.items():
            for kind, names in change.items():
                print_line(f"{entry.release}: {labels[table]} {kind}: {', '.join(names)}")
