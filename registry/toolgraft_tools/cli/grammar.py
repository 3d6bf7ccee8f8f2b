from pathlib import Path
from typing import Annotated, cast

import typer

import toolgraft
from toolgraft.grammar import Thinking
from toolgraft_tools.cli.output import print_json
from toolgraft_tools.cli.tools_file import read_tools


def grammar(
    format: Annotated[str, typer.Option(help="A format from `toolgraft list`.")],
    tools: Annotated[
        Path, typer.Option(help="A JSON file with the tools, or a full chat request.")
    ],
    tool_choice: Annotated[str, typer.Option(help="auto, required, or a tool's name.")] = "auto",
    thinking: Annotated[
        str,
        typer.Option(
            help="open: the prompt opened reasoning; auto: the model may; off: there is none, or "
            "the engine starts the grammar after it."
        ),
    ] = "auto",
    parallel: Annotated[bool, typer.Option(help="Allow more than one call.")] = True,
    _json: Annotated[bool, typer.Option("--json", help="The output is always JSON.")] = False,
) -> None:
    """Print an xgrammar structural tag that allows only valid calls to these tools.

    Example: toolgraft grammar --format FORMAT --tools tools.json --tool-choice required
    """
    is_keyword = tool_choice in ("auto", "required")
    choice = tool_choice if is_keyword else {"type": "function", "name": tool_choice}
    offered = read_tools(tools)
    print_json(
        toolgraft.structural_tag(format, offered, choice, cast(Thinking, thinking), parallel)
    )
