"""Meituan's LongCat.

`longcat`:

    CONTENT
    <longcat_tool_call>
    {"name": "NAME", "arguments": {...}}
    </longcat_tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import JsonObject, Tags, ToolCallDetector
from toolgraft_formats._shared import names

DETECTORS = [
    ToolCallDetector(
        format="longcat",
        call=Tags("<longcat_tool_call>", "</longcat_tool_call>"),
        body=JsonObject(gap="\n"),
        framing="\n",
        gap="\n",
    ),
]

MODELS = [
    ModelFamily(
        name="LongCat-Flash",
        ids=(r"longcat[-_]flash",),
        architectures=("LongcatFlashForCausalLM",),
        model_type="longcat_flash",
        format="longcat",
        builtin=names(vllm="longcat"),
        evidence="vllm: tests/tool_parsers/test_longcat_tool_parser.py",
    ),
]
