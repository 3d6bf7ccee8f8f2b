"""The Xing models. A call may also be a JSON object, or a name and then JSON arguments.

`xing4_0`:

    <think>
    REASONING
    </think>CONTENT<tool_call>NAME<param_key>KEY</param_key><param_value>VALUE</param_value>
    </tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import JsonObject, NameThenObject, OneOf, ToolCallDetector
from toolgraft_formats._shared import TOOL_CALL, keys_and_values, names, think

DETECTORS = [
    think("xing4_0", "\n"),
    ToolCallDetector(
        format="xing4_0",
        call=TOOL_CALL,
        body=OneOf(
            keys_and_values("param_key", "param_value"), JsonObject(), NameThenObject(head="{name}")
        ),
        drafts=True,
    ),
]

MODELS = [
    ModelFamily(
        name="Xing4.0",
        ids=(r"xing4[._]0",),
        architectures=("Xing4_0ForCausalLM",),
        format="xing4_0",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(sglang="xing4_0/xing4_0"),
        evidence="sglang: python/sglang/srt/function_call/xing4_0_detector.py",
    ),
]
