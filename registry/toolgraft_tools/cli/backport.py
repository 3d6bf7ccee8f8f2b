from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft._patches.known import known_patches
from toolgraft._patches.patch import NAME
from toolgraft._registry import installed
from toolgraft.catalog import Engine, Release
from toolgraft_tools.backport.base_release import find_base
from toolgraft_tools.backport.conflict_tree import write_work_tree
from toolgraft_tools.backport.outcome import Outcome
from toolgraft_tools.backport.patch_files import header_for, patch_for, write_patches
from toolgraft_tools.backport.read_fix import read_fix
from toolgraft_tools.backport.run import Backport
from toolgraft_tools.backport.stock_parser import parser_fix
from toolgraft_tools.backport.upstream_fix import Fix
from toolgraft_tools.cli import backport_report as reports
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, report
from toolgraft_tools.cli.patch_options import Offline, read_range
from toolgraft_tools.compat.cases import Case, load_cases, shipped_cases
from toolgraft_tools.releases import Mirror

if TYPE_CHECKING:
    from toolgraft_tools.compat.trial import Trial

MAX_WORK_TREES = 3


def backport(
    to: Annotated[
        list[str],
        typer.Option(metavar="RELEASES", help="ENGINE==VERSION or 'ENGINE>=A,<B'; one or more."),
    ],
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[SOURCE]",
            help="A .patch or .diff (a file, a URL, or - for standard input), a pull request "
            "(its URL, or OWNER/REPO#N), or with --repo a commit or a range.",
        ),
    ] = None,
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the patch files.")] = None,
    base: Annotated[
        str | None,
        typer.Option("--from", metavar="RELEASE", help="The diff's base release. Default: search."),
    ] = None,
    repo: Annotated[Path | None, typer.Option(help="The clone that has SOURCE.")] = None,
    name: Annotated[str | None, typer.Option(help="The patch's name. Default: SOURCE's.")] = None,
    test: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CASES",
            help="Replay these on the real server with and without the fix: a case file, FORMAT or "
            "FORMAT/CASE.",
        ),
    ] = None,
    parser: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="In place of SOURCE: a stock parser of the --from release."
        ),
    ] = None,
    with_prerequisites: Annotated[
        bool,
        typer.Option(
            "--with-prerequisites", help="Bring the functions, classes and modules that it needs."
        ),
    ] = False,
    presence: Annotated[
        bool, typer.Option("--presence", help="Only report which releases have the fix.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace other files of this patch in --out.")
    ] = False,
    offline: Offline = False,
    as_json: JsonFlag = False,
) -> None:
    """Backport an upstream fix to other releases, as patch files.

    Example: toolgraft backport fix.patch --to ENGINE==VERSION --out patches
    """
    _check_options(out, name, bool(test), presence)
    if (
        parser
        and source
        and source.startswith(tuple(f"{e}{op}" for e in installed().engines for op in "=<>~!"))
    ):
        more, source = [source, *(more or ())], ""  # it is the second value of --to
    if bool(source) == bool(parser) or (parser and (repo or not base)):
        raise UsageError("Give either SOURCE, or --parser NAME with --from RELEASE.")
    wanted, cases = [*to, *(more or ())], _read_cases(test or [])
    engine, stated = _engine_of(wanted), installed().release(base) if base else None
    if stated and stated.engine is not engine:
        raise UsageError(
            f"--from names {stated.engine.name} and --to {engine.name}; give one engine."
        )
    mirror = Mirror(report, offline)
    if parser and stated:
        fix = parser_fix(parser, mirror.open(stated))
    else:
        fix = read_fix(source or "", repo, engine)
    fix.name = name or fix.name
    targets = _read_targets(wanted, mirror)
    if not parser:
        find_base(fix, mirror, targets, stated)
    run = Backport(fix, targets, mirror, report)

    if presence or out is None:
        outcomes = run.presence()
        if as_json:
            print_json(reports.presence_json(fix, outcomes))
        else:
            reports.print_presence(fix, outcomes)
        return

    outcomes = run.apply(with_prerequisites)
    trials = {
        each: _try(fix, each, cases) for each in outcomes if cases and each.status == "carried"
    }
    fixed = sorted({case for trial in trials.values() if trial for case in trial.mended})
    write_patches(fix, outcomes, fixed, mirror, out, force)
    failed = [each for each in outcomes if each.status in ("conflict", "refused")]
    for outcome in [each for each in failed if each.can_be_finished][:MAX_WORK_TREES]:
        notes = "".join(f"{line}\n" for line in reports.describe(fix, outcome, None, in_full=True))
        folder = out / f"{fix.name}-{engine.name}-{outcome.release.version}"
        snapshot, header = mirror.open(outcome.release), header_for(fix, outcome)
        outcome.work_tree = write_work_tree(
            outcome, snapshot, folder, notes, header, known_patches()
        )

    if as_json:
        print_json(reports.as_json(fix, outcomes, trials))
    else:
        for line in reports.describe_all(fix, outcomes, trials):
            print_line(line)
    unproven = any(trial and trial.verdict != "passed" for trial in trials.values())
    raise typer.Exit(int(bool(failed) or unproven))


