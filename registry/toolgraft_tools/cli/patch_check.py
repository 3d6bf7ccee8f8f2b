from collections import defaultdict
from typing import Annotated, Any

import typer

from toolgraft._errors import unknown
from toolgraft._registry import installed
from toolgraft.catalog import Engine
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, print_table, report
from toolgraft_tools.cli.patch_options import Offline, PatchDirs, read_range
from toolgraft_tools.patching import range_check
from toolgraft_tools.patching.patch_set import all_patches
from toolgraft_tools.patching.range_check import Checked
from toolgraft_tools.releases import Mirror


def check(
    names: Annotated[list[str] | None, typer.Argument(help="Default: every patch.")] = None,
    engine: Annotated[
        str | None, typer.Option(help="Only this engine, or ENGINE and a range of its releases.")
    ] = None,
    patch_dirs: PatchDirs = None,
    offline: Offline = False,
    as_json: JsonFlag = False,
) -> None:
    """Check that each patch applies to every release in its range.

    Example: toolgraft patch check --patch-dir patches
    """
    patches, mirror = all_patches(patch_dirs), Mirror(report, offline)
    engines, versions = _scope(engine)
    known = {patch.name for patch in patches if patch.engine in (each.name for each in engines)}
    if misnamed := set(names or ()) - known:
        raise unknown("patch", min(misnamed), known)
    results = [
        result
        for each in engines
        for result in range_check.check(each, patches, mirror, names or (), versions)
    ]
    if as_json:
        print_json({"patches": [_as_json(result) for result in results]})
    else:
        _print(results)
    raise typer.Exit(int(not all(result.passed for result in results)))


def _scope(text: str | None) -> tuple[list[Engine], str]:
    if not text:
        return list(installed().engines.values()), ""
    engine, versions = read_range(text)
    return [engine], str(versions)


def _print(results: list[Checked]) -> None:
    if not results:
        print_line("There are no patches for these releases.")
        return
    rows = [
        (
            each.patch.name,
            each.patch.engine,
            each.patch.versions,
            f"{list(each.releases.values()).count(None)} of {len(each.releases)}",
            "ok" if each.passed else "FAILED",
        )
        for each in results
    ]
    print_table(("PATCH", "ENGINE", "VERSIONS", "FITS", "RESULT"), rows)
    for result in results:
        if notes := _notes(result):
            print_line()
            print_line(str(result.patch.path))
            for note in notes:
                print_line(f"  {note}")


def _notes(result: Checked) -> list[str]:
    failures = defaultdict(list)
    for version, problem in result.releases.items():
        if problem:
            failures[problem].append(str(version))
    notes = [f"{', '.join(versions)}: {problem}" for problem, versions in failures.items()]
    if result.uncovered:
        notes.append(f"note: {', '.join(map(str, result.uncovered))} lack the fix and have no file")
    return [*result.problems, *notes]


def _as_json(result: Checked) -> dict[str, Any]:
    return {
        "name": result.patch.name,
        "engine": result.patch.engine,
        "versions": result.patch.versions,
        "file": str(result.patch.path),
        "passed": result.passed,
        "problems": result.problems,
        "releases": [
            {"version": str(version), "fits": not problem, "detail": problem}
            for version, problem in result.releases.items()
        ],
        "uncovered": [str(version) for version in result.uncovered],
    }
