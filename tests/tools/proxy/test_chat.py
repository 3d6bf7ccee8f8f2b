"""What a chat request becomes, and what comes back. The real engines are in `engines/`."""

import json

import pytest

from fake_upstream import CONTEXT
from proxy_support import CHAT, chat, count, events_of, eventually, reply_of
from support import hermes_call, hermes_calls, tool

both_ways = pytest.mark.parametrize("stream", [False, True])
CALL = hermes_call("f", '{"a": "é\\n🌧️"}')
OPENS = {"chat_template_kwargs": {"opens": True}}


def raw_request(upstream):
    return json.loads(upstream.last("/v1/completions")[3])


def test_the_format_is_found_from_the_model(proxy, upstream):
    (line,) = (line for line in proxy.log.read_text().splitlines() if " found " in line)
    assert f"vLLM 0.35.0 at http://127.0.0.1:{upstream.port}" in line
    assert "parsing as hermes" in line


@both_ways
def test_reasoning_content_and_a_call(http, stream):
    text = f"Hm.</think>One moment.{CALL}"
    reply = reply_of(http.post(CHAT, json=chat(*text, stream=stream, **OPENS)))
    (call,) = reply.tool_calls
    assert (reply.reasoning, reply.content) == ("Hm.", "One moment.")
    assert (call.name, json.loads(call.arguments)) == ("f", {"a": "é\n🌧️"})
    assert reply.finish_reason == "tool_calls"


def test_the_chunks_are_those_of_a_chat_completion(http):
    *chunks, _ = events_of(http.post(CHAT, json=chat("One", " two", " three", stream=True)))
    heads = {(each["id"], each["object"], each["model"], each["created"]) for each in chunks}
    assert heads == {("chatcmpl-1", "chat.completion.chunk", "served", 1)}
    assert chunks[0]["choices"][0]["delta"]["role"] == "assistant"
    assert [each["choices"][0]["finish_reason"] for each in chunks] == [None] * 4 + ["stop"]


def test_the_raw_request_keeps_what_the_client_set(http, upstream):
    kept = {"model": "an-adapter", "seed": 2**63 - 1, "stop": ["x"], "top_k": 3, "unknown": [1]}
    http.post(CHAT, json=chat("Hi", **kept, prompt="Mine.", suffix="Mine.", prompt_embeds="AA=="))
    raw = raw_request(upstream)
    assert raw.items() >= kept.items()
    assert bytes(raw["prompt"]) == b"[user]Hi[assistant]"
    assert raw["max_tokens"] == CONTEXT - len(raw["prompt"])
    assert raw["skip_special_tokens"] is False
    assert raw.keys().isdisjoint({"messages", "tools", "suffix", "prompt_embeds", "temperature"})
    http.post(CHAT, json=chat("Hi", max_tokens=9, max_completion_tokens=5))
    assert raw_request(upstream)["max_tokens"] == 5


@both_ways
@pytest.mark.parametrize("fields", [{"tool_choice": "none"}, {"tools": []}])
def test_a_call_that_is_not_wanted_is_text(http, stream, fields):
    reply = reply_of(http.post(CHAT, json=chat(CALL, stream=stream, **fields)))
    assert (reply.content, reply.tool_calls, reply.finish_reason) == (CALL, [], "stop")


@both_ways
def test_one_call_and_no_reasoning_if_asked(http, stream):
    text = "<think>Hm.</think>" + hermes_calls(("f", "{}"), ("f", '{"a": 1}'))
    fields = {"parallel_tool_calls": False, "include_reasoning": False}
    reply = reply_of(http.post(CHAT, json=chat(*text, stream=stream, **fields)))
    assert (reply.reasoning, [call.arguments for call in reply.tool_calls]) == (None, ["{}"])


@both_ways
def test_a_cut_call_is_left_out(http, stream):
    reply = reply_of(http.post(CHAT, json=chat(CALL[:40], stream=stream, reason="length")))
    assert (reply.tool_calls, reply.finish_reason) == ([], "length")


@pytest.mark.parametrize(
    ("matched", "is_cut"),
    [(None, False), (7, False), ("<|im_end|>", False), ("<x>", True), (9, True)],
)
def test_which_stops_cut_an_output(http, matched, is_cut):
    """A call in an open fence is real, unless the fence might yet have closed."""
    request = chat(f"See:\n```\n{CALL}", matched=matched, stop_token_ids=[9])
    assert len(reply_of(http.post(CHAT, json=request)).tool_calls) == (not is_cut)


