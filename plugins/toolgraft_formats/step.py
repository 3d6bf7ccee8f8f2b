"""StepFun's models. From 3.5 on they write `qwen3_xml`.

`step3`:

    <think>REASONING</think>CONTENT<｜tool_calls_begin｜>
    <｜tool_call_begin｜>
    function<｜tool_sep｜><steptml:invoke name="NAME">
    <steptml:parameter name="KEY">VALUE</steptml:parameter>
    </steptml:invoke><｜tool_call_end｜>
    <｜tool_calls_end｜>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import TaggedParameters, Tags, ToolCallDetector
from toolgraft_formats._shared import names, think

_INVOKE = '<steptml:invoke name="{name}">'

DETECTORS = [
    think("step3", "\n"),
    ToolCallDetector(
        format="step3",
        section=Tags("<｜tool_calls_begin｜>", "<｜tool_calls_end｜>"),
        call=Tags("<｜tool_call_begin｜>", "<｜tool_call_end｜>"),
        body=TaggedParameters(
            head=("\nfunction<｜tool_sep｜>" + _INVOKE, "\n" + _INVOKE),
            parameter=Tags('<steptml:parameter name="{key}">', "</steptml:parameter>"),
            tail="</steptml:invoke>",
        ),
        gap="\n",
    ),
]

MODELS = [
    ModelFamily(
        name="Step3",
        ids=(r"step[-_]?3(?![.p0-9])",),
        architectures=("Step3VLForConditionalGeneration",),
        format="step3",
        thinking="open",
        builtin=names("step3/step3"),
        evidence="vllm: tests/tool_parsers/test_step3_tool_parser.py",
    ),
    ModelFamily(
        name="Step-3.5",
        ids=(r"step[-_]?3[._p][57]",),
        architectures=("Step3p5ForCausalLM", "Step3p7ForConditionalGeneration"),
        format="qwen3_xml",
        thinking="open",
        builtin=names("step3p5/step3p5"),
        evidence="vllm: tests/parser/engine/test_step3p5.py",
    ),
    ModelFamily(
        name="Step-5",
        ids=(r"step[-_]?5(?![0-9])",),
        architectures=("Step5ForCausalLM", "Step5ForConditionalGeneration"),
        format="qwen3_xml",
        thinking="open",
        builtin=names("step5/step5"),
        evidence="vllm: vllm/tool_parsers/step5_tool_parser.py",
    ),
]
