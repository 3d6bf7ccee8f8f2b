"""IQuest's models.

`iquest_q1`, with no line breaks:

    <think>REASONING</think>CONTENT<iquest_tool_call>NAME
    <arg_key>KEY</arg_key><arg_value>VALUE</arg_value></iquest_tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import Tags, ToolCallDetector
from toolgraft_formats._shared import keys_and_values, names, think

DETECTORS = [
    think("iquest_q1"),
    ToolCallDetector(
        format="iquest_q1",
        call=Tags("<iquest_tool_call>", "</iquest_tool_call>"),
        body=keys_and_values("arg_key", "arg_value"),
        drafts=True,
    ),
]

MODELS = [
    ModelFamily(
        name="IQuest-Q1",
        ids=(r"iquest[-_]q1",),
        architectures=("IQuestQ1ForCausalLM",),
        format="iquest_q1",
        thinking="open",
        thinking_switch="enable_thinking",
        builtin=names(sglang="iquest_q1/iquest_q1"),
        evidence="sglang: python/sglang/srt/function_call/iquest_q1_detector.py",
    ),
]
