"""Whole agent loops with the real clients, when the model's first call is malformed or truncated.

`docs/agents_table.py` runs these tests, and makes its tables from the outcomes that they record.
"""

import json
import socket
from functools import partial
from typing import NamedTuple

import pytest

import agent_clients as clients
from agent_task import (
    ANSWER,
    FAULTS,
    FINISHES,
    JSON,
    PATH,
    RAISES,
    REFUSED,
    RETRIES,
    SHORT,
    STOPS,
    XML,
    Fault,
    Task,
)
from engine_support import WITH_MESSAGES, WITH_RESPONSES
from loop_support import serve, trl_template
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.client import MODEL_NAME

pytestmark = pytest.mark.engine

FAST = 16
"""Tokens per step. The slow tests stream one at a time, as a model does."""


class Loop(NamedTuple):
    title: str
    client: object
    only: tuple[str, ...] | str = ""
    has_required: bool = True
    modes: tuple[bool, ...] = (False, True)


LOOPS = {
    "openai": Loop("openai, plain loop", clients.openai_loop),
    "openai-helper": Loop("openai, `stream()` helper", clients.openai_helper, modes=(True,)),
    "pydantic-ai": Loop("pydantic-ai", clients.pydantic_ai),
    "langchain": Loop("LangChain", clients.langchain),
    "agents": Loop("Agents SDK", clients.agents_chat),
    "agents-responses": Loop("Agents SDK, Responses", clients.agents_responses, WITH_RESPONSES),
    "anthropic": Loop("anthropic, tool runner", clients.anthropic_runner, WITH_MESSAGES),
    "anthropic-optional": Loop(
        "anthropic, plain loop, no required parameter", clients.anthropic_loop, WITH_MESSAGES, False
    ),
}


def each_loop(*names):
    return pytest.mark.parametrize(
        ("loop", "streams"),
        [
            pytest.param(
                loop,
                streams,
                id=f"{name}-{'streamed' if streams else 'unstreamed'}",
                marks=pytest.mark.engine(only=loop.only),
            )
            for name, loop in LOOPS.items()
            for streams in loop.modes
            if name in (names or LOOPS)
        ],
    )


@pytest.fixture(autouse=True)
def _only_the_test_servers(servers, behind_proxy, monkeypatch):
    """A client that tries to reach anything else is stopped, and fails the test."""
    for name, value in clients.NO_TELEMETRY.items():
        monkeypatch.setenv(name, value)
    allowed, others = {("127.0.0.1", server.port) for server in servers}, []
    allowed.add(("127.0.0.1", behind_proxy.proxy_port))

    def guarded(call, address_of):
        def guard(*args, **kwargs):
            if (address := address_of(args)) not in allowed:
                others.append(address)
                raise ConnectionRefusedError(f"{address} is not a test server")
            return call(*args, **kwargs)

        return guard

    monkeypatch.setattr(socket, "getaddrinfo", guarded(socket.getaddrinfo, lambda args: args[:2]))
    monkeypatch.setattr(socket.socket, "connect", guarded(socket.socket.connect, lambda a: a[1]))
    yield
    assert others == []


def grafted(servers, model=JSON, **settings):
    return serve(servers.grafted, model.format, trl_template(model.template), **settings)


def run(port, model, loop, streams, step, faults=FAULTS):
    """The outcome and the task for each fault."""
    tasks = {
        name: Task(port, model, FAULTS[name], streams, loop.has_required, step) for name in faults
    }
    return {name: task.outcome_with(loop.client) for name, task in tasks.items()}, tasks


def after_malformed(loop, has_streamed):
    if loop.client is clients.langchain:
        return STOPS  # it sets `invalid_tool_calls` aside, and ends the run
    if has_streamed and loop.client in (clients.anthropic_runner, clients.anthropic_loop):
        return RAISES  # the SDK parses the arguments while they stream
    return RETRIES


def assert_safe(loop, streams, outcomes, tasks):
    allowed = {
        "well-formed": {FINISHES},
        "malformed-short": {after_malformed(loop, False)},
        "malformed-long": {after_malformed(loop, streams)},
        "truncated-short": {STOPS, RAISES},
        "truncated-long": {STOPS, RAISES, RETRIES},
    }
    for name, outcome in outcomes.items():
        assert outcome in allowed[name], (name, tasks[name].runs, tasks[name].error)
        if outcome in (FINISHES, RETRIES):
            assert tasks[name].answer.strip() == ANSWER
        if outcome == RETRIES:  # the server accepted the bad turn, with the client's complaint
            assert "First line." in json.dumps(tasks[name].requests[1])


@each_loop()
def test_no_client_runs_a_bad_call(servers, loop, streams):
    faults = ["malformed-short", *(["malformed-long"] if streams else []), "truncated-long"]
    assert_safe(loop, streams, *run(grafted(servers).port, JSON, loop, streams, FAST, faults))


