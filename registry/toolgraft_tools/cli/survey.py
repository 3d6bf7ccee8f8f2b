from typing import Annotated, Any

import typer

from toolgraft._registry import installed
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, print_table, report
from toolgraft_tools.matrix.survey import TABLES
from toolgraft_tools.matrix.survey_refresh import Reading, resurvey
from toolgraft_tools.releases import Mirror


def survey(
    check: Annotated[
        bool,
        typer.Option("--check", help="Write nothing; exit with 1 if a release's entry is wrong."),
    ] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Use only the mirror.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Refresh the list of architectures and parsers that each final release declares.

    It is read from the releases' sources, and kept with each engine's plugin.

    Example: toolgraft survey --check
    """
    mirror = Mirror(report, offline)
    readings = [
        reading
        for engine in installed().engines.values()
        for reading in resurvey(engine, mirror, report, write=not check)
    ]
    if as_json:
        print_json({"version": 1, "releases": list(map(_as_json, readings))})
    else:
        _print(readings)
    if check and any(reading.differences for reading in readings):
        report("The survey is not what the releases declare; run `toolgraft survey`.")
        raise typer.Exit(1)


def _as_json(reading: Reading) -> dict[str, Any]:
    return {
        "release": str(reading.release),
        "status": reading.status,
        "differences": reading.differences,
        **{table: sorted(getattr(reading.declared, table)) for table in TABLES},
    }


def _print(readings: list[Reading]) -> None:
    labels = {table: table.replace("_", " ") for table in TABLES}
    print_table(
        ["RELEASE", *map(str.upper, labels.values()), "STATUS"],
        (
            [str(each.release), *(str(len(getattr(each.declared, t))) for t in TABLES), each.status]
            for each in readings
        ),
    )
    for reading in readings:
        for table, change in reading.differences.items():
            for kind, names in change.items():
                print_line(f"{reading.release}: {labels[table]} {kind}: {', '.join(names)}")
