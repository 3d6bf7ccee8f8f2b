"""IBM's Granite. Version 4.0 writes `hermes`, and 4.2 writes `qwen3_xml`.

`granite`, for version 3, with no line breaks:

    Here is my thought process:REASONINGHere is my response:CONTENT
    <|tool_call|>[{"name": "NAME", "arguments": {...}}]

or, when version 3.3 thinks:

    <think>REASONING</think><response>CONTENT</response>

`granite_20b_fc`:

    CONTENT<function_call> {"name": "NAME", "arguments": {...}}
"""

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import JsonList, JsonObject, ReasoningDetector, Tags, ToolCallDetector
from toolgraft_formats._shared import THINK, before, names

DETECTORS = [
    ReasoningDetector(
        format="granite",
        tags=Tags(
            ("Here is my thought process:", "Here's my thought process:"),
            ("Here is my response:", "Here's my response:"),
        ),
        other_tags=(THINK,),
    ),
    ToolCallDetector(
        format="granite",
        call=Tags(("<|tool_call|>", "<tool_call>")),
        body=JsonList(),
        # Only here, so that they are removed but not rendered: most answers have none.
        answer=(Tags("<response>", "</response>"),),
        drafts=True,
    ),
    ToolCallDetector(format="granite_20b_fc", call=Tags("<function_call>"), body=JsonObject()),
]

MODELS = [
    ModelFamily(
        name="Granite 3",
        ids=(r"granite[-_]3\.[0-3]",),
        architectures=("GraniteForCausalLM", "GraniteMoeForCausalLM"),
        model_type="granite",
        format="granite",
        thinking="auto",
        thinking_switch="thinking",
        builtin=names(vllm="granite/granite"),
        tool_parser_only=("vllm",),
        evidence="vllm: examples/tool_chat_template_granite.jinja",
        scenarios=Scenarios(skip=("text-then-call",), thinks_with_tools=False),
    ),
    ModelFamily(
        name="Granite 20B FC",
        ids=(r"granite[-_]20b[-_]functioncalling",),
        architectures=("GPTBigCodeForCausalLM",),
        model_type="gpt_bigcode",
        format="granite_20b_fc",
        builtin=names(vllm="granite-20b-fc"),
        evidence="vllm: examples/tool_chat_template_granite_20b_fc.jinja",
        scenarios=Scenarios(skip=("text-then-call",)),
    ),
    ModelFamily(
        name="Granite 4.0",
        ids=(r"granite[-_]4\.[01]",),
        architectures=("GraniteMoeHybridForCausalLM",),
        model_type="granitemoehybrid",
        format="hermes",
        builtin=names(vllm="granite4"),
        aliases=names(vllm="hermes"),
        evidence="vllm: tests/tool_parsers/test_granite4_tool_parser.py",
    ),
    ModelFamily(
        name="Granite 4.2",
        ids=(r"granite[-_]4\.2",),
        format="qwen3_xml",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names("granite_toolcall_parser/granite_thinking_parser"),
        # In vLLM, its own parsers are subclasses of Nemotron 3's.
        earlier=before(
            vllm=("0.34", "qwen3_coder/nemotron_v3"), sglang=("1.0", "qwen3_coder/nemotron_3")
        ),
        evidence="vllm: tests/tool_parsers/test_granite_toolcall_parser.py",
    ),
]
