"""Google's Gemma.

`gemma4`:

    <|channel>thought
    REASONING
    <channel|>CONTENT<|tool_call>call:NAME{KEY:<|"|>TEXT<|"|>,KEY:[1,true]}<tool_call|>

`functiongemma`:

    CONTENT<start_function_call>call:NAME{KEY:<escape>TEXT<escape>,KEY:1}<end_function_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import (
    DelimitedStrings,
    NameThenObject,
    ReasoningDetector,
    Tags,
    ToolCallDetector,
)
from toolgraft_formats._shared import names

DETECTORS = [
    ReasoningDetector(
        format="gemma4",
        tags=Tags(("<|channel>thought", "<|channel>"), "<channel|>"),
        framing="\n",
        reserved=True,
    ),
    ToolCallDetector(
        format="gemma4",
        call=Tags("<|tool_call>", "<tool_call|>"),
        body=NameThenObject(head="call:{name}", notation=DelimitedStrings('<|"|>')),
    ),
    ToolCallDetector(
        format="functiongemma",
        call=Tags("<start_function_call>", "<end_function_call>"),
        body=NameThenObject(head="call:{name}", notation=DelimitedStrings("<escape>")),
    ),
]

MODELS = [
    ModelFamily(
        name="Gemma 4",
        ids=(r"gemma[-_]?4(?![0-9b])", r"diffusiongemma"),
        architectures=("Gemma4ForCausalLM", "Gemma4ForConditionalGeneration"),
        model_type="gemma4",
        format="gemma4",
        thinking="auto",
        thinking_switch="enable_thinking",
        builtin=names("gemma4/gemma4"),
        evidence="vllm: tests/tool_parsers/test_gemma4_tool_parser.py",
    ),
    ModelFamily(
        name="FunctionGemma",
        ids=(r"functiongemma",),
        architectures=("Gemma3ForCausalLM",),
        model_type="gemma3_text",
        format="functiongemma",
        builtin=names(vllm="functiongemma"),
        evidence="vllm: tests/tool_parsers/test_functiongemma_tool_parser.py",
    ),
]
