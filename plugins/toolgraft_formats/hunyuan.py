"""Tencent's Hunyuan.

`hunyuan_a13b`:

    <think>
    REASONING
    </think>
    <answer>
    CONTENT<tool_calls>[{"name": "NAME", "arguments": {...}}]</tool_calls>
    </answer>

`hunyuan`, for Hy3 and Hy4. Hy4 has no `<tool_sep>` and no line breaks. In some checkpoints every
tag has a suffix, as in `<tool_call:opensource>`:

    <think>REASONING</think>CONTENT<tool_calls>
    <tool_call>NAME<tool_sep>
    <arg_key>KEY</arg_key>
    <arg_value>VALUE</arg_value>
    </tool_call>
    </tool_calls>
"""

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import JsonList, ReasoningDetector, TaggedParameters, Tags, ToolCallDetector
from toolgraft_formats._shared import THINK, names

_ANSWER = (Tags("<answer>", "</answer>"),)
_EFFORT = {"reasoning_effort": "high"}
_SUFFIXES = ("", ":opensource", ":6124c78e")


def _each(template: str) -> tuple[str, ...]:
    return tuple(template.replace(">", f"{suffix}>") for suffix in _SUFFIXES)


def _tags(name: str) -> Tags:
    return Tags(_each(f"<{name}>"), _each(f"</{name}>"))


DETECTORS = [
    ReasoningDetector(format="hunyuan_a13b", tags=THINK, answer=_ANSWER, framing="\n"),
    ToolCallDetector(
        format="hunyuan_a13b",
        call=Tags("<tool_calls>", "</tool_calls>"),
        body=JsonList(),
        answer=_ANSWER,
        framing="\n",
        drafts=True,
    ),
    ReasoningDetector(format="hunyuan", tags=_tags("think")),
    ToolCallDetector(
        format="hunyuan",
        section=_tags("tool_calls"),
        call=_tags("tool_call"),
        body=TaggedParameters(
            head=(*_each("{name}<tool_sep>"), "{name}"),
            parameter=Tags(_each("<arg_key>{key}</arg_key>\n<arg_value>"), _each("</arg_value>")),
            gap="\n",
        ),
        gap="\n",
        drafts=True,
    ),
]

_CALLS_IN_ANSWER = {
    r"(\A|</think>\n)<tool_calls>": r"\1<answer>\n<tool_calls>",
    r"\n</answer>\s*<tool_calls>": "<tool_calls>",
    r"</tool_calls>\Z": "</tool_calls>\n</answer>",
}

MODELS = [
    ModelFamily(
        name="Hunyuan-A13B",
        ids=(r"hunyuan[-_]a13b",),
        architectures=("HunYuanMoEV1ForCausalLM",),
        model_type="hunyuan_v1_moe",
        format="hunyuan_a13b",
        thinking="auto",
        thinking_switch="enable_thinking",
        builtin=names(vllm="hunyuan_a13b/hunyuan_a13b"),
        evidence="vllm: tests/tool_parsers/test_hunyuan_a13b_tool_parser.py",
        scenarios=Scenarios(respell=_CALLS_IN_ANSWER),
    ),
    ModelFamily(
        name="Hy3",
        ids=(r"(?<![a-z])hy3(?![0-9])",),
        architectures=("HYV3ForCausalLM",),
        model_type="hy_v3",
        format="hunyuan",
        thinking="auto",
        builtin=names(vllm="hy_v3/hy_v3", sglang="hunyuan/hunyuan"),
        evidence="vllm: tests/tool_parsers/test_hy_v3_tool_parser.py",
        scenarios=Scenarios(thinking_arguments=_EFFORT),
    ),
    ModelFamily(
        name="Hy4",
        ids=(r"(?<![a-z])hy4(?![0-9])",),
        architectures=("HYV4ForCausalLM",),
        model_type="hy_v4",
        format="hunyuan",
        thinking="open",
        builtin=names(vllm="hy_v4/hy_v4", sglang="hunyuan/hunyuan"),
        evidence="vllm: tests/tool_parsers/test_hy_v4_tool_parser.py",
        scenarios=Scenarios(thinking_arguments=_EFFORT, respell={r"<tool_sep>|(?<=>)\n(?=<)": ""}),
    ),
]
