"""Shanghai AI Lab's InternLM and Intern-S1. Intern-S2 writes `qwen3_xml`.

`internlm`:

    <think>REASONING</think>CONTENT<|action_start|><|plugin|>
    {"name": "NAME", "parameters": {...}}<|action_end|>
"""

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import JsonObject, Tags, ToolCallDetector
from toolgraft_formats._shared import names, think

DETECTORS = [
    think("internlm", "\n"),
    ToolCallDetector(
        format="internlm",
        call=Tags(("<|action_start|><|plugin|>", "<|action_start|> <|plugin|>"), "<|action_end|>"),
        body=JsonObject(argument_keys=("parameters", "arguments")),
    ),
]

MODELS = [
    ModelFamily(
        name="Intern-S1",
        ids=(r"intern[-_]s1",),
        architectures=("InternS1ForConditionalGeneration",),
        format="internlm",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(vllm="internlm/deepseek_r1", sglang="interns1/interns1"),
        evidence="sglang: python/sglang/srt/function_call/internlm_detector.py",
        scenarios=Scenarios(skip=("parallel-calls",)),
    ),
    ModelFamily(
        name="InternLM",
        ids=(r"internlm[23]",),
        architectures=("InternLM2ForCausalLM", "InternLM3ForCausalLM"),
        format="internlm",
        builtin=names(vllm="internlm"),
        evidence="vllm: examples/tool_chat_template_internlm2_tool.jinja",
        scenarios=Scenarios(skip=("parallel-calls",)),
    ),
    ModelFamily(
        name="Intern-S2",
        ids=(r"intern[-_]s2",),
        architectures=("InternS2PreviewForConditionalGeneration",),
        format="qwen3_xml",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(vllm="qwen3_coder/qwen3"),
        evidence="vllm: recipes/models/internlm/Intern-S2-Preview.yaml",
    ),
]
