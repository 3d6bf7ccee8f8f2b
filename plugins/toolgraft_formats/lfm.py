"""Liquid's LFM2. On request, it writes a JSON array of calls instead.

`lfm2`:

    <think>REASONING</think>CONTENT<|tool_call_start|>[NAME(KEY='TEXT', KEY=1)]<|tool_call_end|>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import JsonList, OneOf, PythonCalls, Tags, ToolCallDetector
from toolgraft_formats._shared import names, think

DETECTORS = [
    think("lfm2", "\n"),
    ToolCallDetector(
        format="lfm2",
        call=Tags("<|tool_call_start|>", "<|tool_call_end|>"),
        body=OneOf(PythonCalls(), JsonList()),
    ),
]

MODELS = [
    ModelFamily(
        name="LFM2 Thinking",
        ids=(r"lfm2\.5[-_](?:.*thinking|8b[-_]a1b)",),
        architectures=("Lfm2ForCausalLM", "Lfm2MoeForCausalLM"),
        model_type="lfm2",
        format="lfm2",
        thinking="auto",
        builtin=names("lfm2/qwen3"),
        evidence="vllm: recipes/models/LiquidAI/LFM2.5-1.2B-Thinking.yaml",
    ),
    ModelFamily(
        name="LFM2",
        ids=(r"lfm2",),
        architectures=("Lfm2ForCausalLM", "Lfm2MoeForCausalLM", "Lfm2VlForConditionalGeneration"),
        model_type="lfm2",
        format="lfm2",
        builtin=names("lfm2"),
        evidence="vllm: tests/tool_parsers/test_lfm2_tool_parser.py",
    ),
]
