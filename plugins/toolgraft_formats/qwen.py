"""Qwen's XML calls, from Qwen3-Coder and Qwen3.5 on, and the families that write the same.

`qwen3_xml`:

    <think>
    REASONING
    </think>

    CONTENT
    <tool_call>
    <function=NAME>
    <parameter=KEY>
    VALUE
    </parameter>
    </function>
    </tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft_formats._shared import TOOL_CALL, function_calls, names, think

DETECTORS = [think("qwen3_xml", "\n"), function_calls("qwen3_xml", TOOL_CALL, "\n")]

MODELS = [
    ModelFamily(
        name="Qwen3.5",
        ids=(r"qwen3(?:[.p][5-9]|_[5-9](?![0-9b.]))",),
        architectures=("Qwen3_5ForConditionalGeneration", "Qwen3_5MoeForConditionalGeneration"),
        model_type="qwen3_5",
        format="qwen3_xml",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names("qwen3_coder/qwen3"),
        aliases=names(vllm="qwen3_xml"),
        evidence="vllm: tests/parser/engine/test_qwen3.py",
    ),
    ModelFamily(
        name="Qwen3-Coder",
        ids=(r"qwen3[-_]coder",),
        architectures=("Qwen3MoeForCausalLM", "Qwen3NextForCausalLM"),
        model_type="qwen3_moe",
        format="qwen3_xml",
        builtin=names("qwen3_coder"),
        evidence="vllm: examples/tool_chat_template_qwen3coder.jinja",
    ),
    ModelFamily(
        name="Qwen4",
        ids=(r"qwen4",),
        model_type="qwen4",
        format="qwen3_xml",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names("qwen4/qwen4"),
        evidence="sglang: python/sglang/srt/function_call/qwen4_detector.py",
    ),
    ModelFamily(
        name="Nemotron 3",
        ids=(r"nemotron[-_]3(?:\.5)?[-_](?:nano|super|ultra|lightning)",),
        architectures=("NemotronHForCausalLM",),
        model_type="nemotron_h",
        format="qwen3_xml",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(vllm="qwen3_coder/nemotron_v3", sglang="qwen3_coder/nemotron_3"),
        evidence="vllm: tests/parser/engine/test_nemotron_v3.py",
    ),
    ModelFamily(
        name="Nanbeige4.2",
        ids=(r"nanbeige4\.2",),
        architectures=("NanbeigeForCausalLM",),
        format="qwen3_xml",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(sglang="nanbeige/nanbeige"),
        evidence="sglang: python/sglang/srt/function_call/function_call_parser.py",
    ),
    ModelFamily(
        name="Trinity Thinking",
        ids=(r"trinity[-_]large[-_]thinking",),
        architectures=("AfmoeForCausalLM",),
        model_type="afmoe",
        format="qwen3_xml",
        thinking="open",
        builtin=names(vllm="qwen3_coder/deepseek_r1"),
        evidence="vllm: recipes/models/arcee-ai/Trinity-Large-Thinking.yaml",
    ),
    ModelFamily(
        name="Qwen3.5 Small",
        ids=(r"qwen3[._p]5[-_](?:0[._p]8|2)b",),
        architectures=("Qwen3_5ForConditionalGeneration",),
        model_type="qwen3_5",
        format="qwen3_xml",
        thinking_switch="enable_thinking",
        builtin=names("qwen3_coder/qwen3"),
        evidence="vllm: recipes/models/Qwen/Qwen3.5-0.8B.yaml",
    ),
    ModelFamily(
        name="MiniCPM-V 4.6",
        ids=(r"minicpm[-_]v[-_]4[._]6(?!.*thinking)",),
        architectures=("MiniCPMV4_6ForConditionalGeneration",),
        format="qwen3_xml",
        builtin=names(vllm="qwen3_coder"),
        evidence="vllm: recipes/models/openbmb/MiniCPM-V-4.6.yaml",
    ),
]
