from collections.abc import Iterator
from typing import Annotated, get_args

import typer

from toolgraft._errors import UsageError, unknown
from toolgraft._registry import installed
from toolgraft.catalog import Release
from toolgraft.catalog import _scores as scores
from toolgraft.cli.compat import compat_extra
from toolgraft.cli.output import JsonFlag, print_json, print_table, report
from toolgraft.compat.selection import select_cases

_SIDES = list(get_args(scores.Side))


def measure(
    releases: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENGINE==VERSION...]", help="Default: those measured before."),
    ] = None,
    formats: Annotated[
        list[str] | None, typer.Option("--format", help="Only this format; may be repeated.")
    ] = None,
    side: Annotated[str | None, typer.Option(help="Only stock, or only toolgraft.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Record the scores that `which` and `matrix` show. Only what is missing or outdated is run.

    Example: toolgraft measure ENGINE==VERSION
    """
    if side not in (None, *_SIDES):
        raise unknown("side", side, _SIDES)
    wanted = [installed().release(each) for each in releases or ()] or list(_on_record())
    for release in wanted:
        if release.engine.facts is None:
            raise UsageError(f"The plugin for {release.engine.name} has no place for scores.")
    with compat_extra():
        from toolgraft.compat import measure as measuring

    by_format, rows = select_cases(formats or [], None), []
    for release in wanted:
        problem = measuring.measure(release, by_format, [side] if side else _SIDES, report)
        totals = {each: measuring.Record(release).totals(each, by_format) for each in _SIDES}
        rows.append((release, totals, problem))
    if as_json:
        listed = [
            {"release": str(release), "problem": problem}
            | {each: {"passed": passed, "total": total} for each, (passed, total) in totals.items()}
            for release, totals, problem in rows
        ]
        print_json({"version": 1, "releases": listed})
    else:
        print_table(
            ["RELEASE", "STOCK", "TOOLGRAFT", "PROBLEM"],
            (
                [str(release), *(f"{n}/{total}" for n, total in totals.values()), problem or ""]
                for release, totals, problem in rows
            ),
        )
    failed = (problem or len(set(totals["toolgraft"])) > 1 for _, totals, problem in rows)
    raise typer.Exit(int(any(failed)))


def _on_record() -> Iterator[Release]:
    for engine in installed().engines.values():
        versions = set(scores.problems(engine))
        for format in installed().formats:
            versions.update(version for version, _ in scores.measurements(engine, format.name))
        yield from (Release(engine, version) for version in sorted(versions))
