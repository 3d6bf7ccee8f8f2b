"""OpenBMB's MiniCPM5.

`minicpm5`:

    <think>
    REASONING
    </think>

    CONTENT
    <function name="NAME"><param name="KEY">VALUE</param>
    <param name="KEY"><![CDATA[VALUE]]></param></function>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import TaggedParameters, Tags, ToolCallDetector
from toolgraft_formats._shared import NAME_ATTRIBUTE, names, think

DETECTORS = [
    think("minicpm5", "\n"),
    ToolCallDetector(
        format="minicpm5",
        call=Tags("<function", "</function>"),
        body=TaggedParameters(
            head=NAME_ATTRIBUTE,
            parameter=Tags('<param name="{key}">', "</param>"),
            quoting=Tags("<![CDATA[", "]]>"),
        ),
        framing="\n",
        gap="\n",
        drafts=True,
    ),
]

MODELS = [
    ModelFamily(
        name="MiniCPM5",
        ids=(r"minicpm5",),
        architectures=("LlamaForCausalLM", "MiniCPM5MoEForCausalLM"),
        model_type="llama",
        format="minicpm5",
        thinking="auto",
        thinking_switch="enable_thinking",
        builtin=names("minicpm5"),
        evidence="vllm: tests/tool_parsers/test_minicpm5xml_tool_parser.py",
    ),
]
