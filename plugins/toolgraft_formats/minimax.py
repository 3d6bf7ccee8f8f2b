"""MiniMax's models.

`minimax_m1`:

    <think>
    REASONING
    </think>
    CONTENT
    <tool_calls>
    {"name": "NAME", "arguments": {...}}
    {"name": ...}
    </tool_calls>

`minimax_m2`:

    <think>
    REASONING
    </think>

    CONTENT
    <minimax:tool_call>
    <invoke name="NAME">
    <parameter name="KEY">VALUE</parameter>
    </invoke>
    </minimax:tool_call>

`minimax_m3`, where § stands for `]<]minimax[>[`:

    <mm:think>REASONING</mm:think>CONTENT§<tool_call>
    §<invoke name="NAME">§<KEY>VALUE§</KEY>§<LIST>§<item>VALUE§</item>§</LIST>§</invoke>
    §</tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import (
    JsonList,
    NestedXml,
    ReasoningDetector,
    TaggedParameters,
    Tags,
    ToolCallDetector,
)
from toolgraft_formats._shared import INVOKE, NAME_ATTRIBUTE, PARAMETER, names, think

_PREFIX = "]<]minimax[>["

DETECTORS = [
    think("minimax_m1", "\n"),
    ToolCallDetector(
        format="minimax_m1",
        call=Tags("<tool_calls>", "</tool_calls>"),
        body=JsonList(array=False, separator="\n", gap="\n"),
        framing="\n",
    ),
    think("minimax_m2", "\n"),
    ToolCallDetector(
        format="minimax_m2",
        section=Tags("<minimax:tool_call>", "</minimax:tool_call>"),
        call=INVOKE,
        body=TaggedParameters(head=NAME_ATTRIBUTE, parameter=PARAMETER, gap="\n"),
        framing="\n",
        gap="\n",
        drafts=True,
    ),
    ReasoningDetector(format="minimax_m3", tags=Tags("<mm:think>", "</mm:think>")),
    ToolCallDetector(
        format="minimax_m3",
        section=Tags(f"{_PREFIX}<tool_call>", f"{_PREFIX}</tool_call>"),
        call=Tags(f"{_PREFIX}<invoke", f"{_PREFIX}</invoke>"),
        body=NestedXml(head=NAME_ATTRIBUTE, prefix=_PREFIX),
        gap="\n",
    ),
]

MODELS = [
    ModelFamily(
        name="MiniMax-M1",
        ids=(r"minimax[-_]m1(?![0-9])",),
        architectures=("MiniMaxM1ForCausalLM",),
        model_type="minimax_m1",
        format="minimax_m1",
        thinking="auto",
        builtin=names(vllm="minimax"),
        evidence="llama.cpp: models/templates/MiniMax-M1.jinja",
    ),
    ModelFamily(
        name="MiniMax-M2",
        ids=(r"minimax[-_]m2",),
        architectures=("MiniMaxM2ForCausalLM",),
        model_type="minimax_m2",
        format="minimax_m2",
        thinking="open",
        builtin=names(vllm="minimax_m2/minimax_m2", sglang="minimax-m2/minimax"),
        evidence="vllm: tests/tool_parsers/test_minimax_m2_tool_parser.py",
    ),
    ModelFamily(
        name="MiniMax-M3",
        ids=(r"minimax[-_]m3",),
        architectures=("MiniMaxM3SparseForCausalLM", "MiniMaxM3SparseForConditionalGeneration"),
        format="minimax_m3",
        thinking="auto",
        builtin=names(vllm="minimax_m3/minimax_m3", sglang="minimax-m3/minimax-m3"),
        evidence="vllm: tests/tool_parsers/test_minimax_m3_tool_parser.py",
    ),
]
