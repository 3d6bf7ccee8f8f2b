"""Sber's GigaChat.

`gigachat3`, whose first release opens a call with `<|message_sep|>`, `function call<|role_sep|>`:

    CONTENT<|function_call|>{"name": "NAME", "arguments": {...}}

`gigachat35`:

    <think>REASONING</think>

    CONTENT
    <｜GCML｜tool_calls>
    <｜GCML｜invoke name="NAME">
    <｜GCML｜parameter name="KEY" string="true">VALUE</｜GCML｜parameter>
    </｜GCML｜invoke>
    </｜GCML｜tool_calls>
"""

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import JsonObject, Tags, ToolCallDetector
from toolgraft_formats._shared import marked_invokes, names, think

_ROLE = "function call<|role_sep|>"
_FIRST_OPENER = f"<|message_sep|>\n\n{_ROLE}"

DETECTORS = [
    ToolCallDetector(
        format="gigachat3",
        call=Tags(("<|function_call|>", _FIRST_OPENER, _ROLE)),
        body=JsonObject(),
    ),
    think("gigachat35", "\n"),
    marked_invokes("gigachat35", "｜GCML｜", "tool_calls"),
]

MODELS = [
    ModelFamily(
        name="GigaChat 3",
        ids=(r"gigachat[-_]?3",),
        format="gigachat3",
        builtin=names("gigachat3"),
        evidence="vllm: tests/tool_parsers/test_gigachat3_tool_parser.py",
        scenarios=Scenarios(
            skip=("parallel-calls",), respell={r"<\|function_call\|>": _FIRST_OPENER + "\n"}
        ),
    ),
    ModelFamily(
        name="GigaChat 3.5",
        ids=(r"gigachat[-_]?3[._]5",),
        architectures=("GigaChat35ForCausalLM",),
        format="gigachat35",
        thinking="auto",
        builtin=names(sglang="gigachat35/gigachat35"),
        evidence="sglang: python/sglang/srt/function_call/gigachat35_detector.py",
    ),
    ModelFamily(
        name="GigaChat 4",
        ids=(r"gigachat[-_]?4",),
        architectures=("GigaChat4ForCausalLM",),
        format="gigachat35",
        thinking="open",
        thinking_switch="reasoning",
        builtin=names(sglang="gigachat4/gigachat4"),
        evidence="sglang: python/sglang/srt/function_call/gigachat4_detector.py",
    ),
]
