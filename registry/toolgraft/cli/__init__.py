"""The command line: one module for each command, which only reads arguments and prints."""

import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from toolgraft._errors import ToolgraftError
from toolgraft.cli import backport, compat, listing, parse, patch, releases
from toolgraft.cli.output import complain

app = typer.Typer(
    help="Right reasoning and tool-call parsing for pinned releases of inference engines.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("parse")(parse.parse)
app.command("list")(listing.list_all)
app.command("compat")(compat.compat)
app.command("releases")(releases.releases)
app.command("prune")(compat.prune)
app.command("backport")(backport.backport)
app.add_typer(patch.app, name="patch")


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
    # Unwind, so that servers are stopped and scratch folders removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="toolgraft")
    except ToolgraftError as error:
        complain(str(error))
        sys.exit(2)
    except OSError as error:
        complain(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        sys.exit(2)
