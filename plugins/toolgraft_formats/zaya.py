"""Zyphra's ZAYA.

`zaya`:

    <think>REASONING</think>CONTENT<zyphra_tool_call>
    <function=NAME>
    <parameter=KEY>
    VALUE
    </parameter>
    </function>
    </zyphra_tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import Tags
from toolgraft_formats._shared import function_calls, names, think

DETECTORS = [
    think("zaya", "\n"),
    function_calls("zaya", Tags("<zyphra_tool_call>", "</zyphra_tool_call>"), "\n"),
]

MODELS = [
    ModelFamily(
        name="ZAYA1",
        ids=(r"zaya1",),
        architectures=("ZayaForCausalLM",),
        model_type="zaya",
        format="zaya",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(vllm="zaya/zaya", sglang="zyphra_xml"),
        aliases=names(vllm="zaya_xml"),
        evidence="vllm: tests/tool_parsers/test_zaya_tool_parser.py",
    ),
]
