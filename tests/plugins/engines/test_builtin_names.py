"""The map of built-in names, against the tables of the releases that it describes."""

import ast
import re

import pytest

from generate import LEFT_OUT
from toolgraft._registry import installed

pytestmark = pytest.mark.engine(only=("vllm==0.35", "sglang==1"))

TABLES = {
    ("vllm", "tool"): ("tool_parsers/__init__.py", "_TOOL_PARSERS_TO_REGISTER"),
    ("vllm", "reasoning"): ("reasoning/__init__.py", "_REASONING_PARSERS_TO_REGISTER"),
    ("sglang", "tool"): ("srt/function_call/function_call_parser.py", "ToolCallParserEnum"),
    ("sglang", "reasoning"): ("srt/parser/reasoning_parser.py", "DetectorMap"),
}
OLDER_NAMES = {("sglang", "tool"): {"qwen25", "glm45"}, ("vllm", "tool"): {"minimax"}}
NEWER_NAMES = {"vllm": {"qwen4"}}


@pytest.mark.parametrize("role", ["tool", "reasoning"])
def test_each_name_is_mapped_or_left_out_with_a_reason(environment, role):
    engine = environment.release.engine.name
    file, name = TABLES[engine, role]
    (table,) = (
        node.value
        for node in ast.walk(ast.parse((environment.site_packages / engine / file).read_text()))
        if isinstance(node, ast.Assign | ast.AnnAssign) and re.match(name, ast.unparse(node))
    )
    mapped = installed().builtin(engine, role).keys() - OLDER_NAMES.get((engine, role), set())
    mapped -= NEWER_NAMES.get(engine, set())
    assert sorted([*mapped, *LEFT_OUT[engine, role]]) == sorted(key.value for key in table.keys)
