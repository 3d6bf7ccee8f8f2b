"""OpenAI's Harmony, and Beam's variant of it. The prompt has the first `<|start|>assistant`, and
the last closer is the stop token.

`gpt_oss`, with no line breaks. The recipient may also come before the channel:

    <|channel|>analysis<|message|>REASONING<|end|>
    <|start|>assistant<|channel|>final<|message|>CONTENT<|end|>
    <|start|>assistant<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>{...}

`beam`:

    <|channel|>analysis<|message|>REASONING<|end|><|start|>assistant to=NAME<|channel|>analysis
    <|constrain|>xml<|message|><rfl:parameter name="KEY">
    VALUE
    </rfl:parameter>
"""

from dataclasses import replace

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import (
    Channels,
    NameThenObject,
    ReasoningDetector,
    TaggedParameters,
    Tags,
    ToolCallDetector,
)
from toolgraft_formats._shared import names

_CLOSE = ("<|end|>", "<|call|>", "<|return|>")
_ANALYSIS = Tags("<|channel|>analysis<|message|>", "<|end|>")

_HARMONY = Channels(
    start="<|start|>assistant",
    header_parts=("<|start|>{word}", "to={name}", "<|channel|>{word}", "<|constrain|> {word}"),
    header_end=("<|message|>", "json<|message|>", "code<|message|>"),
    close=_CLOSE,
    is_reasoning=r"<\|channel\|>analysis",
    is_call=r"to=\s*(?!assistant(?![^\s<]))(?:functions\.)?(?P<name>[^\s<]+)",
    is_internal=r"to=\s*(?:python|browser|container)\b",
    content_header="<|channel|>final<|message|>",
    call_header="<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>",
)
_BEAM = replace(
    _HARMONY,
    is_call=r"to=\s*(?P<name>[^\s<]+)",
    is_internal=None,
    call_header=" to={name}<|channel|>analysis <|constrain|>xml<|message|>",
)

DETECTORS = [
    ReasoningDetector(format="gpt_oss", tags=_ANALYSIS, channels=_HARMONY),
    ToolCallDetector(
        format="gpt_oss", call=Tags(close=_CLOSE), body=NameThenObject(), channels=_HARMONY
    ),
    ReasoningDetector(format="beam", tags=_ANALYSIS, channels=_BEAM),
    ToolCallDetector(
        format="beam",
        call=Tags(close=_CLOSE),
        body=TaggedParameters(
            parameter=Tags('<rfl:parameter name="{key}">', "</rfl:parameter>"),
            framing="\n",
            gap="\n",
        ),
        channels=_BEAM,
    ),
]

MODELS = [
    ModelFamily(
        name="gpt-oss",
        ids=(r"gpt[-_]oss",),
        architectures=("GptOssForCausalLM",),
        model_type="gpt_oss",
        format="gpt_oss",
        thinking="auto",
        builtin=names(vllm="openai/openai_gptoss", sglang="gpt-oss/gpt-oss"),
        evidence="vllm: tests/parser/test_harmony.py",
        scenarios=Scenarios(skip=("parallel-calls", "text-then-call")),
    ),
    ModelFamily(
        name="Beam",
        ids=(r"(?<![a-z])beam[-_]1",),
        architectures=("BeamForCausalLM",),
        model_type="beam",
        format="beam",
        thinking="auto",
        builtin=names("beam/beam"),
        evidence="vllm: tests/parser/test_beam_parser.py",
        scenarios=Scenarios(skip=("text-then-call",)),
    ),
]
