"""The JSON that engines make a model write under `tool_choice: "required"`."""

from functools import cache

from toolgraft.grammar import JsonList, Tags, ToolCallDetector


@cache
def forced_list(native: ToolCallDetector) -> ToolCallDetector:
    """Reads a bare array of calls, and gives them the ids of the model's own format."""
    return ToolCallDetector(
        format=native.format, call=Tags(), body=JsonList(), bare=("",), ids=native.ids
    )
