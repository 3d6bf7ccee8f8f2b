"""The Swiss AI Initiative's Apertus.

`apertus`, with no line breaks:

    <|inner_prefix|>REASONING<|inner_suffix|>CONTENT
    <|tools_prefix|>[{"NAME": {...}}]<|tools_suffix|>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import JsonList, NameThenObject, ReasoningDetector, Tags, ToolCallDetector
from toolgraft_formats._shared import names

DETECTORS = [
    ReasoningDetector(
        format="apertus", tags=Tags("<|inner_prefix|>", "<|inner_suffix|>"), reserved=True
    ),
    ToolCallDetector(
        format="apertus",
        call=Tags("<|tools_prefix|>", "<|tools_suffix|>"),
        body=JsonList(item=NameThenObject(head='{{"{name}": ', tail="}}")),
    ),
]

MODELS = [
    ModelFamily(
        name="Apertus",
        ids=(r"apertus",),
        architectures=("ApertusForCausalLM",),
        model_type="apertus",
        format="apertus",
        thinking="auto",
        thinking_switch="enable_thinking",
        builtin=names(vllm="apertus", sglang="apertus2509/apertus2509"),
        evidence="vllm: examples/tool_chat_template_apertus.jinja",
    ),
]
