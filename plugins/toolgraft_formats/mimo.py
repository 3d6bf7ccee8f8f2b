"""Xiaomi's MiMo. Unlike Qwen's, a value has no line breaks around it, so any that it has are data.

`mimo`:

    <think>REASONING</think>CONTENT<tool_call>
    <function=NAME>
    <parameter=KEY>VALUE</parameter>
    </function>
    </tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft_formats._shared import TOOL_CALL, before, function_calls, names, think

DETECTORS = [think("mimo"), function_calls("mimo", TOOL_CALL, "")]

MODELS = [
    ModelFamily(
        name="MiMo-V2",
        ids=(r"mimo[-_]v2",),
        architectures=("MiMoV2FlashForCausalLM", "MiMoV2ForCausalLM"),
        model_type="mimo_v2_flash",
        format="mimo",
        thinking="auto",
        thinking_switch="enable_thinking",
        builtin=names("mimo/mimo"),
        earlier=before(vllm=("0.20", "qwen3_xml/qwen3")),
        evidence="vllm: vllm/parser/mimo.py",
    ),
]
