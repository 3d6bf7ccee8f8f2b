"""Meituan's LongCat.

`longcat`:

    <longcat_think>
    REASONING
    </longcat_think>
    CONTENT
    <longcat_tool_call>
    {"name": "NAME", "arguments": {...}}
    </longcat_tool_call>

or, from LongCat-Flash-Lite and LongCat-2.0:

    <longcat_tool_call>NAME
    <longcat_arg_key>KEY</longcat_arg_key>
    <longcat_arg_value>VALUE</longcat_arg_value>
    </longcat_tool_call>
"""

from toolgraft.catalog import ModelFamily, ParserNames, Scenarios
from toolgraft.grammar import JsonObject, OneOf, ReasoningDetector, Tags, ToolCallDetector
from toolgraft_formats._shared import keys_and_values, names

_KEYS = keys_and_values("longcat_arg_key", "longcat_arg_value", "\n")

DETECTORS = [
    ReasoningDetector(
        format="longcat", tags=Tags("<longcat_think>", "</longcat_think>"), framing="\n"
    ),
    ToolCallDetector(
        format="longcat",
        call=Tags("<longcat_tool_call>", "</longcat_tool_call>"),
        body=OneOf(JsonObject(gap="\n"), _KEYS),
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
    ModelFamily(
        name="LongCat-Flash Thinking",
        ids=(r"longcat[-_]flash[-_]thinking",),
        architectures=("LongcatFlashForCausalLM",),
        model_type="longcat_flash",
        format="longcat",
        thinking="auto",
        thinking_switch="enable_thinking",
        builtin=names(vllm="longcat"),
        evidence="mlx-lm: mlx_lm/tokenizer_utils.py",
    ),
    # vLLM's parser reads only JSON, so it is not that of these two.
    ModelFamily(
        name="LongCat-Flash-Lite",
        ids=(r"longcat[-_]flash[-_]lite",),
        architectures=("LongcatFlashNgramForCausalLM",),
        format="longcat",
        thinking_switch="enable_thinking",
        builtin={"vllm": ParserNames()},
        evidence="mlx-lm: mlx_lm/tool_parsers/longcat.py",
        scenarios=Scenarios(body=_KEYS),
    ),
    ModelFamily(
        name="LongCat 2",
        ids=(r"longcat[-_]2[._][05]",),
        format="longcat",
        thinking_switch="enable_thinking",
        builtin={"vllm": ParserNames()},
        evidence="mlx-lm: mlx_lm/tool_parsers/longcat.py",
        scenarios=Scenarios(body=_KEYS),
    ),
]
