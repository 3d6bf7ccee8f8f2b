"""Where vLLM's grammar masks fall. The scripted worker logs each one."""

from dataclasses import replace

import pytest

from engine_support import VOCABULARY, case_named, masks, switch
from toolgraft_tools.compat.replay import stock_names
from toolgraft_tools.compat.standin import stand_in

pytestmark = pytest.mark.engine(only="vllm")
PLAIN = replace(case_named("kimi_k2", "no-opening-think"), tools=[])
JSON = {"response_format": {"type": "json_object"}}


def length(text):
    return len(VOCABULARY.encode(text))


@pytest.mark.parametrize(
    ("thinking", "before", "expected"),
    [
        ("open", "No JSON.</think>", "." * length("No JSON.</think>")),
        ("off", "", ""),
        ("auto", "<think>No JSON.</think>", "m" + "." * length("No JSON.</think>")),
        ("auto", "", ""),
    ],
    ids=["prompt-opens", "switched-off", "model-opens", "never-opens"],
)
def test_response_format_holds_from_the_answer_s_first_token(kimi, thinking, before, expected):
    case = replace(PLAIN, text=before + '{"a": 1}', thinking=thinking)
    reply, seen = masks(kimi, case, **JSON)
    assert (reply.reasoning, reply.content) == ("No JSON." if before else None, '{"a": 1}')
    assert seen == expected + "m" * (length('{"a": 1}') + 1)

    _, seen = masks(kimi, replace(case, text=before + "Prose."), **JSON)
    assert seen.startswith(expected + "X")


def test_response_format_holds_in_a_continued_answer(kimi):
    case = replace(PLAIN, text="Prose.", thinking="auto")
    body = kimi.client.request(case, "step-1")["extra_body"]
    _, seen = masks(
        kimi,
        case,
        messages=[
            {"role": "user", "content": "Go."},
            {"role": "assistant", "content": "<think>Done.</think>Here: "},
        ],
        extra_body=body | {"continue_final_message": True, "add_generation_prompt": False},
        **JSON,
    )
    assert seen.startswith("X")


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "glob"}}])
@pytest.mark.parametrize("format", ["kimi_k2", "gemma4", "llama3_json"])
def test_a_forced_call_is_forced_as_under_the_stock_parser(servers, release, format, choice):
    """vLLM's newer gemma4 parser drops the constraint, which crashes under speculative decoding."""
    case = replace(case_named("kimi_k2", "two-calls"), text="Prose.", thinking="off")

    def is_forced(server):
        body = server.client.request(case, "step-1")["extra_body"]
        # The engine core still has Kimi's reasoning parser, so the prompt ends in Kimi's way.
        body |= {"include_reasoning": False}
        return masks(server, case, tool_choice=choice, extra_body=body)[1].startswith("X")

    model = stand_in(format, "vllm")
    has_no_parser = servers.stock.serve(model, next(stock_names(model, "vllm"))) is not None
    expected = has_no_parser or is_forced(servers.stock)
    assert is_forced(switch(servers.grafted, release, format)) == expected
