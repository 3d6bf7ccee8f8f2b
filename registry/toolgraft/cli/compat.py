from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolgraft._errors import ToolgraftError
from toolgraft._registry import installed
from toolgraft.cli.output import JsonFlag, print_json, print_line, print_table, report
from toolgraft.compat.cases import Case
from toolgraft.compat.selection import select_cases

if TYPE_CHECKING:
    from toolgraft.compat.replay import Score
    from toolgraft.compat.run import Comparison

JSON_VERSION = 1


def compat(
    releases: Annotated[
        list[str], typer.Argument(metavar="ENGINE==VERSION...", help="The releases.")
    ],
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", help="Show each case of it. Default: a line for every format."),
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(help="A case file to replay in place of the built-in cases.")
    ] = None,
    results: Annotated[
        Path | None, typer.Option(help="A folder to keep scores in, and to resume from.")
    ] = None,
    patches: Annotated[bool, typer.Option(help="Patch the toolgraft server's engine.")] = True,
    conda: Annotated[bool, typer.Option(help="Take torch from conda, if it is on PATH.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Replay cases through a release's real server, stock beside toolgraft. Needs no GPU.

    Example: toolgraft compat ENGINE==VERSION --format FORMAT
    """
    wanted = [installed().release(release) for release in releases]
    with compat_extra():
        from toolgraft.compat.environment import check_runnable
    for release in wanted:
        check_runnable(release)
    by_format = select_cases(formats or [], cases)
    with compat_extra():
        from toolgraft.compat.results import Results
        from toolgraft.compat.run import compare

    in_detail, found = bool(formats or cases), []
    for release, stored in [(release, Results(release, results)) for release in wanted]:
        comparisons = compare(release, by_format, patches, stored, report, conda)
        found += comparisons
        if not as_json:
            (_print_cases if in_detail else _print_formats)(comparisons)
    if as_json:
        print_json({"version": JSON_VERSION, "results": list(map(_as_json, found))})
    # A format that toolgraft refuses on purpose is a finding only for one who asked for it.
    scores = [each.toolgraft for each in found if in_detail or not _is_our_refusal(each.toolgraft)]
    raise typer.Exit(int(any(score.passed < score.total for score in scores)))


def prune(
    days: Annotated[float, typer.Option(min=0, help="Keep those used in so many days.")] = 30,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only name them.")] = False,
) -> None:
    """Delete engine environments that `compat` has not used for a while.

    Example: toolgraft prune --days 7
    """
    with compat_extra():
        from toolgraft.compat import environment
    for folder in environment.prune(days, report, dry_run):
        print_line(folder.name)


@contextmanager
def compat_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ToolgraftError(
            f"compat needs {error.name}; in the clone, run: pip install '.[compat]'"
        ) from None


def _is_our_refusal(score: "Score") -> bool:
    return (score.refused or "").startswith("toolgraft: ")


def _print_cases(comparisons: list["Comparison"]) -> None:
    for each in comparisons:
        _print_failures("stock", each.stock)
        _print_failures("toolgraft", each.toolgraft)
        _print_title(each, f", {each.format}")
        scores = each.stock, each.toolgraft
        rows = [[case.id, *(_verdict(score, case) for score in scores)] for case in each.cases]
        totals = ["right in every mode", *(f"{score.passed}/{score.total}" for score in scores)]
        print_table(["CASE", "STOCK", "TOOLGRAFT"], [*rows, totals])
        print_line()


def _print_formats(comparisons: list["Comparison"]) -> None:
    for each in comparisons:
        _print_failures(f"toolgraft ({each.format})", each.toolgraft)
    _print_title(comparisons[0], "")
    sides = [each.stock for each in comparisons], [each.toolgraft for each in comparisons]
    rows = [
        [each.format, str(len(each.cases)), *("-" if s.refused else str(s.passed) for s in scores)]
        for each, *scores in zip(comparisons, *sides, strict=True)
    ]
    total = sum(len(each.cases) for each in comparisons)
    totals = ["right in every mode", str(total), *(str(sum(s.passed for s in x)) for x in sides)]
    print_table(["FORMAT", "CASES", "STOCK", "TOOLGRAFT"], [*rows, totals])
    print_line()


def _print_title(comparison: "Comparison", subject: str) -> None:
    patches = ", ".join(comparison.patches) or "none"
    print_line()
    print_line(f"{comparison.release}{subject} (patches for toolgraft: {patches})")


def _verdict(score: "Score", case: Case) -> str:
    failed = any(failure.case == case.id for failure in score.failures)
    return "-" if score.refused or case.id in score.left_out else "FAIL" if failed else "ok"


def _print_failures(side: str, score: "Score") -> None:
    if score.refused:
        print_line(f"{side} has no score: {score.refused}")
    for failure in score.failures:
        print_line(f"{side} fails {failure.case} ({', '.join(failure.modes)})")
        for difference in failure.differences:
            expected, actual = difference.excerpts
            print_line(f"  {difference.field}: expected {expected}")
            print_line(f"  {' ' * len(difference.field)}    actual {actual}")


def _as_json(comparison: "Comparison") -> dict[str, Any]:
    return {
        "engine": comparison.release.engine.name,
        "version": str(comparison.release.version),
        "format": comparison.format,
        "stock": {**asdict(comparison.stock), "patches": []},
        "toolgraft": {**asdict(comparison.toolgraft), "patches": list(comparison.patches)},
    }
