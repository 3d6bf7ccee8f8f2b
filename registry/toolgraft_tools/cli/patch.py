from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer

from toolgraft._errors import unknown
from toolgraft._patches.patch import Patch
from toolgraft._patches.tree import Tree
from toolgraft_tools.cli import patch_check, patch_export, patch_import, patch_new, patch_upgrade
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
from toolgraft_tools.patching.patch_set import all_patches, left_behind

app = typer.Typer(
    cls=Group,
    help="Fix bugs in an engine's serving code with patch files.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Names = Annotated[list[str] | None, typer.Argument(help="Default: every patch for this release.")]
Strict = Annotated[
    bool,
    typer.Option("--strict", help="Exit with 1 if a patch of yours has no file for this release."),
]
Results = list[tuple[Tree, list[Status]]]
LeftBehind = dict[Tree, list[str]]


@app.command()
def status(
    names: Names = None,
    target: Target = None,
    python: Python = None,
    engine: StatedRelease = None,
    patch_dirs: PatchDirs = None,
    strict: Strict = False,
    as_json: JsonFlag = False,
) -> None:
    """Show which patches an engine has and lacks.

    Example: toolgraft patch status --python venv/bin/python
    """
    trees, patches = find_trees(target, python, engine), all_patches(patch_dirs)
    results = _statuses(trees, patches, names or [], dry_run=False)
    _finish(results, _left_behind(trees, patches, names or []), as_json, strict)


def _add_command(operation: Callable[..., list[Status]], summary: str) -> None:
    name, is_apply = operation.__name__, operation is manager.apply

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
        strict: Strict = False,
        as_json: JsonFlag = False,
    ) -> None:
        trees, patches = find_trees(target, python, engine), all_patches(patch_dirs)
        names = names or []
        if names:
            _statuses(trees, patches, names, dry_run)  # refuses an unknown name
        behind = _left_behind(trees if is_apply or strict else [], patches, names)
        run = partial(operation, patches=patches, names=names, commit=commit)
        try:
            if len(trees) > 1:  # a conflict in one engine stops the change to the others
                for tree in trees:
                    run(tree, dry_run=True)
            results = [(tree, run(tree, dry_run=dry_run)) for tree in trees]
        except manager.Conflict as conflict:
            complain(str(conflict))
            _print(_statuses(trees, patches, names, dry_run), behind, as_json, dry_run)
            raise typer.Exit(1) from None
        for tree, statuses in results:
            _mention_skipped(tree, patches, names, statuses, behind.get(tree, []))
        _mention_other_engines(trees, patches)
        if not dry_run and any(each.changed for _, statuses in results for each in statuses):
            report("A running server keeps its old code until it is restarted.")
        _finish(results, behind, as_json, strict, dry_run)


_add_command(manager.apply, "Apply patches. If one conflicts, none is applied.")
_add_command(manager.revert, "Revert patches, restoring the files byte for byte.")
app.command("new")(patch_new.new)
app.command("check")(patch_check.check)
app.command("upgrade")(patch_upgrade.upgrade)
app.command("import")(patch_import.import_patches)
app.command("export")(patch_export.export)
app.command("show")(patch_export.show)


def _statuses(trees: list[Tree], patches: list[Patch], names: list[str], dry_run: bool) -> Results:
    results = [(tree, manager.status(tree, patches, dry_run=dry_run)) for tree in trees]
    known = {each.patch.name for _, statuses in results for each in statuses}
    if misnamed := set(names) - known:
        raise unknown("patch", min(misnamed), known)
    return [
        (tree, [each for each in statuses if not names or each.patch.name in names])
        for tree, statuses in results
    ]


def _left_behind(trees: list[Tree], patches: list[Patch], names: list[str]) -> LeftBehind:
    chosen = [each for each in patches if not names or each.name in names]
    return {tree: left_behind(chosen, tree.release) for tree in trees}


def _mention_skipped(
    tree: Tree, patches: list[Patch], names: list[str], shown: list[Status], behind: list[str]
) -> None:
    out_of_range = manager.out_of_range(tree, [p for p in patches if not names or p.name in names])
    skipped = {each.patch.name for each in out_of_range if each.state == "other-version"}
    if skipped := skipped - {each.patch.name for each in shown} - set(behind):
        report(f"Skipped, as they are not for {tree.release}: {', '.join(sorted(skipped))}.")


def _mention_other_engines(trees: list[Tree], patches: list[Patch]) -> None:
    wanted = {each.engine for each in patches if each.is_own}
    if wanted and wanted.isdisjoint(tree.release.engine.name for tree in trees):
        report(f"Your patches were skipped, as they are for {' and '.join(sorted(wanted))}.")


def _finish(
    results: Results, behind: LeftBehind, as_json: bool, strict: bool, dry_run: bool = False
) -> None:
    _print(results, behind, as_json, dry_run)
    has_findings = any(each.is_finding for _, statuses in results for each in statuses)
    raise typer.Exit(int(has_findings or (strict and any(behind.values()))))


def _print(results: Results, behind: LeftBehind, as_json: bool, dry_run: bool) -> None:
    for tree, names in behind.items():
        if names:
            complain(
                f"These patches of yours are not for {tree.release}, and are not marked as fixed "
                f"upstream: {', '.join(names)}. Run `toolgraft patch upgrade --to {tree.release}` "
                "with their folder as --patch-dir."
            )
    if as_json:
        targets = [
            _as_json(tree, statuses) | {"left_behind": behind.get(tree, [])}
            for tree, statuses in results
        ]
        print_json({"dry_run": dry_run, "targets": targets})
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
