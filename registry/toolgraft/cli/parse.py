import json
import sys
from pathlib import Path
from typing import Annotated, Any, cast

import typer

import toolgraft
from toolgraft._errors import UsageError
from toolgraft._files import MAX_FILE_BYTES, decode, read_text
from toolgraft.cli.output import print_json
from toolgraft.grammar import Thinking


def parse(
    file: Annotated[Path, typer.Argument(help="The raw output; - is standard input.")] = Path("-"),
    format: Annotated[str | None, typer.Option(help="A name from `toolgraft list`.")] = None,
    model: Annotated[str | None, typer.Option(help="A model's id, in place of a format.")] = None,
    tools: Annotated[
        Path | None, typer.Option(help="A JSON file with the tools, or the whole chat request.")
    ] = None,
    thinking: Annotated[
        str | None, typer.Option(help="How reasoning starts: open, auto or off.")
    ] = None,
) -> None:
    """Turn one raw model output into an OpenAI message, as JSON.

    Example: toolgraft parse output.txt --format FORMAT --thinking open
    """
    # Made first, so that a wrong option is reported before we wait for standard input.
    stream = toolgraft.stream(
        format,
        model=model,
        tools=_read_tools(tools) if tools else None,
        thinking=cast(Thinking | None, thinking),
        hold="whole",
    )
    if file == Path("-") and sys.stdin:
        text = decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "Standard input")
    else:
        text = read_text(file)
    print_json(toolgraft.Message.from_events(stream.feed(text) + stream.finish()).to_openai())


def _read_tools(path: Path) -> list[dict[str, Any]]:
    text = read_text(path)
    try:
        found = json.loads(text)
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be a list of tools.") from None
    tools = found.get("tools") if isinstance(found, dict) else found
    if not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
        raise UsageError(f"{path} must hold a list of tools, or a chat request that has `tools`.")
    return tools