def _check_options(out: Path | None, name: str | None, tests: bool, presence: bool) -> None:
    if presence and (out or tests):
        raise UsageError("--presence writes and tests nothing; leave out --out and --test.")
    if not presence and out is None:
        raise UsageError("Give a folder for the patch files with --out, or use --presence.")
    if out and not next(path for path in (out, *out.absolute().parents) if path.exists()).is_dir():
        raise UsageError(f"{out} cannot be a folder, since a file is in its way; change --out.")
    if name is not None and not NAME.fullmatch(name):
        raise UsageError("--name takes up to 100 lower-case letters, digits, `.`, `_` and `-`.")


def _engine_of(targets: list[str]) -> Engine:
    engine, *others = {read_range(text)[0] for text in targets}
    if others:
        raise UsageError("A fix is for one engine; name only one in --to.")
    return engine


def _read_targets(texts: list[str], mirror: Mirror) -> list[Release]:
    """Oldest first, with versions written as in the mirror."""
    targets = []
    for text in texts:
        engine, versions = read_range(text)
        if [each.operator for each in versions] == ["=="] and "*" not in text:
            targets.append(installed().release(text))
        elif found := mirror.releases(engine, str(versions)):
            targets += found
        else:
            raise UsageError(f"No release is in the range {text}; widen it.")
    opened = {snapshot.release for snapshot in mirror.open_all(targets)}
    return sorted(opened, key=lambda release: release.version)


def _read_cases(selections: list[str]) -> dict[str, list[Case]]:
    by_format = defaultdict(list)
    for selection in dict.fromkeys(selections):
        if Path(selection).exists():
            cases = load_cases(Path(selection))
        else:
            cases = [c for c in shipped_cases() if selection in (c.format, f"{c.format}/{c.id}")]
        if not cases:
            raise UsageError(f"{selection} has no cases; give a case file, FORMAT or FORMAT/CASE.")
        for case in cases:
            by_format[installed().format(case.format).name].append(case)
    return by_format


def _try(fix: Fix, outcome: Outcome, cases: dict[str, list[Case]]) -> "Trial":
    try:
        from toolgraft_tools.compat.environment import ensure_environment
        from toolgraft_tools.compat.trial import try_patch
    except ModuleNotFoundError as error:
        raise ToolgraftError(
            f"--test needs {error.name}; in the clone, run: pip install '.[compat]'"
        ) from None
    environment = ensure_environment(outcome.release, report)
    trial = try_patch(environment, patch_for(fix, outcome), cases, report)
    if trial.verdict == "failed":
        outcome.refusal = "The fix breaks cases that pass without it."
    return trial
