import json
import re
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from toolgraft._errors import UsageError
from toolgraft.catalog import Release
from toolgraft_tools.cli.matrix_table import print_matrix
from toolgraft_tools.cli.output import JsonFlag, print_line
from toolgraft_tools.compat.cases import shipped_cases
from toolgraft_tools.compat.scenario_cases import scenario_cases
from toolgraft_tools.matrix.grid import Row, rows, with_frontends
from toolgraft_tools.matrix.json_output import VERSION, identity_json, verdict_json
from toolgraft_tools.matrix.page import write_page
from toolgraft_tools.matrix.verdicts import releases, surveyed_engines


class _Side(str, Enum):
    stock = "stock"
    toolgraft = "toolgraft"


def matrix(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="WORD",
            help="Filter models by part of an id or family name, a format, or an architecture.",
        ),
    ] = None,
    engines: Annotated[
        list[str] | None,
        typer.Option(
            "--engine", metavar="ENGINE[RANGE]", help="Show only these releases. Repeatable."
        ),
    ] = None,
    side: Annotated[
        _Side | None,
        typer.Option(
            help="Which parsers' scores to show. By default, the table shows toolgraft's and "
            "the page opens on stock's."
        ),
    ] = None,
    html: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a self-contained page to DIR/index.html."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a table of parser scores for every known model and engine release.

    Example: toolgraft matrix WORD --side stock --engine 'ENGINE>=VERSION'
    """
    if html and as_json:
        raise UsageError("--html and --json cannot be combined; give one of them.")
    found = rows(words or [], _releases(engines or []))
    if html:
        path = write_page(html, with_frontends(found), (side or _Side.stock).value, _outputs())
        print_line(str(path))
    elif as_json:
        _print_json(found)
    else:
        print_matrix(with_frontends(found), (side or _Side.toolgraft).value)


def _outputs() -> dict[tuple[str, str], str]:
    return {(case.format, case.id): case.text for case in shipped_cases() + scenario_cases()}


def _releases(texts: Sequence[str]) -> list[Release]:
    everything = [release for engine in surveyed_engines() for release in releases(engine)]
    if not everything:
        raise UsageError("No engine's releases have been surveyed; run `toolgraft survey`.")
    wanted = {release for text in texts for release in _in_range(text)}
    return [release for release in everything if release in wanted or not texts]


def _in_range(text: str) -> list[Release]:
    name = re.split(r"[<>=!~]", text)[0]
    (engine,) = surveyed_engines(name)
    known = releases(engine)
    try:
        versions = SpecifierSet(text.removeprefix(name))
    except InvalidSpecifier:
        example = f"{engine.name}>={known[0].version}"
        raise UsageError(
            f"{text!r} is not a valid version range; write it like {example}."
        ) from None
    if found := [release for release in known if release.version in versions]:
        return found
    raise UsageError(
        f"No surveyed release matches {text!r}; "
        f"they run from {known[0].version} to {known[-1].version}."
    )


def _print_json(found: Sequence[Row]) -> None:
    """Prints one line per model. Indenting ten thousand cells would take most of the run time."""
    lines: list[str] = []
    for row in found:
        cells = json.dumps([verdict_json(row.models[0], each) for each in row.verdicts])
        heads = (json.dumps(identity_json(model)).removesuffix("}") for model in row.models)
        lines += (f'{head}, "releases": {cells}}}' for head in heads)
    # This JSON is printable ASCII, so it does not need print_line's escaping.
    print(f'{{"version": {VERSION}, "models": [', ",\n".join(lines), "]}", sep="\n", flush=True)
