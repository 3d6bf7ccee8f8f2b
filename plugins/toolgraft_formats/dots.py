"""The dots models. A call may also be a JSON object, as in `hermes`.

`dots`:

    <think>REASONING</think>CONTENT
    <dots_function_call>
    <invoke name="NAME">
    <parameter name="KEY">
    VALUE
    </parameter>
    </invoke>
    </dots_function_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import JsonObject, OneOf, TaggedParameters, Tags, ToolCallDetector
from toolgraft_formats._shared import PARAMETER, names, think

DETECTORS = [
    think("dots", "\n"),
    ToolCallDetector(
        format="dots",
        call=Tags("<dots_function_call>", "</dots_function_call>"),
        body=OneOf(
            TaggedParameters(
                head='\n<invoke name="{name}">',
                parameter=PARAMETER,
                tail="</invoke>",
                framing="\n",
                gap="\n",
            ),
            JsonObject(),
        ),
        framing="\n",
        gap="\n",
        drafts=True,
    ),
]

MODELS = [
    ModelFamily(
        name="dots3",
        ids=(r"dots3",),
        architectures=("Dots3NoteForCausalLM",),
        model_type="dots3_note",
        format="dots",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(vllm="dots/qwen3", sglang="dots/dots"),
        evidence="vllm: tests/tool_parsers/test_dots_tool_parser.py",
    ),
]
