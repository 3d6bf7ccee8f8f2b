"""Baidu's ERNIE.

`ernie45`:

    <think>
    REASONING
    </think>

    <response>
    CONTENT
    </response>
    <tool_call>
    {"name": "NAME", "arguments": {...}}
    </tool_call>

`ernie55`:

    <ernie:think>REASONING</ernie:think>CONTENT<ernie:tool_call>
    <invoke name="NAME"><parameter name="KEY">VALUE</parameter></invoke>
    </ernie:tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import (
    JsonObject,
    ReasoningDetector,
    TaggedParameters,
    Tags,
    ToolCallDetector,
)
from toolgraft_formats._shared import INVOKE, NAME_ATTRIBUTE, PARAMETER, THINK, TOOL_CALL, names

_RESPONSE = (Tags("<response>", "</response>"),)

DETECTORS = [
    ReasoningDetector(format="ernie45", tags=THINK, answer=_RESPONSE, framing="\n"),
    ToolCallDetector(
        format="ernie45",
        call=TOOL_CALL,
        body=JsonObject(gap="\n"),
        answer=_RESPONSE,
        framing="\n",
        gap="\n",
        drafts=True,
    ),
    ReasoningDetector(format="ernie55", tags=Tags("<ernie:think>", "</ernie:think>")),
    ToolCallDetector(
        format="ernie55",
        section=Tags("<ernie:tool_call>", "</ernie:tool_call>"),
        call=INVOKE,
        body=TaggedParameters(head=NAME_ATTRIBUTE, parameter=PARAMETER),
        gap="\n",
        drafts=True,
    ),
]

MODELS = [
    ModelFamily(
        name="ERNIE 4.5 Thinking",
        ids=(r"ernie[-_]4[._]5.*thinking",),
        architectures=("Ernie4_5_MoeForCausalLM",),
        model_type="ernie4_5_moe",
        format="ernie45",
        thinking="open",
        builtin=names(vllm="ernie45/ernie45"),
        evidence="vllm: tests/tool_parsers/test_ernie45_moe_tool_parser.py",
    ),
    ModelFamily(
        name="ERNIE 5.5",
        ids=(r"ernie[-_]5[._]5",),
        architectures=("Ernie5_5_MoeForCausalLM",),
        model_type="ernie5_5_moe",
        format="ernie55",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(sglang="ernie55/ernie55"),
        evidence="sglang: python/sglang/srt/function_call/ernie55_detector.py",
    ),
]
