from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from toolgraft._errors import UsageError, unknown
from toolgraft._registry import installed
from toolgraft.catalog import Release
from toolgraft_tools.cli.compat import compat_extra
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, print_table, report
from toolgraft_tools.compat.case_selection import select_cases
from toolgraft_tools.matrix.score import MODES, SIDES, Score
from toolgraft_tools.matrix.score_files import ship_stamps


def measure(
    releases: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ENGINE==VERSION...]",
            help="Default: all releases measured before or, with --infer, one per era.",
        ),
    ] = None,
    formats: Annotated[
        list[str] | None, typer.Option("--format", help="Measure only this format. Repeatable.")
    ] = None,
    side: Annotated[str | None, typer.Option(help="Measure only stock, or only toolgraft.")] = None,
    as_json: JsonFlag = False,
    infer: Annotated[
        bool, typer.Option("--infer", help="Also infer outdated scores within each era.")
    ] = False,
    stamps: Annotated[
        bool, typer.Option("--stamps", help="Only update the stamps; start no server.")
    ] = False,
) -> None:
    """Record the scores that `which` and `matrix` show. Only changed and new cases are replayed.

    Example: toolgraft measure ENGINE==VERSION
    """
    if side not in (None, *SIDES):
        raise unknown("side", side, SIDES)
    if stamps and (releases or side or infer):
        raise UsageError("--stamps measures nothing, so it takes no release, --side or --infer.")
    sides = [each for each in SIDES if side in (None, each)]
    wanted = [installed().release(each) for each in releases or ()]
    for release in wanted:
        if release.engine.facts is None:
            raise UsageError(f"The plugin for {release.engine.name} does not support scores.")
    engines = list(dict.fromkeys(release.engine for release in wanted))
    engines = engines or [each for each in installed().engines.values() if each.facts]
    with compat_extra():
        from toolgraft_tools.compat import infer as inferring
        from toolgraft_tools.compat import measure as measuring
        from toolgraft_tools.compat.stamps import engine_stamps

    by_format = select_cases(formats or [], None)
    for engine in engines:
        ship_stamps(engine, engine_stamps(engine, by_format))
        report(f"{engine.name}: its stamps are up to date")
        if not (releases or stamps):
            if infer:
                wanted += inferring.representatives(engine, by_format, sides)
            else:
                wanted += inferring.recorded_releases(engine)
    rows: list[dict[str, Any]] = []
    for release in wanted:
        problem = measuring.measure(release, by_format, sides, report)
        rows.append({"release": str(release), "problem": problem})
        for each in SIDES:
            rows[-1][each] = _sum(measuring.ShippedScores(release).current(each, by_format))
    inferred: dict[Release, list[int]] = {}
    for engine in engines if infer else ():
        inferred |= inferring.infer(engine, by_format, sides)
    if as_json:
        others = [
            {"release": str(release), "inferred": done, "outdated": left}
            for release, (done, left) in inferred.items()
        ]
        print_json({"version": 1, "releases": rows, "inferred": others})
    elif not stamps:
        _print(rows, inferred)
    failed = (x["problem"] or x["toolgraft"]["passed"] < x["toolgraft"]["total"] for x in rows)
    raise typer.Exit(int(any(failed)))


def _sum(scores: Sequence[Score]) -> dict[str, Any]:
    return {
        "passed": sum(each.passed for each in scores),
        "total": sum(each.total for each in scores),
        "modes": {mode: sum(each.modes[mode] for each in scores) for mode in MODES},
        "passed_ordinary": sum(each.passed_ordinary for each in scores),
    }


def _print(rows: Sequence[dict[str, Any]], inferred: Mapping[Release, list[int]]) -> None:
    lines = (
        [x["release"], *("{passed}/{total}".format(**x[s]) for s in SIDES), x["problem"] or ""]
        for x in rows
    )
    print_table(["RELEASE", "STOCK", "TOOLGRAFT", "PROBLEM"], lines)
    if inferred:
        done, left = map(sum, zip(*inferred.values(), strict=True))
        print_line()
        print_line(f"Scores inferred: {done}. Outdated until their release is measured: {left}.")
