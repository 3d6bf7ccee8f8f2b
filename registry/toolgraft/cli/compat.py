import json
import os
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft._registry import installed
from toolgraft.cli.output import JsonFlag, print_json, print_line, print_table, report
from toolgraft.compat.cases import Case, load_cases, shipped_cases
from toolgraft.patching.git import require_git
from toolgraft.patching.known import known_patches
from toolgraft.patching.patch import series

if TYPE_CHECKING:
    from toolgraft.compat.run import Comparison, Score

JSON_VERSION = 1
_SHOWN_CHARACTERS = 160


def compat(
    releases: Annotated[list[str], typer.Argument(metavar="ENGINE==VERSION...")],
    formats: Annotated[
        list[str] | None, typer.Option("--format", help="Default: every format that has cases.")
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(help="A case file to replay in place of the built-in cases.")
    ] = None,
    patches: Annotated[bool, typer.Option(help="Patch the toolgraft server's engine.")] = True,
    conda: Annotated[bool, typer.Option(help="Take torch from conda, if it is on PATH.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Replay cases through a release's real server, stock beside toolgraft. Needs no GPU.

    Example: toolgraft compat ENGINE==VERSION --format FORMAT
    """
    wanted = [installed().release(release) for release in releases]
    by_format = _select_cases(formats or [], cases)
    to_apply = {
        release: [patch.name for patch in series(known_patches(), release)] if patches else []
        for release in wanted
    }
    if any(to_apply.values()):
        require_git()
    try:
        from toolgraft.compat.environment import check_runnable, ensure_environment
        from toolgraft.compat.run import compare
    except ModuleNotFoundError as error:
        raise ToolgraftError(
            f"compat needs {error.name}; install toolgraft with its `compat` extra."
        ) from None
    for release in wanted:
        check_runnable(release)

    comparisons = []
    for release, names in to_apply.items():
        environment = ensure_environment(release, report, conda)
        for format_name, format_cases in by_format.items():
            comparisons.append(compare(environment, format_name, format_cases, names, report))
            if not as_json:
                _print(comparisons[-1])
    if as_json:
        print_json({"version": JSON_VERSION, "results": list(map(_as_json, comparisons))})
    raise typer.Exit(int(any(each.toolgraft.passed < len(each.cases) for each in comparisons)))


def _select_cases(formats: list[str], file: Path | None) -> dict[str, list[Case]]:
    by_format = defaultdict(list)
    for case in load_cases(file) if file else shipped_cases():
        if not formats or case.format in formats:
            by_format[case.format].append(case)
    for name in formats or list(by_format):
        installed().format(name)
        if name not in by_format:
            raise UsageError(f"There are no cases for {name}; give a file of them with --cases.")
    if not by_format:
        raise UsageError(f"There are no cases in {file or 'any plugin'}.")
    return by_format


def _print(comparison: "Comparison") -> None:
    sides = {"stock": comparison.stock, "toolgraft": comparison.toolgraft}
    for side, score in sides.items():
        for case, failures in zip(comparison.cases, score.failures, strict=True):
            for failure in failures:
                print_line(f"{side} fails {case.id} ({', '.join(failure.modes)})")
                for difference in failure.differences:
                    expected, actual = _excerpts(difference.expected, difference.actual)
                    print_line(f"  {difference.field}: expected {expected}")
                    print_line(f"  {' ' * len(difference.field)}    actual {actual}")
    patches = ", ".join(comparison.toolgraft.setup.patches) or "none"
    print_line()
    print_line(f"{comparison.release}, {comparison.format} (patches for toolgraft: {patches})")
    rows = [
        [case.id, *("FAIL" if score.failures[index] else "ok" for score in sides.values())]
        for index, case in enumerate(comparison.cases)
    ]
    totals = [f"{score.passed}/{len(comparison.cases)}" for score in sides.values()]
    print_table(["CASE", *map(str.upper, sides)], [*rows, ["right in every mode", *totals]])
    print_line()


def _excerpts(*values: Any) -> list[str]:
    """Each value as JSON, cut to the part around the first difference."""
    texts = [json.dumps(value, ensure_ascii=False) for value in values]
    same = len(os.path.commonprefix(texts))  # noqa: RUF071  (these are not paths)
    start = same - 40 if same > _SHOWN_CHARACTERS - 40 else 0
    end = start + _SHOWN_CHARACTERS
    return ["..." * (start > 0) + text[start:end] + "..." * (len(text) > end) for text in texts]


def _as_json(comparison: "Comparison") -> dict[str, Any]:
    def side(score: "Score") -> dict[str, Any]:
        return {
            "tool_parser": score.setup.parsers.tool,
            "reasoning_parser": score.setup.parsers.reasoning,
            "patches": list(score.setup.patches),
            "passed": score.passed,
            "total": len(comparison.cases),
            "failures": [
                {"case": case.id, **asdict(failure)}
                for case, failures in zip(comparison.cases, score.failures, strict=True)
                for failure in failures
            ],
        }

    return {
        "engine": comparison.release.engine.name,
        "version": str(comparison.release.version),
        "format": comparison.format,
        "stock": side(comparison.stock),
        "toolgraft": side(comparison.toolgraft),
    }
