"""Whether the parser learns that an output was truncated, on each endpoint.

A Beam call has no closer in the text. So only the finish reason tells a complete call from one that
was truncated between two arguments, and a streamed one gets its last brace only as the output ends.
"""

import json
from collections import defaultdict
from dataclasses import replace

import pytest

from engine_support import (
    VOCABULARY,
    WITH_MESSAGES,
    WITH_RESPONSES,
    ask,
    ask_messages,
    cases_of,
    each_mode,
    switch,
    variant,
)
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.client import MODEL_NAME, collect
from toolgraft_tools.compat.standin import stand_in
from toolgraft_tools.matrix.parser_names import grafted_names
from toolgraft_tools.matrix.score import MODES

pytestmark = pytest.mark.engine

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "only": {"type": "string"}}}
TOOL = {"name": "delete", "parameters": SCHEMA}
LONG = "src/" * 70
"""Longer than the hold, so that the call streams."""
SECOND = '<rfl:parameter name="only">'


def call_with(path):
    header = " to=delete<|channel|>analysis <|constrain|>xml<|message|>"
    return f'{header}<rfl:parameter name="path">\n{path}\n</rfl:parameter>\n'


def case_with(text):
    tools = [{"type": "function", "function": TOOL}]
    return variant(cases_of("beam")[0], text, tools=tools, thinking="auto", truncated=False)


COMPLETE = case_with(call_with(LONG))
# Endpoints differ by a token or two in where they truncate, so there is room on both sides.
GOES_ON = case_with(call_with("src") + "\n" * 8 + f"{SECOND}\n*.pyc\n</rfl:parameter>")
LIMIT = len(VOCABULARY.encode(call_with("src"))) + 4


def arguments_in(reply):
    assert reply.error is None
    return [json.loads(call.arguments) for call in reply.tool_calls]


@pytest.fixture
def beam(servers, release):
    if servers.grafted.serving != (stand_in("beam", release.engine.name), grafted_names("beam")):
        switch(servers.grafted, release, "beam")
    return servers.grafted


@each_mode
def test_a_natural_stop_ends_a_call_with_one_brace(beam, mode):
    reply = ask(beam, COMPLETE, mode)
    assert (arguments_in(reply), reply.finish_reason) == ([{"path": LONG}], "tool_calls")


@each_mode
def test_the_token_limit_is_a_truncation_in_each_choice(beam, mode):
    request = beam.client.request(GOES_ON, mode) | {"max_tokens": LIMIT}
    answer = beam.client.openai.chat.completions.create(**request, n=2)
    choices = defaultdict(list)
    for chunk in answer if request["stream"] else [answer]:
        for choice in chunk.choices:
            choices[choice.index].append({"choices": [choice.to_dict()]})
    replies = map(collect, choices.values())
    assert [(reply.tool_calls, reply.finish_reason) for reply in replies] == [([], "length")] * 2


@each_mode
def test_a_stop_string_between_two_arguments_is_a_truncation(beam, mode):
    assert arguments_in(ask(beam, GOES_ON, mode, stop=[SECOND])) == []


@each_mode
def test_a_closer_as_a_stop_string_is_no_truncation(beam, mode):
    reply = ask(beam, case_with(f"{call_with('src')}<|call|>more"), mode, stop=["<|call|>"])
    assert arguments_in(reply) == [{"path": "src"}]


@pytest.mark.engine(only="vllm")
@each_mode
def test_a_stop_token_is_a_truncation_unless_it_ends_the_turn(beam, mode):
    for stop, expected in ("<|call|>", [{"path": "src"}]), ("~", []):
        case = case_with(f"{call_with('src')}{stop}")
        assert (
            arguments_in(ask(beam, case, mode, stop_token_ids=VOCABULARY.encode(stop))) == expected
        )


@pytest.mark.engine(only=WITH_RESPONSES)
@each_mode
def test_a_truncation_on_responses(beam, mode):
    def arguments(case, **options):
        answer = beam.client.openai.responses.create(
            model=MODEL_NAME,
            input=beam.client.prompt_with_script(case, mode),
            tools=[{"type": "function", **TOOL}],
            stream=MODES[mode] is not None,
            **options,
        )
        events = list(answer) if MODES[mode] else []
        items = (events[-1].response if events else answer).output
        found = [item.arguments for item in items if item.type == "function_call"]
        deltas = (e.delta for e in events if e.type == "response.function_call_arguments.delta")
        assert not events or "".join(deltas) == "".join(found)
        return list(map(json.loads, found))

    assert arguments(COMPLETE) == [{"path": LONG}]
    assert arguments(GOES_ON, max_output_tokens=LIMIT) == []


@pytest.mark.engine(only=WITH_MESSAGES)
@each_mode
def test_a_truncation_on_messages(beam, mode):
    def arguments(case, **options):
        request = {
            "model": MODEL_NAME,
            "max_tokens": 1000,
            "messages": [{"role": "user", "content": beam.client.prompt_with_script(case, mode)}],
            "tools": [{"name": TOOL["name"], "input_schema": SCHEMA}],
        }
        blocks = ask_messages(beam, request | options, mode).content
        return [block.input for block in blocks if block.type == "tool_use"]

    assert arguments(COMPLETE) == [{"path": LONG}]
    assert arguments(GOES_ON, max_tokens=LIMIT) == []
    assert arguments(GOES_ON, stop_sequences=[SECOND]) == []


@pytest.mark.engine(only="sglang")
def test_a_call_that_the_stop_token_closes_is_kept_where_no_reason_is_known(beam):
    body = {"text": COMPLETE.text, "tools": COMPLETE.tools, "tool_call_parser": "graft_beam"}
    url = f"http://127.0.0.1:{beam.port}/parse_function_call"
    (call,) = beam.client.openai.post(url, body=body, cast_to=object)["calls"]
    assert json.loads(call["parameters"]) == {"path": LONG}


def test_a_truncation_after_a_stock_reasoning_parser(servers, release):
    names = ParserNames(tool="graft_beam", reasoning="kimi_k2")
    server = switch(servers.grafted, release, "kimi_k2", names)
    thought = "Hm.</think>"
    complete, goes_on = (
        replace(c, text=thought + c.text, thinking="open") for c in (COMPLETE, GOES_ON)
    )
    limit = LIMIT + len(VOCABULARY.encode(thought))
    for mode in ("unstreamed", "step-1"):
        assert arguments_in(ask(server, complete, mode)) == [{"path": LONG}]
        assert arguments_in(ask(server, goes_on, mode, max_tokens=limit)) == []
