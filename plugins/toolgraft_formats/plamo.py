"""Preferred Networks' PLaMo 3.

`plamo3`, with no line breaks, and where `[x]` stands for `<|plamo:x:plamo|>`:

    [begin_think]REASONING[end_think]CONTENT[begin_tool_requests][begin_tool_request]
    [begin_tool_name]NAME[end_tool_name][begin_tool_arguments]<|plamo:constrain|>json<|plamo:msg|>
    {...}[end_tool_arguments][end_tool_request][end_tool_requests]
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import NameThenObject, ReasoningDetector, Tags, ToolCallDetector
from toolgraft_formats._shared import names


def _tags(name: str) -> Tags:
    return Tags(f"<|plamo:begin_{name}:plamo|>", f"<|plamo:end_{name}:plamo|>")


_NAME, _ARGUMENTS = _tags("tool_name"), _tags("tool_arguments")
_HEAD = _NAME.open + "{name}" + _NAME.close + _ARGUMENTS.open

DETECTORS = [
    ReasoningDetector(format="plamo3", tags=_tags("think")),
    ToolCallDetector(
        format="plamo3",
        section=_tags("tool_requests"),
        call=_tags("tool_request"),
        body=NameThenObject(
            head=(_HEAD + "<|plamo:constrain|>json<|plamo:msg|>", _HEAD), tail=_ARGUMENTS.close
        ),
    ),
]

MODELS = [
    ModelFamily(
        name="PLaMo 3",
        ids=(r"plamo[-_]3",),
        architectures=("Plamo3ForCausalLM",),
        format="plamo3",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(vllm="plamo3/plamo3"),
        evidence="vllm: tests/parser/engine/test_plamo3.py",
    ),
]
