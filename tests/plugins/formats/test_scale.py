import pytest

import toolgraft
from wire import tools_for, write


@pytest.mark.parametrize("format", ["qwen3_xml", "llama3_json", "pythonic"])
def test_ten_thousand_calls(format):
    call = "f", {}
    text = write(format, *[call] * 10_000)
    assert len(toolgraft.parse(text, format, tools=tools_for(call)).tool_calls) == 10_000
