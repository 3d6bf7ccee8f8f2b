"""Upstage's Solar Open. The prompt has the first `<|begin|>assistant`, and the last closer is the
stop token.

`solar_open`, with no line breaks. One message holds all the calls:

    <|think|>REASONING<|end|>
    <|begin|>assistant<|content|>CONTENT<|end|>
    <|begin|>assistant<|tool_calls|>
    <|tool_call:begin|>ID<|tool_call:name|>NAME<|tool_call:args|>{...}<|tool_call:end|><|calls|>
"""

import re

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import (
    CallIds,
    Channels,
    NameThenObject,
    ReasoningDetector,
    Tags,
    ToolCallDetector,
)

_THINK, _CONTENT, _CALLS = "<|think|>", "<|content|>", "<|tool_calls|>"

_CHANNELS = Channels(
    start="<|begin|>assistant",
    header_parts=("<|begin|>{word}",),
    header_end=(_THINK, _CONTENT, _CALLS),
    close=("<|end|>", "<|calls|>", "<|flush|>"),
    is_reasoning=re.escape(_THINK),
    is_call=re.escape(_CALLS),
    content_header=_CONTENT,
    call_header=_CALLS,
)

DETECTORS = [
    ReasoningDetector(format="solar_open", tags=Tags(_THINK, "<|end|>"), channels=_CHANNELS),
    ToolCallDetector(
        format="solar_open",
        call=Tags("<|tool_call:begin|>", "<|tool_call:end|>"),
        # The model makes its ids up and may repeat one, while the template finds a result's tool
        # by its id. So any word is passed over here, and each call gets a new id of that form.
        body=NameThenObject(head="{number}<|tool_call:name|>{name}<|tool_call:args|>"),
        ids=CallIds(well_formed="[a-z0-9]{10}", others="{random:.10}"),
        channels=_CHANNELS,
    ),
]

MODELS = [
    ModelFamily(
        name="Solar Open",
        ids=(r"solar[-_]open[-_]100b",),
        model_type="solar_open",
        format="solar_open",
        thinking="auto",
        evidence="llama.cpp: models/templates/upstage-Solar-Open-100B.jinja",
    ),
]
