"""Reads the file given with `--tools`."""

import json
from pathlib import Path
from typing import Any

from toolgraft._errors import UsageError
from toolgraft._files import read_text


def read_tools(path: Path) -> list[dict[str, Any]]:
    text = read_text(path)
    try:
        found = json.loads(text)
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be a list of tools.") from None
    tools = found.get("tools") if isinstance(found, dict) else found
    if not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
        raise UsageError(
            f"{path} must contain a list of tools, or a chat request that has `tools`."
        )
    return tools
