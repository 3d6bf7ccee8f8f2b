from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer
from packaging.version import Version

from toolgraft._errors import UsageError, unknown
from toolgraft._registry import installed
from toolgraft.catalog import Release
from toolgraft_tools.cli.compat import compat_extra
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, print_table, report
from toolgraft_tools.cli.proxy import check_proxy_extra
from toolgraft_tools.compat.case_selection import select_cases
from toolgraft_tools.engine_facts import Frontend
from toolgraft_tools.matrix.score import MODES, ON_FRONTEND, ORDINARY_USE, SIDES, Score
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
        bool, typer.Option("--infer", help="Also infer outdated and missing scores.")
    ] = False,
    stamps: Annotated[
        bool, typer.Option("--stamps", help="Only update the stamps; start no server.")
    ] = False,
    frontend: Annotated[
        bool,
        typer.Option("--frontend", help="Measure the engine's other frontend, stock and proxied."),
    ] = False,
) -> None:
    """Record the scores that `which` and `matrix` show. Only changed and new cases are replayed.

    Example: toolgraft measure ENGINE==VERSION
    """
    if side not in (None, *SIDES):
        raise unknown("side", side, SIDES)
    if stamps and (releases or side or infer or frontend):
        raise UsageError("--stamps measures nothing, so it takes no release, and only --format.")
    if frontend and (infer or not releases):
        raise UsageError("--frontend infers nothing; name the releases to run, and omit --infer.")
    stored = {each: ON_FRONTEND[each] if frontend else each for each in SIDES}
    sides = [each for each in SIDES if side in (None, each)]
    wanted = [installed().release(each) for each in releases or ()]
    for release in wanted:
        if release.engine.facts is None:
            raise UsageError(f"The plugin for {release.engine.name} does not support scores.")
        if frontend:
            _check_frontend(release, release.engine.facts.frontend)
    engines = list(dict.fromkeys(release.engine for release in wanted))
    engines = engines or [each for each in installed().engines.values() if each.facts]
    with compat_extra():
        from toolgraft_tools.compat import infer as inferring
        from toolgraft_tools.compat import measure as measuring
        from toolgraft_tools.compat.stamps import engine_stamps
        from toolgraft_tools.compat.twins import infer_twins
        from toolgraft_tools.releases import Mirror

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
        problem = measuring.measure(release, by_format, [stored[each] for each in sides], report)
        rows.append({"release": str(release), "problem": problem})
        scores = measuring.ShippedScores(release)
        rows[-1] |= {each: _sum(scores.current(stored[each], by_format)) for each in SIDES}
    inferred: dict[Release, list[int]] = {}
    for engine in engines if infer else ():
        inferred |= inferring.infer(engine, by_format, sides)
        twins = infer_twins(engine, by_format, Mirror(report))
        inferred |= {release: [count, 0] for release, count in twins.items()}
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


def _check_frontend(release: Release, frontend: Frontend | None) -> None:
    if frontend is None:
        raise UsageError(
            f"{release.engine.name} has no other frontend to measure; omit --frontend."
        )
    if release.version < Version(frontend.oldest):
        raise UsageError(
            f"{release} is too old; its {frontend.name} frontend runs here from {frontend.oldest}."
        )
    check_proxy_extra()


def _sum(scores: Sequence[Score]) -> dict[str, Any]:
    return {
        "passed": sum(each.passed for each in scores),
        "total": sum(each.total for each in scores),
        "modes": {mode: sum(each.modes[mode] for each in scores) for mode in MODES},
        "passed_ordinary": sum(each.passed_ordinary for each in scores),
    }


def _print(rows: Sequence[dict[str, Any]], inferred: Mapping[Release, list[int]]) -> None:
    lines = (
        [
            x["release"],
            *("{passed_ordinary}/{total}".format(**x[s]) for s in SIDES),
            x["problem"] or "",
        ]
        for x in rows
    )
    print_table(["RELEASE", "STOCK", "TOOLGRAFT", "PROBLEM"], lines)
    print_line(ORDINARY_USE)
    if inferred:
        done, left = map(sum, zip(*inferred.values(), strict=True))
        print_line()
        print_line(f"Scores inferred: {done}. Outdated until their release is measured: {left}.")
