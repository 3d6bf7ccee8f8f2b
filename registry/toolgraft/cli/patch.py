import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from toolgraft._errors import UsageError, unknown
from toolgraft._registry import installed
from toolgraft.cli.output import JsonFlag, complain, print_json, print_line, print_table, report
from toolgraft.patching import find, manager
from toolgraft.patching.known import known_patches
from toolgraft.patching.manager import Status
from toolgraft.patching.patch import Patch
from toolgraft.patching.tree import Tree

app = typer.Typer(
    help="Mend an engine's serving code with patch files.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Operation = Callable[[Tree, Sequence[Patch], Sequence[str]], list[Status]]


def _add_command(name: str, operation: Operation, summary: str) -> None:
    @app.command(
        name, help=f"{summary}\n\nExample: toolgraft patch {name} --python venv/bin/python"
    )
    def command(
        names: Annotated[
            list[str] | None, typer.Argument(help="Default: every patch that fits.")
        ] = None,
        target: Annotated[
            Path | None, typer.Option(help="A checkout, or the folder that holds the package.")
        ] = None,
        python: Annotated[
            str | None, typer.Option(help="The engine's Python. Default: this one.")
        ] = None,
        engine: Annotated[
            str | None, typer.Option(help="ENGINE==VERSION, where it cannot be detected.")
        ] = None,
        as_json: JsonFlag = False,
    ) -> None:
        _run(operation, names or [], _find_trees(target, python, engine), as_json)


_add_command("status", manager.status, "Show which patches an engine has and lacks.")
_add_command("apply", manager.apply, "Apply patches: all of them, or none.")
_add_command("revert", manager.revert, "Take patches off again, byte for byte.")


def _find_trees(target: Path | None, python: str | None, engine: str | None) -> list[Tree]:
    if target and python:
        raise UsageError("Give --target or --python, not both.")
    engines = list(installed().engines.values())
    told = installed().release(engine) if engine else None
    if target:
        return find.in_folder(target, engines, told)
    return find.in_environment(python or sys.executable, engines, told)


def _run(operation: Operation, names: list[str], trees: list[Tree], as_json: bool) -> None:
    patches = known_patches()
    if names:
        known = {status.patch.name for tree in trees for status in manager.status(tree, patches)}
        if strangers := set(names) - known:
            raise unknown("patch", min(strangers), known)

    results, failed = [], False
    for tree in trees:
        try:
            statuses = operation(tree, patches, names)
        except manager.Conflict as conflict:
            complain(str(conflict))
            statuses, failed = manager.status(tree, patches, names), True
        failed |= any(status.state == "conflict" for status in statuses)
        results.append((tree, statuses))

    if as_json:
        print_json({"targets": [_as_json(*result) for result in results]})
    else:
        for result in results:
            _print(*result)
    if any(status.changed for _, statuses in results for status in statuses):
        report("A running server keeps its old code until it is restarted.")
    raise typer.Exit(int(failed))


def _print(tree: Tree, statuses: list[Status]) -> None:
    print_line(f"{tree.release} in {tree.root}")
    if not statuses:
        print_line("No patch is for this release.")
        return
    rows = [
        (
            status.patch.name,
            status.state + (" (changed)" if status.changed else ""),
            status.detail or status.patch.purpose,
        )
        for status in statuses
    ]
    print_table(("PATCH", "STATE", "NOTE"), rows)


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
                "detail": status.detail,
                "purpose": status.patch.purpose,
            }
            for status in statuses
        ],
    }
