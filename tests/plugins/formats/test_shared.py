"""The built-in formats get the shared tests as any plugin's do."""

from toolgraft.testing import format_tests
from wire import FORMATS, in_two_stages, tools_for

# The first format of each reader has its memory traced, and these use the most of theirs.
FIRST = "hermes", "kimi_k2", "qwen3_xml", "mistral", "gemma4", "pythonic", "gpt_oss", "minimax_m3"

TestBuiltIn = format_tests(*FIRST, *FORMATS)


def test_two_stages_find_a_call_whose_header_lacks_its_start():
    text = "So.<|end|> to=functions.f<|channel|>commentary json<|message|>{}"
    message = in_two_stages("gpt_oss", [text], "auto", tools_for(("f", {})))
    assert (message.content, [call.name for call in message.tool_calls]) == ("So.", ["f"])
