"""DeepSeek's models.

`deepseek_v3`, also for R1:

    <think>
    REASONING
    </think>

    CONTENT<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME
    ```json
    {...}
    ```<｜tool▁call▁end｜><｜tool▁calls▁end｜>

`deepseek_v31`, with no line breaks:

    <think>REASONING</think>CONTENT<｜tool▁calls▁begin｜>
    <｜tool▁call▁begin｜>NAME<｜tool▁sep｜>{...}<｜tool▁call▁end｜><｜tool▁calls▁end｜>

`deepseek_v32`:

    <think>REASONING</think>CONTENT

    <｜DSML｜function_calls>
    <｜DSML｜invoke name="NAME">
    <｜DSML｜parameter name="KEY" string="true">TEXT</｜DSML｜parameter>
    <｜DSML｜parameter name="KEY" string="false">JSON</｜DSML｜parameter>
    </｜DSML｜invoke>
    </｜DSML｜function_calls>

`deepseek_v4` has another section:

    <｜DSML｜tool_calls>...</｜DSML｜tool_calls>

`deepseek_v41` has a space in each tag:

    <｜DSML｜ calls><｜DSML｜ invoke name="NAME">...</｜DSML｜ invoke></｜DSML｜ calls>
"""

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import NameThenObject, Tags, ToolCallDetector
from toolgraft_formats._shared import marked_invokes, names, think

_SECTION = Tags("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>")
_CALL = Tags("<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>")

DETECTORS = [
    think("deepseek_v3", "\n"),
    ToolCallDetector(
        format="deepseek_v3",
        section=_SECTION,
        call=_CALL,
        body=NameThenObject(head="function<｜tool▁sep｜>{name}\n```json\n", tail="\n```"),
    ),
    think("deepseek_v31"),
    ToolCallDetector(
        format="deepseek_v31",
        section=_SECTION,
        call=_CALL,
        body=NameThenObject(head="{name}<｜tool▁sep｜>"),
    ),
    think("deepseek_v32"),
    marked_invokes("deepseek_v32", "｜DSML｜", "function_calls"),
    think("deepseek_v4"),
    marked_invokes("deepseek_v4", "｜DSML｜", "tool_calls"),
    think("deepseek_v41"),
    marked_invokes("deepseek_v41", "｜DSML｜ ", "calls"),
]

_BLANK_LINE = Scenarios(respell={r"\n?(<｜DSML｜[\w ]*calls>)": r"\n\n\1"})

MODELS = [
    ModelFamily(
        name="DeepSeek-R1",
        ids=(r"deepseek[-_]r1",),
        architectures=("DeepseekV3ForCausalLM",),
        model_type="deepseek_v3",
        format="deepseek_v3",
        thinking="open",
        builtin=names(vllm="deepseek_v3/deepseek_r1", sglang="deepseekv3/deepseek-r1"),
        evidence="vllm: examples/tool_chat_template_deepseekr1.jinja",
    ),
    ModelFamily(
        name="DeepSeek-V3",
        ids=(r"deepseek[-_]v3(?![.p][0-9])",),
        architectures=("DeepseekV3ForCausalLM",),
        model_type="deepseek_v3",
        format="deepseek_v3",
        builtin=names(vllm="deepseek_v3", sglang="deepseekv3"),
        evidence="vllm: examples/tool_chat_template_deepseekv3.jinja",
    ),
    ModelFamily(
        name="DeepSeek-V3.1",
        ids=(r"deepseek[-_]v3[._p]1", r"deepseek[-_]v3[._p]2[-_]exp"),
        architectures=("DeepseekV3ForCausalLM", "DeepseekV32ForCausalLM"),
        model_type="deepseek_v3",
        format="deepseek_v31",
        thinking_switch="thinking",
        builtin=names(vllm="deepseek_v31/deepseek_v3", sglang="deepseekv31/deepseek-v3"),
        evidence="vllm: examples/tool_chat_template_deepseekv31.jinja",
    ),
    ModelFamily(
        name="DeepSeek-V3.2",
        ids=(r"deepseek[-_]v3[._p]2",),
        architectures=("DeepseekV32ForCausalLM",),
        model_type="deepseek_v32",
        format="deepseek_v32",
        thinking_switch="thinking",
        builtin=names(vllm="deepseek_v32/deepseek_v3", sglang="deepseekv32/deepseek-v3"),
        evidence="vllm: tests/parser/engine/test_deepseek_v32.py",
        scenarios=_BLANK_LINE,
    ),
    ModelFamily(
        name="DeepSeek-V4",
        ids=(r"deepseek[-_]v4(?![.p][0-9])",),
        architectures=("DeepseekV4ForCausalLM",),
        model_type="deepseek_v4",
        format="deepseek_v4",
        thinking_switch="thinking",
        builtin=names(vllm="deepseek_v4/deepseek_v4", sglang="deepseekv4/deepseek-v4"),
        evidence="vllm: tests/parser/engine/test_deepseek_v4.py",
        scenarios=_BLANK_LINE,
    ),
    ModelFamily(
        name="DeepSeek-V4.1",
        ids=(r"deepseek[-_]v4[._p]1",),
        architectures=("DeepseekV41ForCausalLM",),
        format="deepseek_v41",
        thinking_switch="thinking",
        builtin=names(vllm="deepseek_v41/deepseek_v41", sglang="deepseekv41/deepseek-v41"),
        evidence="vllm: tests/parser/engine/test_deepseek_v41.py",
        scenarios=_BLANK_LINE,
    ),
]
