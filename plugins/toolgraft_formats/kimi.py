"""Moonshot's Kimi models.

`kimi_k2`:

    <think>REASONING</think>CONTENT<|tool_calls_section_begin|>
    <|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>{...}<|tool_call_end|>
    <|tool_calls_section_end|>

with no line breaks. The models sometimes leave out `</think>` or the section, or spell the section
in the singular.

`kimi`, which has no tool calls:

    ◁think▷REASONING◁/think▷CONTENT
"""

from pathlib import Path

from toolgraft.catalog import ModelFamily, ParserNames
from toolgraft.grammar import IdThenJson, ReasoningDetector, Tags, ToolCallDetector

REASONING = [
    ReasoningDetector(format="kimi_k2", tags=Tags("<think>", "</think>")),
    ReasoningDetector(format="kimi", tags=Tags("◁think▷", "◁/think▷")),
]

TOOL_CALLS = [
    ToolCallDetector(
        format="kimi_k2",
        sections=(
            Tags("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),
            Tags("<|tool_call_section_begin|>", "<|tool_call_section_end|>"),
        ),
        call=Tags("<|tool_call_begin|>", "<|tool_call_end|>"),
        body=IdThenJson(prefix="functions.", separator="<|tool_call_argument_begin|>"),
    ),
]

_CASES = Path(__file__).parent / "cases"
_ENGINES = ("vllm", "sglang")

MODELS = [
    ModelFamily(
        name="Kimi K2.5",
        ids=(r"kimi[-_]?k2[._p][56](?![0-9b])",),
        architectures=("KimiK25ForConditionalGeneration",),
        format="kimi_k2",
        thinking="open",
        thinking_switch="thinking",
        builtin=dict.fromkeys(_ENGINES, ParserNames(tool="kimi_k2", reasoning="kimi_k2")),
        cases=_CASES / "kimi_k2.jsonl",
    ),
    ModelFamily(
        name="Kimi K2 Thinking",
        ids=(r"kimi[-_]?k2[-_]thinking",),
        architectures=("DeepseekV3ForCausalLM",),
        format="kimi_k2",
        thinking="auto",
        builtin=dict.fromkeys(_ENGINES, ParserNames(tool="kimi_k2", reasoning="kimi_k2")),
    ),
    ModelFamily(
        name="Kimi K2 Instruct",
        ids=(r"kimi[-_]?k2(?![.0-9])",),
        architectures=("DeepseekV3ForCausalLM",),
        format="kimi_k2",
        builtin=dict.fromkeys(_ENGINES, ParserNames(tool="kimi_k2")),
    ),
    ModelFamily(
        name="Kimi VL Thinking",
        ids=(r"kimi[-_]vl.*thinking",),
        architectures=("KimiVLForConditionalGeneration",),
        format="kimi",
        thinking="auto",
        builtin={"sglang": ParserNames(reasoning="kimi")},
        cases=_CASES / "kimi.jsonl",
    ),
]
