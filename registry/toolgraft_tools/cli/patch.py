from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer

from toolgraft._errors import unknown
from toolgraft._patches.patch import Patch
from toolgraft._patches.tree import Tree
from toolgraft_tools.cli import patch_check, patch_new
from toolgraft_tools.cli.group import Group
from toolgraft_tools.cli.output import (
    JsonFlag,
    complain,
    print_json,
    print_line,
    print_table,
    report,
)
from toolgraft_tools.cli.patch_options import PatchDirs, Python, StatedRelease, Target, find_trees
from toolgraft_tools.patching import manager
from toolgraft_tools.patching.manager import Status
from toolgraft_tools.patching.patch_set import all_patches

app = typer.Typer(
    cls=Group,
    help="Fix bugs in an engine's serving code with patch files.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Names = Annotated[list[str] | None, typer.Argument(help="Default: every patch for this release.")]
Results = list[tuple[Tree, list[Status]]]


@app.command()
def status(
    names: Names = None,
    target: Target = None,
    python: Python = None,
    engine: StatedRelease = None,
    patch_dirs: PatchDirs = None,
    as_json: JsonFlag = False,
) -> None:
    """Show which patches an engine has and lacks.

    Example: toolgraft patch status --python venv/bin/python
    """
    trees, patches = find_trees(target, python, engine), all_patches(patch_dirs)
    _finish(_statuses(trees, patches, names or [], dry_run=False), as_json)


def _add_command(operation: Callable[..., list[Status]], summary: str) -> None:
    name = operation.__name__

    @app.command(
        name, help=f"{summary}\n\nExample: toolgraft patch {name} --python venv/bin/python"
    )
    def command(
        names: Names = None,
        target: Target = None,
        python: Python = None,
        engine: StatedRelease = None,
        patch_dirs: PatchDirs = None,
        dry_run: Annotated[
            bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")
        ] = False,
        commit: Annotated[
            bool, typer.Option("--commit", help="On a checkout, make a commit for each patch.")
        ] = False,
        as_json: JsonFlag = False,
    ) -> None:
        trees, patches = find_trees(target, python, engine), all_patches(patch_dirs)
        names = names or []
        if names:
            _statuses(trees, patches, names, dry_run)  # refuses an unknown name
        run = partial(operation, patches=patches, names=names, commit=commit)
        try:
            if len(trees) > 1:  # a conflict in one engine stops the change to the others
                for tree in trees:
                    run(tree, dry_run=True)
            results = [(tree, run(tree, dry_run=dry_run)) for tree in trees]
        except manager.Conflict as conflict:
            complain(str(conflict))
            _print(_statuses(trees, patches, names, dry_run), as_json, dry_run)
            raise typer.Exit(1) from None
        for tree, statuses in results:
            _mention_skipped(tree, patches, names, statuses)
        _mention_other_engines(trees, patches)
        if not dry_run and any(each.changed for _, statuses in results for each in statuses):
            report("A running server keeps its old code until it is restarted.")
        _finish(results, as_json, dry_run)


_add_command(manager.apply, "Apply patches. If one conflicts, none is applied.")
_add_command(manager.revert, "Revert patches, restoring the files byte for byte.")
app.command("new")(patch_new.new)
app.command("check")(patch_check.check)


def _statuses(trees: list[Tree], patches: list[Patch], names: list[str], dry_run: bool) -> Results:
    results = [(tree, manager.status(tree, patches, dry_run=dry_run)) for tree in trees]
    known = {each.patch.name for _, statuses in results for each in statuses}
    if misnamed := set(names) - known:
        raise unknown("patch", min(misnamed), known)
    return [
        (tree, [each for each in statuses if not names or each.patch.name in names])
        for tree, statuses in results
    ]


def _mention_skipped(
    tree: Tree, patches: list[Patch], names: list[str], shown: list[Status]
) -> None:
    out_of_range = manager.out_of_range(tree, [p for p in patches if not names or p.name in names])
    skipped = {each.patch.name for each in out_of_range if each.state == "other-version"}
    if skipped := skipped - {each.patch.name for each in shown}:
        report(f"Skipped, as they are not for {tree.release}: {', '.join(sorted(skipped))}.")


def _mention_other_engines(trees: list[Tree], patches: list[Patch]) -> None:
    wanted = {each.engine for each in patches if each.is_own}
    if wanted and wanted.isdisjoint(tree.release.engine.name for tree in trees):
        report(f"Your patches were skipped, as they are for {' and '.join(sorted(wanted))}.")


def _finish(results: Results, as_json: bool, dry_run: bool = False) -> None:
    _print(results, as_json, dry_run)
    raise typer.Exit(int(any(each.is_finding for _, statuses in results for each in statuses)))


def _print(results: Results, as_json: bool, dry_run: bool) -> None:
    if as_json:
        print_json({"dry_run": dry_run, "targets": [_as_json(*result) for result in results]})
        return
    for tree, statuses in results:
        print_line(f"{tree.release} in {tree.root}")
        rows = [
            (each.patch.name, _state(each, dry_run), each.detail or each.patch.purpose)
            for each in statuses
        ]
        if rows:
            print_table(("PATCH", "STATE", "NOTE"), rows)
        else:
            print_line("There are no patches for this release.")
    if dry_run:
        report("This was a dry run; nothing was changed.")


def _state(status: Status, dry_run: bool) -> str:
    actions = " and ".join(["changed"] * status.changed + ["committed"] * status.committed)
    return f"{status.state} ({'would be ' * dry_run}{actions})" if actions else status.state


def _as_json(tree: Tree, statuses: list[Status]) -> dict[str, Any]:
    return {
        "engine": tree.release.engine.name,
        "version": str(tree.release.version),
        "root": str(tree.root),
        "patches": [
            {
                "name": status.patch.name,
                "state": status.state,
                "changed": status.changed,
                "committed": status.committed,
                "detail": status.detail,
                "purpose": status.patch.purpose,
                "file": str(status.patch.path),
            }
            for status in statuses
        ],
    }
