"""Salesforce's xLAM. The array may also be in a JSON code fence, or after `[TOOL_CALLS]`. The
tags are optional at the start of the answer; without them, a call must name an offered tool.

`xlam`:

    CONTENT<tool_call>[{"name": "NAME", "arguments": {...}}]</tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import JsonList, Tags, ToolCallDetector
from toolgraft_formats._shared import names

DETECTORS = [
    ToolCallDetector(
        format="xlam",
        call=Tags(("<tool_call>", "[TOOL_CALLS]"), ("</tool_call>", "```")),
        body=JsonList(),
        bare=("", "```json"),
    ),
]

MODELS = [
    ModelFamily(
        name="xLAM",
        ids=(r"xlam",),
        architectures=("LlamaForCausalLM", "Qwen2ForCausalLM"),
        model_type="llama",
        format="xlam",
        builtin=names(vllm="xlam"),
        evidence="vllm: tests/tool_parsers/test_xlam_tool_parser.py",
    ),
]
