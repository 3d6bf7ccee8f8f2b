"""Which requests get our structural tag on a real server, and what the client then sees."""

import json
from dataclasses import replace

import openai
import pytest

from engine_support import WITH_RESPONSES, ask, case_named, each_mode, masks, scheduled
from loop_support import with_grammars
from strict_support import STRING, WEATHER, named, tool, written
from toolgraft import structural_tag
from toolgraft_tools.compat.client import MODEL_NAME

pytestmark = pytest.mark.engine
# No release has a grammar of its own for it. Its calls have tagged parameters.
FORMAT = "seed_oss"
RIGHT, WRONG = ({"city": "Rome", "days": days} for days in (3, "three"))


def strict(tool):
    return tool | {"function": tool["function"] | {"strict": True}}


STRICT = strict(WEATHER)
LOOSE = tool("note", {"text": STRING}, ["text"])


def case_of(text, *tools):
    case = case_named("kimi_k2", "two-calls")
    return replace(case, text=text, tools=list(tools), thinking="off")


def call(arguments, format=FORMAT):
    return written(format, ("get_weather", arguments))


def is_checked(server, *tools, format=FORMAT, **changes):
    """Whether the scheduler's grammar knows the type of `days`."""
    if server.environment.release.engine.name == "sglang":
        given = scheduled(server, case_of(call(RIGHT, format), *tools), **changes)
        return '"integer"' in (given["structural_tag"] or "")
    seen = []
    for arguments in (RIGHT, WRONG):
        case = case_of(call(arguments, format), *tools)
        body = server.client.request(case, "step-1")["extra_body"]
        # The engine core still has Kimi's reasoning parser, and must not wait for it.
        seen.append(masks(server, case, extra_body=body | {"include_reasoning": False}, **changes))
    return ["X" in letters for _, letters in seen] == [False, True]


@pytest.fixture
def server(servers):
    with with_grammars(servers.grafted, FORMAT) as server:
        yield server


@pytest.mark.parametrize("choice", ["required", named("get_weather")])
def test_a_forced_call_is_checked_in_the_model_s_own_syntax(server, choice):
    assert is_checked(server, WEATHER, LOOSE, tool_choice=choice)


def test_a_call_that_is_not_forced_is_checked_only_for_a_strict_tool(server):
    assert is_checked(server, STRICT, LOOSE)
    assert not is_checked(server, WEATHER, LOOSE)
    assert not is_checked(server, WEATHER, strict(LOOSE))


@pytest.mark.parametrize("format", [FORMAT, "hermes", "qwen3_xml"])
def test_the_setting_makes_every_tool_strict(servers, format):
    """The newest releases have their own grammars for the last two."""
    with with_grammars(servers.grafted, format, STRICT=1) as server:
        for choice in ("auto", "required"):
            assert is_checked(server, WEATHER, format=format, tool_choice=choice)


@each_mode
@pytest.mark.parametrize("choice", ["auto", "required", named("get_weather")])
def test_the_client_gets_the_call(server, mode, choice):
    reply = ask(server, case_of(call(RIGHT), STRICT), mode, tool_choice=choice)
    assert (reply.error, reply.content or None) == (None, None)
    assert [(c.name, json.loads(c.arguments)) for c in reply.tool_calls] == [("get_weather", RIGHT)]


def test_prose_is_still_an_answer(server):
    reply = ask(server, case_of("It is sunny.", STRICT), "step-1")
    assert (reply.content, reply.finish_reason) == ("It is sunny.", "stop")


def test_a_response_format_is_kept_beside_a_strict_tool(server):
    json_only = {"response_format": {"type": "json_object"}}
    assert not is_checked(server, STRICT, **json_only)
    assert ask(server, case_of('{"a": 1}', STRICT), "step-1", **json_only).content == '{"a": 1}'


def nested(levels):
    return STRING if not levels else {"type": "array", "items": nested(levels - 1)}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "pattern": "(a"},
        {"$ref": "#/$defs/missing"},
        {"$ref": "#/properties/value"},
        {"type": "integer", "minimum": 5, "maximum": 1},
        {"type": "string", "description": "x" * 2**17},
        nested(70),
    ],
    ids=["pattern", "dangling", "circular", "bounds", "long", "deep"],
)
@pytest.mark.parametrize("mode", ["unstreamed", "step-1"])
def test_a_schema_that_cannot_be_compiled_is_refused_by_name(server, schema, mode):
    broken = tool("broken", {"value": schema})
    reply = ask(server, case_of("", WEATHER, broken), mode, tool_choice="required")
    assert "Error code: 400" in reply.error
    # SGLang checks schemas first, and names a tool by its place.
    assert "'broken'" in reply.error or "Tool 1 " in reply.error
    assert ask(server, case_of(call(RIGHT), STRICT), "unstreamed").tool_calls


def test_without_a_grammar_the_request_is_served_and_that_is_logged_once(server):
    unspellable = strict(tool("odd", {"a>b": STRING}))
    for _ in range(2):
        assert not is_checked(server, STRICT, unspellable)
    assert ask(server, case_of(call(RIGHT), STRICT, unspellable), "unstreamed").tool_calls
    assert server.log.read_text().count(f"{FORMAT} has no grammar here: it cannot spell") == 1


@pytest.mark.engine(only="sglang")
def test_one_call_only(server):
    case = case_of(call(RIGHT), WEATHER)
    given = scheduled(server, case, tool_choice="required", parallel_tool_calls=False)
    expected = structural_tag(FORMAT, [WEATHER], "required", "off", parallel=False)
    assert json.loads(given["structural_tag"]) == expected


@pytest.mark.engine(only=WITH_RESPONSES)
@pytest.mark.parametrize("streams", [False, True])
def test_responses(server, streams):
    def respond(*tools):
        prompt = server.client.prompt_with_script(case_of(call(RIGHT)), "step-1")
        flat = [{"type": "function", **each["function"]} for each in tools]
        options = {"model": MODEL_NAME, "input": prompt, "tools": flat, "tool_choice": "required"}
        answer = server.client.openai.responses.create(**options, stream=streams)
        return (list(answer)[-1].response if streams else answer).output

    calls = [item for item in respond(WEATHER) if item.type == "function_call"]
    assert [(each.name, json.loads(each.arguments)) for each in calls] == [("get_weather", RIGHT)]
    with pytest.raises(openai.BadRequestError, match="'broken'"):
        respond(WEATHER, tool("broken", {"value": {"$ref": "#/$defs/missing"}}))
