"""The options that `backport` and the `patch` commands share."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from toolgraft._errors import UsageError
from toolgraft._patches.tree import Tree
from toolgraft._registry import installed
from toolgraft.catalog import Engine
from toolgraft_tools.patching import find

Target = Annotated[
    Path | None, typer.Option(help="A checkout, or the folder that holds the package.")
]
Python = Annotated[str | None, typer.Option(help="The engine's Python. Default: this one.")]
StatedRelease = Annotated[
    str | None, typer.Option("--engine", help="ENGINE or ENGINE==VERSION. Default: detect.")
]
PatchDirs = Annotated[
    list[Path] | None,
    typer.Option("--patch-dir", help="A folder of your own patch files. May be repeated."),
]
Offline = Annotated[bool, typer.Option("--offline", help="Use only the mirrored releases.")]


def find_trees(target: Path | None, python: str | None, engine: str | None) -> list[Tree]:
    if target and python:
        raise UsageError("Give --target or --python, not both.")
    if python == "":  # an unset variable in a script must not pick another environment
        raise UsageError("--python is empty; give the engine's Python, or leave it out.")
    engines, stated = list(installed().engines.values()), None
    if engine and engine in installed().engines:
        engines = [installed().engines[engine]]
    elif engine:
        stated = installed().release(engine)
    if target:
        return find.in_folder(target, engines, stated)
    return find.in_environment(python or sys.executable, engines, stated)


def read_range(text: str) -> tuple[Engine, SpecifierSet]:
    """An engine's name, alone or with a range of its releases."""
    name = re.split(r"[^\w.-]", text.strip())[0]
    engine = installed().engines.named(name.lower())
    try:
        return engine, SpecifierSet(text.strip().removeprefix(name))
    except InvalidSpecifier:
        raise UsageError(
            f"{text!r} is not a release or a range; write {engine.name}==VERSION, or a PEP 440 "
            f"range like '{engine.name}>=1,<2'."
        ) from None
