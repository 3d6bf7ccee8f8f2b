"""Where vLLM's grammar masks fall. The scripted worker logs each one."""

from dataclasses import replace

import pytest

from engine_support import VOCABULARY, ask, case_named, masks
from loop_support import with_grammars
from strict_support import WEATHER, WEATHER_CALL, written
from toolgraft_tools.compat.compare import grafted_setup, patch_names
from toolgraft_tools.compat.server import serving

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
def test_a_forced_call_is_forced(servers, format, choice):
    """Even for gemma4, whose newer stock parser leaves a forced call unconstrained."""
    case = replace(case_named("kimi_k2", "two-calls"), text="Prose.", thinking="off")

    def is_forced(server):
        body = server.client.request(case, "step-1")["extra_body"]
        # The engine core still has Kimi's reasoning parser, so the prompt ends in Kimi's way.
        body |= {"include_reasoning": False}
        return masks(server, case, tool_choice=choice, extra_body=body)[1].startswith("X")

    with with_grammars(servers.grafted, format) as server:
        assert is_forced(server)


@pytest.mark.slow
def test_a_tag_works_after_a_request_that_needed_another_back_end(environment):
    """In most releases, the first grammar fixes the engine core's back end."""
    setup = grafted_setup(environment.release, "seed_oss", patch_names(environment.release))
    setup = replace(setup, variables={"VLLM_ENFORCE_STRICT_TOOL_CALLING": "1"})
    schema = {"type": "array", "items": {"type": "integer", "multipleOf": 5}}
    wanted = {"type": "json_schema", "json_schema": {"name": "fives", "schema": schema}}
    case = replace(PLAIN, text="[5]", thinking="off")
    with serving(environment, VOCABULARY, setup) as (server,):
        assert ask(server, case, "step-1", response_format=wanted).content == "[5]"
        case = replace(case, text=written("seed_oss", WEATHER_CALL), tools=[WEATHER])
        reply, seen = masks(server, case, tool_choice="required")
    assert [call.name for call in reply.tool_calls] == ["get_weather"]
    assert "m" in seen
    assert "X" not in seen


@pytest.mark.slow
def test_another_back_end_forces_json_as_before(environment):
    setup = grafted_setup(environment.release, "seed_oss", patch_names(environment.release))
    setup = replace(setup, arguments=["--structured-outputs-config.backend=guidance"])
    text = '[{"name": "get_weather", "parameters": {"city": "Rome", "days": 3}}]'
    case = replace(PLAIN, text=text, thinking="off", tools=[WEATHER])
    with serving(environment, VOCABULARY, setup) as (server,):
        for _ in range(2):
            reply = ask(server, case, "step-1", tool_choice="required")
            assert [call.name for call in reply.tool_calls] == ["get_weather"]
        assert server.log.read_text().count("the grammar back end is guidance") == 1
