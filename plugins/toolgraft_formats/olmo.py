"""Ai2's Olmo 3.

`olmo3`:

    <think>REASONING</think>CONTENT<function_calls>NAME(KEY="TEXT", KEY=1)
    NAME()</function_calls>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import PythonCalls, Tags, ToolCallDetector
from toolgraft_formats._shared import names, think

DETECTORS = [
    think("olmo3"),
    ToolCallDetector(
        format="olmo3",
        call=Tags("<function_calls>", "</function_calls>"),
        body=PythonCalls(as_list=False),
        drafts=True,
    ),
]

MODELS = [
    ModelFamily(
        name="Olmo 3 Think",
        ids=(r"olmo[-_]?3.*think",),
        architectures=("Olmo3ForCausalLM",),
        model_type="olmo3",
        format="olmo3",
        thinking="open",
        builtin=names(vllm="olmo3/olmo3"),
        evidence="vllm: tests/reasoning/test_olmo3_reasoning_parser.py",
    ),
    ModelFamily(
        name="Olmo 3",
        ids=(r"olmo[-_]?3",),
        architectures=("Olmo3ForCausalLM",),
        model_type="olmo3",
        format="olmo3",
        builtin=names(vllm="olmo3"),
        evidence="vllm: tests/tool_parsers/test_olmo3_tool_parser.py",
    ),
]
