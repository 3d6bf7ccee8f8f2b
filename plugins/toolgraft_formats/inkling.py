"""Thinking Machines' Inkling. Some prompts have the first `<|message_model|>`.

`inkling`, with no line breaks:

    <|message_model|><|content_thinking|>REASONING<|end_message|>
    <|message_model|><|content_text|>CONTENT<|end_message|>
    <|message_model|>NAME<|content_invoke_tool_json|>{"name": "NAME", "args": {...}}<|end_message|>
"""

import re

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import Channels, JsonObject, ReasoningDetector, Tags, ToolCallDetector
from toolgraft_formats._shared import names

_THINKING, _TEXT, _INVOKE = (
    "<|content_thinking|>",
    "<|content_text|>",
    "<|content_invoke_tool_json|>",
)
_CLOSE = ("<|end_message|>", "<|content_model_end_sampling|>")

_CHANNELS = Channels(
    start="<|message_model|>",
    header_parts=("<|message_model|>{word}",),
    header_end=(_THINKING, _TEXT, _INVOKE, "{name}" + _INVOKE),
    close=_CLOSE,
    is_reasoning=re.escape(_THINKING),
    is_call=re.escape(_INVOKE),
    content_header=_TEXT,
    call_header="{name}" + _INVOKE,
)

DETECTORS = [
    ReasoningDetector(format="inkling", tags=Tags(_THINKING, _CLOSE[0]), channels=_CHANNELS),
    ToolCallDetector(
        format="inkling",
        call=Tags(close=_CLOSE),
        body=JsonObject(argument_keys=("args",)),
        channels=_CHANNELS,
    ),
]

_CLOSED = Scenarios(respell={r"\Z": _CLOSE[0]})  # only the other closer is a stop token

MODELS = [
    ModelFamily(
        name="Inkling",
        ids=(r"(?<![a-z])inkling",),
        architectures=("InklingForConditionalGeneration",),
        model_type="inkling_mm_model",
        format="inkling",
        thinking="auto",
        builtin=names("inkling/inkling"),
        evidence="vllm: tests/parser/engine/test_inkling.py",
        scenarios=_CLOSED,
    ),
    ModelFamily(
        name="Inkling 2",
        ids=(r"(?<![a-z])inkling[-_]2",),
        architectures=("Inkling2ForConditionalGeneration", "Inkling2LoopForConditionalGeneration"),
        model_type="inkling2",
        format="inkling",
        thinking="auto",
        builtin=names(vllm="inkling/inkling", sglang="inkling2/inkling"),
        evidence="sglang: python/sglang/srt/function_call/inkling_detector.py",
        scenarios=_CLOSED,
    ),
]