@pytest.mark.slow
@each_loop()
@pytest.mark.parametrize("model", [JSON, XML], ids=lambda model: model.format)
def test_every_fault_beside_stock(servers, release, record_property, model, loop, streams):
    parsers = ParserNames(tool=model.stock_parsers[release.engine.name], reasoning="qwen3")
    stock = serve(servers.stock, model.format, trl_template(model.template), parsers)
    outcomes, tasks = run(grafted(servers, model).port, model, loop, streams, 1)
    row = {"release": str(release), "format": model.format, "client": loop.title}
    sides = {"stock": run(stock.port, model, loop, streams, 1)[0], "toolgraft": outcomes}
    record_property("outcomes", row | sides | {"streams": streams})
    assert_safe(loop, streams, outcomes, tasks)


@pytest.mark.slow
@each_loop("openai", "openai-helper", "pydantic-ai", "langchain", "agents")
@pytest.mark.parametrize("model", [JSON, XML], ids=lambda model: model.format)
def test_every_fault_through_the_proxy(behind_proxy, model, loop, streams):
    port = serve(behind_proxy, model.format, trl_template(model.template)).proxy_port
    assert_safe(loop, streams, *run(port, model, loop, streams, 4))


@pytest.mark.slow
@each_loop("langchain", "anthropic-optional")
@pytest.mark.parametrize("model", [JSON, XML], ids=lambda model: model.format)
def test_a_call_that_is_cut_anywhere(servers, model, loop, streams):
    """These two clients complete partial JSON, and this tool would accept any part of the call."""
    server, call = grafted(servers, model, HOLD=0), model.call.replace("TEXT", SHORT)
    for end in range(call.index("write_file"), len(call)):
        task = Task(server.port, model, Fault("truncated", SHORT, end), streams, False, FAST)
        assert task.outcome_with(loop.client) != REFUSED, (call[:end], task.error)
        assert {run[1:] for run in task.runs} <= {(PATH, SHORT)}, call[:end]


@each_loop("langchain")
def test_langchain_retries_when_it_is_invoked_again(servers, loop, streams):
    task = Task(grafted(servers).port, JSON, FAULTS["malformed-long"], streams, True, FAST)
    assert task.outcome_with(partial(loop.client, invokes_again=True)) == RETRIES, task.error


@each_loop("openai", "anthropic-optional")
def test_invalid_calls_as_text(servers, loop, streams):
    server = grafted(servers, INVALID_CALLS="text")
    short = Task(server.port, JSON, FAULTS["malformed-short"], streams, loop.has_required, FAST)
    assert '"Stop" Then' in loop.client(short)
    assert (len(short.requests), short.runs) == (1, [])
    # A call that has started to stream stays unfinished, and the Anthropic SDK would complete it.
    server = grafted(servers, INVALID_CALLS="text", HOLD="whole")
    outcomes, _ = run(server.port, JSON, loop, streams, FAST, ["malformed-long", "truncated-long"])
    assert set(outcomes.values()) == {STOPS}


@pytest.mark.parametrize(
    "name",
    ["openai", pytest.param("anthropic-optional", marks=pytest.mark.engine(only=WITH_MESSAGES))],
)
@pytest.mark.parametrize("hold", ["0", "whole"])
def test_the_hold_decides_which_calls_stream(servers, name, hold):
    loop, has_streamed = LOOPS[name], hold == "0"
    faults = [
        f"{kind}-{'short' if has_streamed else 'long'}" for kind in ("malformed", "truncated")
    ]
    outcomes, _ = run(grafted(servers, HOLD=hold).port, JSON, loop, True, 4, faults)
    expected = after_malformed(loop, has_streamed)
    assert list(outcomes.values()) == [expected, expected if has_streamed else STOPS]


@pytest.mark.engine(only=WITH_RESPONSES)
@pytest.mark.parametrize("fault", ["truncated-short", "truncated-long"])
def test_a_truncated_responses_stream_is_incomplete(servers, fault):
    task = Task(grafted(servers).port, JSON, FAULTS[fault], True, tokens_per_step=FAST)
    tools = [{"type": "function", **task.declaration}]
    with clients.openai_client(task) as client:
        *events, last = client.responses.create(
            model=MODEL_NAME, input=task.prompt, tools=tools, stream=True
        )
    assert (last.type, last.response.status) == ("response.incomplete", "incomplete")
    assert last.response.incomplete_details.reason == "max_output_tokens"
    done = [event.item for event in events if event.type == "response.output_item.done"]
    calls = [item for item in (*done, *last.response.output) if item.type == "function_call"]
    assert bool(calls) == (fault == "truncated-long")
    for call in calls:
        assert call.arguments.endswith('Then"]')
