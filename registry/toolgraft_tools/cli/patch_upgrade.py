import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolgraft._errors import UsageError
from toolgraft._patches.tree import real
from toolgraft._registry import installed
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, print_table, report
from toolgraft_tools.cli.patch_options import Offline
from toolgraft_tools.files import locked
from toolgraft_tools.patching.patch_set import all_patches
from toolgraft_tools.patching.patch_writer import save_patches
from toolgraft_tools.releases import Mirror

if TYPE_CHECKING:
    from toolgraft_tools.backport.queue_upgrade import Step, Upgrade


def upgrade(
    patch_dirs: Annotated[
        list[Path], typer.Option("--patch-dir", help="The folder to upgrade. May be repeated.")
    ],
    to: Annotated[str, typer.Option(metavar="RELEASE", help="The new ENGINE==VERSION.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Give the verdicts, and change nothing.")
    ] = False,
    offline: Offline = False,
    as_json: JsonFlag = False,
) -> None:
    """Widen, retire or port each of your patches for a later release.

    Example: toolgraft patch upgrade --patch-dir patches --to ENGINE==VERSION
    """
    # These are slow to import, and `patch apply` must not wait for them.
    from toolgraft_tools.backport.conflict_tree import write_work_tree
    from toolgraft_tools.backport.queue_upgrade import Upgrade
    from toolgraft_tools.cli.backport_report import describe

    wanted, mirror = installed().release(to), Mirror(report, offline)
    if not any(
        each.is_own and each.engine == wanted.engine.name for each in all_patches(patch_dirs)
    ):
        raise UsageError(f"None of your patches is for {wanted.engine.name}; check --to.")
    snapshot = mirror.open(wanted)
    target = snapshot.release
    with locked(patch_dirs[0]):
        run = Upgrade(all_patches(patch_dirs), target, mirror, report)
        steps = run.steps()
        for step in () if dry_run else steps:
            for patch in step.writes:
                save_patches({real(patch.path): patch})
        for step in () if dry_run else steps:
            if step.verdict == "needs-person" and step.fix and (outcome := step.outcome):
                notes = "".join(f"{line}\n" for line in describe(step.fix, outcome, None, True))
                folder, header = run.new_file(step.patch).with_suffix(""), run.header(step.patch)
                outcome.work_tree = write_work_tree(
                    outcome, snapshot, folder, notes, header, all_patches(patch_dirs), step.earlier
                )

    if as_json:
        shown = [_as_json(step, _finish_command(step, run, patch_dirs)) for step in steps]
        print_json({"version": 1, "to": str(target), "dry_run": dry_run, "patches": shown})
    else:
        print_table(
            ("PATCH", "VERDICT", "NOTE"), [(s.patch.name, s.verdict, s.detail) for s in steps]
        )
        for step in steps:
            for line in _notes(step, _finish_command(step, run, patch_dirs)):
                print_line(f"{step.patch.name}: {line}")
        if dry_run:
            report("This was a dry run; nothing was changed.")
    raise typer.Exit(int(any(step.verdict == "needs-person" for step in steps)))


def _finish_command(step: "Step", run: "Upgrade", patch_dirs: list[Path]) -> str | None:
    if not (step.outcome and step.outcome.work_tree):
        return None
    words = ["toolgraft", "patch", "new", step.patch.name, "--target", step.outcome.work_tree]
    words += [word for folder in patch_dirs for word in ("--patch-dir", folder)]
    file = run.new_file(step.patch)
    words += ["--out", file, *["--force"] * (file == step.patch.path)]
    return shlex.join(map(str, words))


def _notes(step: "Step", finish: str | None) -> Iterator[str]:
    if step.outcome:
        yield from (f"warning: {warning}" for warning in step.outcome.warnings)
        if finish:
            yield f"finish it in {step.outcome.work_tree}, then run: {finish}"


def _as_json(step: "Step", finish: str | None) -> dict[str, Any]:
    return {
        "name": step.patch.name,
        "verdict": step.verdict,
        "detail": step.detail,
        "file": str(step.patch.path),
        "written": [str(each.path) for each in step.writes],
        "warnings": step.outcome.warnings if step.outcome else [],
        "work_tree": str(step.outcome.work_tree) if step.outcome and finish else None,
        "finish": finish,
    }