@pytest.mark.parametrize(
    ("begun", "reasoning"), [("<think>" + "So " * 30, "on."), ("<think>a</think>b", None)]
)
def test_a_continued_message(http, begun, reasoning):
    messages = [{"role": "user", "content": "<think>"}, {"role": "assistant", "content": begun}]
    request = chat("on.", messages=messages, continue_final_message=True)
    assert reply_of(http.post(CHAT, json=request)).reasoning == reasoning


@both_ways
@pytest.mark.parametrize("text", [' {"a": 1}', 'Hm.</think>{"a": 1}'])
def test_json_is_content_whether_or_not_its_grammar_waited(http, stream, text):
    request = chat(*text, stream=stream, response_format={"type": "json_object"}, **OPENS)
    assert json.loads(reply_of(http.post(CHAT, json=request)).content) == {"a": 1}


def test_an_invalid_call_is_counted_captured_and_accepted_as_history(http, proxy, upstream):
    invalid = {"name": "toolgraft_tool_calls_total", "format": "hermes", "outcome": "invalid"}
    before = count(http, **invalid)
    answer = http.post(CHAT, json=chat(hermes_call("f", '{"a": "say "no" to it" 1}'))).json()
    message = answer["choices"][0]["message"]
    with pytest.raises(json.JSONDecodeError):
        json.loads(message["tool_calls"][0]["function"]["arguments"])
    assert count(http, **invalid) == before + 1
    saved = proxy.log.with_name("hermes.jsonl")
    eventually(lambda: saved.exists() and "to it" in saved.read_text())

    assert http.post(CHAT, json=chat("Sorry.", messages=[message])).status_code == 200
    assert b"INVALID_JSON" in bytes(raw_request(upstream)["prompt"])


STRICT = {"type": "function", "function": tool("f", "a")["function"] | {"strict": True}}


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({}, None),
        ({"tools": [STRICT]}, "structural_tag"),
        ({"tools": [STRICT], "tool_choice": "none"}, None),
        ({"tools": [STRICT], "response_format": {"type": "json_object"}}, "json_object"),
        ({"tool_choice": "required", "response_format": {"type": "json_object"}}, "structural_tag"),
        ({"tool_choice": tool("f")}, "structural_tag"),
    ],
)
def test_which_requests_get_a_grammar(http, upstream, fields, kind):
    assert http.post(CHAT, json=chat(CALL, **fields)).status_code == 200
    assert raw_request(upstream).get("response_format", {}).get("type") == kind


def test_only_a_forced_call_fails_with_its_grammar(http):
    request = chat(CALL, tools=[STRICT], has_no_grammars=True)
    assert len(reply_of(http.post(CHAT, json=request)).tool_calls) == 1
    assert count(http, "toolgraft_proxy_refused_grammars_total") == 1
    assert http.post(CHAT, json=request | {"tool_choice": "required"}).status_code == 400


IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"messages": [{"role": "user", "content": [IMAGE]}]}, "media"),
        ({"echo": True}, "option"),
        ({"truncate_prompt_tokens": 5}, "option"),
        ({"tools": None, "response_format": {"type": "json_object"}}, "constraint"),
        ({"structured_outputs": {"regex": "a"}}, "constraint"),
        ({"tool_choice": "required", "structured_outputs": {"regex": "a"}}, "forced"),
        ({"messages": []}, "malformed"),
        ({"messages": [{"role": "user", "content": 5}]}, "malformed"),
        ({"messages": [{"role": "assistant", "tool_calls": [None]}]}, "malformed"),
        ({"tools": [{"type": "web_search"}]}, "malformed"),
        ({"tool_choice": tool("another")}, "malformed"),
        ({"tools": None, "tool_choice": "required"}, "malformed"),
        ({"max_tokens": "many"}, "malformed"),
        ({"stream": "false"}, "malformed"),
        ({"logprobs": "false"}, "malformed"),
        ({"parallel_tool_calls": "false"}, "malformed"),
        ({"include_reasoning": "no"}, "malformed"),
    ],
)
def test_what_goes_to_the_chat_route(http, fields, reason):
    before = count(http, "toolgraft_proxy_unparsed_total", reason=reason)
    body = json.dumps(chat(**fields), indent=1).encode()
    response = http.post(CHAT, content=body)
    assert (response.headers["x-path"], response.content) == (CHAT, body)
    assert count(http, "toolgraft_proxy_unparsed_total", reason=reason) == before + 1


@pytest.mark.parametrize("body", [b"", b"[1]", b"\xff\x00", b"[" * 100_000], ids=len)
def test_a_body_that_is_no_request_gets_the_upstream_s_answer(http, body):
    assert http.post(CHAT, content=body).status_code == 418
