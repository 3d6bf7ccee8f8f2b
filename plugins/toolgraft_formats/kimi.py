"""Moonshot's Kimi models.

`kimi_k2`, with no line breaks. The models sometimes leave out `</think>` or the section, or spell
the section in the singular:

    <think>REASONING</think>CONTENT<|tool_calls_section_begin|>
    <|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>{...}<|tool_call_end|>
    <|tool_calls_section_end|>

`kimi_k3`, with no line breaks. The models sometimes leave out a `<|sep|>`:

    <|open|>think<|sep|>REASONING<|close|>think<|sep|>
    <|open|>response<|sep|>CONTENT<|close|>response<|sep|>
    <|open|>tools<|sep|><|open|>call tool="NAME" index="1"<|sep|>
    <|open|>argument key="KEY" type="string"<|sep|>VALUE<|close|>argument<|sep|>
    <|close|>call<|sep|><|close|>tools<|sep|><|close|>message<|sep|>

`kimi`, which has no tool calls:

    ◁think▷REASONING◁/think▷CONTENT
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import (
    CallIds,
    IdThenJson,
    NameThenObject,
    OneOf,
    ReasoningDetector,
    TaggedParameters,
    Tags,
    ToolCallDetector,
)
from toolgraft_formats._shared import names, think


def _tag(kind: str, name: str) -> tuple[str, ...]:
    return f"<|{kind}|>{name}<|sep|>", f"<|{kind}|>{name}"


def _element(name: str) -> Tags:
    return Tags(_tag("open", name), _tag("close", name))


_ANSWER = (
    _element("response"),
    # A tag is three tokens, so an output that is cut may end with only the first.
    Tags(
        '<|open|>message role="assistant"<|sep|>',
        (*_tag("close", "message"), "<|close|>", "<|open|>"),
    ),
)
_HEADS = (' tool="{name}" index="{number}"<|sep|>', ' tool="{name}"<|sep|>')
_KEY = '<|open|>argument key="{key}"'

DETECTORS = [
    think("kimi_k2"),
    ToolCallDetector(
        format="kimi_k2",
        section=Tags(
            ("<|tool_calls_section_begin|>", "<|tool_call_section_begin|>"),
            ("<|tool_calls_section_end|>", "<|tool_call_section_end|>"),
        ),
        call=Tags("<|tool_call_begin|>", "<|tool_call_end|>"),
        body=IdThenJson(prefix="functions.", separator="<|tool_call_argument_begin|>"),
        ids=CallIds(others="functions.{name}:{number}"),
    ),
    ReasoningDetector(format="kimi_k3", tags=_element("think"), answer=_ANSWER, reserved=True),
    ToolCallDetector(
        format="kimi_k3",
        section=_element("tools"),
        call=Tags("<|open|>call", _tag("close", "call")),
        body=OneOf(
            TaggedParameters(
                head=_HEADS,
                parameter=Tags(
                    (_KEY + ' type="{type}"<|sep|>', _KEY + "<|sep|>"), _tag("close", "argument")
                ),
            ),
            NameThenObject(
                head=tuple(head + '<|open|>json type="object"<|sep|>' for head in _HEADS),
                tail=_tag("close", "json"),
            ),
        ),
        answer=_ANSWER,
    ),
    ReasoningDetector(format="kimi", tags=Tags("◁think▷", "◁/think▷")),
]

MODELS = [
    ModelFamily(
        name="Kimi K2.5",
        ids=(r"kimi[-_]?k2[._p][5-7](?![0-9b])",),
        architectures=("KimiK25ForConditionalGeneration",),
        model_type="kimi_k25",
        format="kimi_k2",
        thinking="open",
        thinking_switch="thinking",
        builtin=names("kimi_k2/kimi_k2"),
        evidence="vllm: tests/tool_parsers/test_kimi_k2_tool_parser.py",
    ),
    ModelFamily(
        name="Kimi K2 Thinking",
        ids=(r"kimi[-_]?k2[-_]thinking",),
        architectures=("DeepseekV3ForCausalLM",),
        model_type="kimi_k2",
        format="kimi_k2",
        thinking="auto",
        builtin=names("kimi_k2/kimi_k2"),
        evidence="vllm: recipes/models/moonshotai/Kimi-K2-Thinking.yaml",
    ),
    ModelFamily(
        name="Kimi K2 Instruct",
        ids=(r"kimi[-_]?k2(?![.0-9])",),
        architectures=("DeepseekV3ForCausalLM",),
        model_type="kimi_k2",
        format="kimi_k2",
        builtin=names("kimi_k2"),
        evidence="vllm: recipes/models/moonshotai/Kimi-K2-Instruct.yaml",
    ),
    ModelFamily(
        name="Kimi K3",
        ids=(r"kimi[-_]?k3",),
        architectures=("KimiK3ForConditionalGeneration", "KimiK31ForConditionalGeneration"),
        model_type="kimi_k3",
        format="kimi_k3",
        thinking="open",
        thinking_switch="thinking",
        builtin=names("kimi_k3/kimi_k3"),
        evidence="vllm: vllm/tool_parsers/kimi_k3_tool_parser.py",
    ),
    ModelFamily(
        name="Kimi VL Thinking",
        ids=(r"kimi[-_]vl.*thinking",),
        architectures=("KimiVLForConditionalGeneration",),
        model_type="kimi_vl",
        format="kimi",
        thinking="auto",
        builtin=names(sglang="/kimi"),
        evidence="sglang: python/sglang/srt/parser/reasoning_parser.py",
    ),
]
