import sys
from pathlib import Path
from typing import Annotated, cast

import typer

import toolgraft
from toolgraft._files import MAX_FILE_BYTES, decode, read_text
from toolgraft.grammar import InvalidCalls, Thinking
from toolgraft_tools.cli.output import print_json
from toolgraft_tools.cli.tools_file import read_tools


def parse(
    file: Annotated[Path, typer.Argument(help="The raw output, or - for standard input.")] = Path(
        "-"
    ),
    format: Annotated[str | None, typer.Option(help="A format from `toolgraft list`.")] = None,
    model: Annotated[str | None, typer.Option(help="A model id, instead of --format.")] = None,
    tools: Annotated[
        Path | None, typer.Option(help="A JSON file with the tools, or a full chat request.")
    ] = None,
    thinking: Annotated[
        str | None,
        typer.Option(
            help="open: the prompt opened reasoning; auto: the model may; off: there is none."
        ),
    ] = None,
    truncated: Annotated[
        bool, typer.Option("--truncated", help="The token limit truncated the output.")
    ] = False,
    invalid_calls: Annotated[
        str, typer.Option(help="How to return a malformed tool call: text or call.")
    ] = "text",
) -> None:
    """Parse one raw model output, and print it as an OpenAI message in JSON.

    Example: toolgraft parse output.txt --format FORMAT --thinking open
    """
    # Created first, so that an invalid option is reported before we wait for standard input.
    stream = toolgraft.stream(
        format,
        model=model,
        tools=read_tools(tools) if tools else None,
        thinking=cast(Thinking | None, thinking),
        hold="whole",
        invalid_calls=cast(InvalidCalls, invalid_calls),
    )
    if file == Path("-") and sys.stdin:
        text = decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "Standard input")
    else:
        text = read_text(file)
    events = stream.feed(text) + stream.finish(truncated)
    print_json(toolgraft.Message.from_events(events).to_openai())
