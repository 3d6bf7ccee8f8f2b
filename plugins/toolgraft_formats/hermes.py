"""The Hermes format, which Qwen2.5, Qwen3 and many others also write.

`hermes`:

    <think>
    REASONING
    </think>

    CONTENT
    <tool_call>
    {"name": "NAME", "arguments": {...}}
    </tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import JsonObject, ToolCallDetector
from toolgraft_formats._shared import TOOL_CALL, before, names, think

DETECTORS = [
    think("hermes", "\n"),
    ToolCallDetector(
        format="hermes",
        call=TOOL_CALL,
        body=JsonObject(gap="\n"),
        framing="\n",
        gap="\n",
        drafts=True,
    ),
]

MODELS = [
    ModelFamily(
        name="Qwen3",
        ids=(r"qwen3[-_]",),
        architectures=("Qwen3ForCausalLM", "Qwen3MoeForCausalLM"),
        model_type="qwen3",
        format="hermes",
        thinking="auto",
        thinking_switch="enable_thinking",
        builtin=names(vllm="hermes/qwen3", sglang="qwen/qwen3"),
        aliases=names(vllm="qwen3_json", sglang="qwen25"),
        evidence="vllm: tests/tool_parsers/test_hermes_tool_parser.py",
    ),
    ModelFamily(
        name="Qwen3 Thinking",
        ids=(r"qwen3[-_](?!coder|[5-9][-_]).*thinking",),
        architectures=("Qwen3ForCausalLM", "Qwen3MoeForCausalLM", "Qwen3NextForCausalLM"),
        model_type="qwen3",
        format="hermes",
        thinking="open",
        builtin=names(vllm="hermes/qwen3", sglang="qwen/qwen3-thinking"),
        # Until then, `qwen3` needs the opening tag in the output, and this prompt has it.
        earlier=before(vllm=("0.17", "/deepseek_r1")),
        evidence="vllm: tests/reasoning/test_qwen3_reasoning_parser.py",
    ),
    ModelFamily(
        name="Qwen Instruct",
        ids=(r"qwen2[._]5", r"qwen3[-_](?!coder|[5-9][-_]).*instruct"),
        architectures=(
            "Qwen2ForCausalLM",
            "Qwen3ForCausalLM",
            "Qwen3MoeForCausalLM",
            "Qwen3NextForCausalLM",
        ),
        model_type="qwen2",
        format="hermes",
        builtin=names(vllm="hermes", sglang="qwen"),
        evidence="vllm: recipes/models/Qwen/Qwen3-Next-80B-A3B-Instruct.yaml",
    ),
    ModelFamily(
        name="QwQ",
        ids=(r"qwq[-_]",),
        architectures=("Qwen2ForCausalLM",),
        model_type="qwen2",
        format="hermes",
        thinking="open",
        builtin=names(vllm="hermes/deepseek_r1", sglang="qwen/deepseek-r1"),
        evidence="vllm: recipes/models/Qwen/QwQ-32B.yaml",
    ),
    ModelFamily(
        name="Hermes",
        ids=(r"hermes[-_](?:2[-_](?:pro|theta)|3|4)",),
        architectures=("LlamaForCausalLM", "MistralForCausalLM"),
        model_type="llama",
        format="hermes",
        thinking="auto",
        builtin=names("hermes"),
        earlier=before(sglang=("0.5.9", "qwen")),
        evidence="vllm: examples/tool_chat_template_hermes.jinja",
    ),
    ModelFamily(
        name="Mellum2",
        ids=(r"mellum2",),
        format="hermes",
        thinking="auto",
        builtin=names(vllm="hermes/qwen3", sglang="qwen/qwen3"),
        evidence="vllm: recipes/models/JetBrains/Mellum2-12B-A2.5B-Thinking.yaml",
    ),
    ModelFamily(
        name="Mellum2 Instruct",
        ids=(r"mellum2.*instruct",),
        format="hermes",
        builtin=names(vllm="hermes", sglang="qwen"),
        evidence="vllm: recipes/models/JetBrains/Mellum2-12B-A2.5B-Instruct.yaml",
    ),
    ModelFamily(
        name="Ripple",
        ids=(r"ripple[-_][0-9]",),
        architectures=("RicursiveForCausalLM",),
        format="hermes",
        thinking="auto",
        builtin=names(vllm="ripple/ripple"),
        evidence="vllm: tests/parser/engine/test_ripple.py",
    ),
    ModelFamily(
        name="Trinity",
        ids=(r"trinity[-_](?:mini|nano|large)",),
        architectures=("AfmoeForCausalLM",),
        model_type="afmoe",
        format="hermes",
        thinking="auto",
        builtin=names(sglang="trinity"),
        evidence="sglang: python/sglang/srt/function_call/trinity_detector.py",
    ),
    ModelFamily(
        name="Holo2",
        ids=(r"holo2",),
        architectures=("Qwen3VLForConditionalGeneration",),
        model_type="qwen3_vl",
        format="hermes",
        thinking="open",
        thinking_switch="thinking",
        builtin=names(vllm="/holo2"),
        evidence="vllm: tests/reasoning/test_holo2_reasoning_parser.py",
    ),
    ModelFamily(
        name="Kolibri",
        ids=(r"kolibri[-_]1",),
        architectures=("Kolibri1ForCausalLM",),
        format="hermes",
        thinking="auto",
        builtin=names(vllm="hermes/qwen3"),
        evidence="vllm: docs/features/tool_calling.md",
    ),
    ModelFamily(
        name="Param2",
        ids=(r"param[-_]?2[-_].*thinking",),
        architectures=("Param2MoEForCausalLM",),
        format="hermes",
        thinking="open",
        builtin=names(vllm="hermes/qwen3"),
        evidence="vllm: recipes/models/bharatgenai/Param2-17B-A2.4B-Thinking.yaml",
    ),
]
