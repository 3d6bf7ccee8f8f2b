"""The command line: one module for each command, which only reads arguments and prints."""

import gc
import signal
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

import typer

from toolgraft._errors import ToolgraftError, unknown
from toolgraft_tools.cli.group import Group
from toolgraft_tools.cli.output import complain
from toolgraft_tools.cli.quick_start import QuickCommand, without_validation

_COMMANDS = {
    "which": "which:which",
    "compare": "compare:compare",
    "matrix": "matrix:matrix",
    "proxy": "proxy:proxy",
    "doctor": "doctor:doctor",
    "repair": "repair:repair",
    "parse": "parse:parse",
    "grammar": "grammar:grammar",
    "list": "listing:list_all",
    "bundle": "bundle:bundle",
    "patch": "patch:app",
    "backport": "backport:backport",
    "compat": "compat:compat",
    "releases": "releases:releases",
    "survey": "survey:survey",
    "measure": "measure:measure",
    "prune": "compat:prune",
}


class _Commands(Group):
    """Imports a command's module only when it is asked for, so that each starts quickly."""

    def get_params(self, ctx: Any) -> list[Any]:
        return without_validation(super().get_params(ctx), self.callback)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing or cmd_name.startswith("-"):
                return None
            raise unknown("command", cmd_name, _COMMANDS)
        module, _, name = _COMMANDS[cmd_name].partition(":")
        target = getattr(import_module(f"{__name__}.{module}"), name)
        holder = typer.Typer(rich_markup_mode=None)
        if isinstance(target, typer.Typer):
            holder.add_typer(target, name=cmd_name)
        else:
            holder.command(cmd_name, cls=QuickCommand)(target)
        return typer.main.get_group(holder).commands[cmd_name]


app = typer.Typer(
    cls=_Commands,
    help="Correct reasoning and tool call parsing for pinned releases of inference engines.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"toolgraft {version('toolgraft')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Raise SystemExit on SIGTERM, so that servers are stopped and scratch folders removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if sys.argv[1:2] in (["which"], ["compare"], ["matrix"]):
        gc.disable()  # reading scores creates no garbage, and it would take a third of the time
    try:
        app(prog_name="toolgraft")
    except ToolgraftError as error:
        complain(str(error))
        sys.exit(2)
    except OSError as error:
        complain(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        sys.exit(2)
    finally:
        if not gc.isenabled():
            gc.freeze()  # or the exit would collect it all
            gc.enable()
