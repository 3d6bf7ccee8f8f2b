"""Z.ai's GLM, and the families that write the same. Each format also reads the other's calls.

`glm45`:

    <think>REASONING</think>
    CONTENT
    <tool_call>NAME
    <arg_key>KEY</arg_key>
    <arg_value>VALUE</arg_value>
    </tool_call>

`glm47`, with no line breaks:

    <think>REASONING</think>CONTENT
    <tool_call>NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import ToolCallDetector
from toolgraft_formats._shared import TOOL_CALL, keys_and_values, names, think

DETECTORS = [
    think("glm45", "\n"),
    ToolCallDetector(
        format="glm45",
        call=TOOL_CALL,
        body=keys_and_values("arg_key", "arg_value", "\n"),
        framing="\n",
        gap="\n",
        drafts=True,
    ),
    think("glm47"),
    ToolCallDetector(
        format="glm47", call=TOOL_CALL, body=keys_and_values("arg_key", "arg_value"), drafts=True
    ),
]

MODELS = [
    ModelFamily(
        name="GLM-4.5",
        ids=(r"glm[-_]?4[._p][56]",),
        architectures=("Glm4MoeForCausalLM", "Glm4vMoeForConditionalGeneration"),
        model_type="glm4_moe",
        format="glm45",
        thinking="auto",
        thinking_switch="enable_thinking",
        builtin=names(vllm="glm45/glm45", sglang="glm/glm45"),
        aliases=names(sglang="glm45"),
        evidence="vllm: tests/tool_parsers/test_glm4_moe_tool_parser.py",
    ),
    ModelFamily(
        name="GLM-4.7",
        ids=(r"glm[-_]?4[._p]7", r"glm[-_]?5(?![0-9])", r"macaron[-_]v1[-_]coding[-_]venti"),
        architectures=("Glm4MoeForCausalLM", "Glm4MoeLiteForCausalLM", "GlmMoeDsaForCausalLM"),
        model_type="glm4_moe",
        format="glm47",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(vllm="glm47/glm47", sglang="glm47/glm45"),
        aliases=names(vllm="/glm45"),
        evidence="vllm: tests/tool_parsers/test_glm47_moe_tool_parser.py",
    ),
    ModelFamily(
        name="Ling 3",
        ids=(r"(?<![a-z])ling[-_]3",),
        architectures=("BailingMoeV3ForCausalLM", "BailingMoeV3VLForConditionalGeneration"),
        format="glm45",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names("ling3/ling3"),
        evidence="vllm: vllm/parser/ling3.py",
    ),
    ModelFamily(
        name="Laguna",
        ids=(r"laguna[-_](?:xs|s|m)[-_.]",),
        architectures=("LagunaForCausalLM",),
        model_type="laguna",
        format="glm45",
        thinking="auto",
        thinking_switch="enable_thinking",
        builtin=names("poolside_v1/poolside_v1"),
        evidence="vllm: tests/tool_parsers/test_poolside_v1_tool_parser.py",
    ),
    ModelFamily(
        name="Flint",
        ids=(r"(?<![a-z])flint(?![a-z])",),
        architectures=("FlintForCausalLM",),
        model_type="flint",
        format="glm47",
        thinking="auto",
        builtin=names(vllm="glm47/glm47", sglang="flint/flint"),
        evidence="vllm: recipes/models/RecursiveSI/flint.yaml",
    ),
    ModelFamily(
        name="Spark X2.5",
        ids=(r"spark[-_]x2[._]5",),
        architectures=("Spark2_5ForCausalLM",),
        format="glm47",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(sglang="spark25"),
        evidence="sglang: python/sglang/srt/function_call/spark25_detector.py",
    ),
]
