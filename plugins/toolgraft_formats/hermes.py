"""The Hermes format, which Qwen2.5 and Qwen3 also write.

<think>
REASONING
</think>

CONTENT
<tool_call>
{"name": "NAME", "arguments": {...}}
</tool_call>
"""

from pathlib import Path

from toolgraft.catalog import ModelFamily, ParserNames
from toolgraft.grammar import JsonObject, ReasoningDetector, Tags, ToolCallDetector

REASONING = [ReasoningDetector(format="hermes", tags=Tags("<think>", "</think>"), framing="\n")]

TOOL_CALLS = [
    ToolCallDetector(
        format="hermes",
        call=Tags("<tool_call>", "</tool_call>"),
        body=JsonObject(),
        framing="\n",
        drafts=True,
    ),
]

# Qwen3-Coder and Qwen3.5 write their calls in another format.
_QWEN3 = r"qwen3[-_](?!coder|5[-_])"
_QWEN3_ARCHITECTURES = ("Qwen3ForCausalLM", "Qwen3MoeForCausalLM")

MODELS = [
    ModelFamily(
        name="Qwen3",
        ids=(_QWEN3,),
        architectures=_QWEN3_ARCHITECTURES,
        format="hermes",
        thinking="auto",
        thinking_switch="enable_thinking",
        builtin={
            "vllm": ParserNames(tool="hermes", reasoning="qwen3"),
            "sglang": ParserNames(tool="qwen", reasoning="qwen3"),
        },
        cases=Path(__file__).parent / "cases" / "hermes.jsonl",
    ),
    ModelFamily(
        name="Qwen3 Thinking",
        ids=(_QWEN3 + r".*thinking",),
        architectures=_QWEN3_ARCHITECTURES,
        format="hermes",
        thinking="open",
        builtin={
            "vllm": ParserNames(tool="hermes", reasoning="qwen3"),
            "sglang": ParserNames(tool="qwen", reasoning="qwen3-thinking"),
        },
    ),
    ModelFamily(
        name="Qwen Instruct",
        ids=(r"qwen2[._]5", _QWEN3 + r".*instruct"),
        architectures=("Qwen2ForCausalLM", *_QWEN3_ARCHITECTURES),
        format="hermes",
        builtin={"vllm": ParserNames(tool="hermes"), "sglang": ParserNames(tool="qwen")},
    ),
    ModelFamily(
        name="Hermes",
        ids=(r"hermes[-_](?:2[-_](?:pro|theta)|3|4)",),
        architectures=("LlamaForCausalLM", "MistralForCausalLM"),
        format="hermes",
        thinking="auto",
        builtin=dict.fromkeys(("vllm", "sglang"), ParserNames(tool="hermes")),
    ),
]
