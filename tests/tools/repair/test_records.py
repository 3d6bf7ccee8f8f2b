"""Where messages are found, and that all else in a record stays."""

import json
from pathlib import Path

import pytest

from support import kimi_call, tool

CASES = Path(__file__).parent / "cases"
SPOILED = {"role": "assistant", "content": "Hm.</think>Four."}
RIGHT = {"role": "assistant", "content": "Four.", "reasoning_content": "Hm."}
USER = {"role": "user", "content": "Hm.</think>Mine."}
XML_CALL = "<tool_call>\n<function=f>\n<parameter=n>\n3\n</parameter>\n</function>\n</tool_call>"


def completion(*messages):
    return {"choices": [{"message": message, "finish_reason": "stop"} for message in messages]}


def typed(kind):
    offered = tool("f", "n")
    offered["function"]["parameters"]["properties"]["n"] = {"type": kind}
    return [offered]


@pytest.mark.parametrize(
    ("shape", "field"),
    [
        (lambda m: m, None),
        (lambda m: completion(m, RIGHT, m), None),
        (lambda m: {"custom_id": "a", "response": {"body": completion(m)}, "error": None}, None),
        (lambda m: {"request": {"messages": [SPOILED]}, "response": completion(m)}, None),
        (lambda m: {"messages": [USER, m, None, USER, m]}, None),
        (lambda m: {"message": m}, None),
        (lambda m: [USER, m], None),
        (lambda m: {"chosen": m, "rejected": SPOILED}, "chosen"),
        (lambda m: {"a.b": [USER, m]}, "a.b"),
        (lambda m: {"a": [{"b": completion(m)}, {"b": m}]}, "a.b"),
        (lambda m: {"a": [SPOILED, m]}, "a.1"),
        (lambda m: {"a": [USER, m]}, "a.*.content"),
    ],
)
def test_shapes(repaired_record, shape, field):
    assert repaired_record(shape(SPOILED), field=field) == shape(RIGHT)


def test_correct_answers_come_out_byte_for_byte(repaired):
    data = b"\xef\xbb\xbf" + (CASES / "leave-unchanged.jsonl").read_bytes().replace(b"\n", b" \r\n")
    assert repaired(data, "hermes") == data


@pytest.mark.parametrize("field", [None, "conversations", "conversations.value"])
def test_only_the_gpt_turn_of_a_sharegpt_conversation_changes(repaired, field):
    data = (CASES / "sharegpt.jsonl").read_bytes()
    right = data.replace(b'"Think.</think>Four."', b'"Four.","reasoning_content":"Think."')
    assert repaired(data, "hermes", field=field) == right != data


@pytest.mark.parametrize(
    ("turn", "field"),
    [
        (lambda role, text: {"from": role, "value": text}, None),
        (lambda role, text: {"role": role, "value": text}, None),
        (lambda role, text: {"role": role, "content": text}, None),
        (lambda role, text: {"from": role, "content": text}, "conversations"),
        (lambda role, text: {"from": role, "content": text}, "conversations.*"),
        (lambda role, text: {"speaker": role, "text": text}, "conversations.text"),
        (lambda role, text: {"role": role, "parts": [{"text": text}]}, "conversations.parts.text"),
        (lambda role, text: {"author": {"role": role}, "text": text}, "conversations.text"),
        (lambda role, text: {"role": role, "message": {"content": text}}, "conversations.message"),
    ],
)
def test_only_the_model_s_turns_change(repaired_record, turn, field):
    models = ["gpt", "assistant", "model", "Assistant", "AI"]
    others = ["human", "User", "system", "tool", "observation", "function_response", "narrator"]
    turns = [turn(role, SPOILED["content"]) for role in models + others]
    found = repaired_record({"conversations": turns}, field=field)["conversations"]
    assert [new != old for new, old in zip(found, turns, strict=True)] == [
        role in models for role in models + others
    ]


@pytest.mark.parametrize(("key", "field"), [("from", "text"), ("type", "data.content")])
def test_outside_a_conversation_only_a_known_role_protects_a_text(repaired_record, key, field):
    def is_changed(value):
        record = {key: value, "text": SPOILED["content"], "data": {"content": SPOILED["content"]}}
        return repaired_record(record, field=field) != record

    assert [is_changed(value) for value in ("human", "ToolMessage", "run-7")] == [
        False,
        False,
        True,
    ]


def test_a_named_text_keeps_its_key(repaired_record):
    found = repaired_record(
        {"out": {"text": "Hm.</think>Four.", "reasoning": "gold"}}, field="out.text"
    )
    assert found == {"out": {"text": "Four.", "reasoning": "gold", "reasoning_content": "Hm."}}


@pytest.mark.parametrize("field", ["choices", "choices.message", "choices.0.message.content"])
def test_a_named_field_has_its_choice_s_finish_reason(repaired_record, field):
    record = completion({"role": "Assistant", "content": kimi_call("functions.f:0")})
    assert repaired_record(record, field=field)["choices"][0]["finish_reason"] == "tool_calls"


def test_a_failed_batch_request_is_not_a_bad_line(repaired_record, repaired):
    record = {"custom_id": "a", "response": None, "error": {"message": "Too long."}}
    assert repaired_record(record) == record
    assert (repaired.summary.without_messages.first, repaired.summary.bad.count) == ([1], 0)


@pytest.mark.parametrize(
    ("more", "arguments"),
    [
        ({}, {"n": "3"}),
        ({"tools": typed("integer")}, {"n": 3}),
        ({"tools": json.dumps(typed("integer"))}, {"n": 3}),
        ({"request": {"body": {"tools": typed("integer")}}}, {"n": 3}),
    ],
)
def test_a_record_s_tools_come_before_the_given_ones(repaired_record, more, arguments):
    record = {"response": completion({"role": "assistant", "content": XML_CALL}), **more}
    (choice,) = repaired_record(record, "qwen3_xml", tools=typed("string"))["response"]["choices"]
    assert json.loads(choice["message"]["tool_calls"][0]["function"]["arguments"]) == arguments


def test_ids_are_numbered_across_a_conversation(repaired_record):
    turn = {"role": "assistant", "content": kimi_call("f")}
    messages = repaired_record({"messages": [turn, USER, turn], "tools": [tool("f")]})["messages"]
    assert [m["tool_calls"][0]["id"] for m in messages[::2]] == ["functions.f:0", "functions.f:1"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            '"content" : "Hm.</think>A" ,"z":"}"',
            '"content" : "A" ,"z":"}","reasoning_content":"Hm."',
        ),
        (
            '"reasoning_content": null, "c\\u006fntent": "é</think>\\ud83d"',
            '"reasoning_content": "é", "c\\u006fntent": "\\ud83d"',
        ),
        (
            '"content": "x", "content": "\\u00e9</think>A"',
            '"content": "x", "content": "A", "reasoning_content": "\\u00e9"',
        ),
        (
            f'"tool_calls":[ {{"n":1e3}} ],"content":"{kimi_call("functions.f:1")}"',
            '"tool_calls":[ {"n":1e3},{"id":"functions.f:1","type":"function",'
            '"function":{"name":"f","arguments":"{}"}} ],"content":null',
        ),
    ],
)
def test_every_other_character_stays(repaired, before, after):
    def line(members):
        numbers = f"[1.0, 1e3, -0, 1E400, 0.10, NaN, {'9' * 5000}]"
        decoy = '"x": "\\/\\u003c \\"content\\": ", "choices": 3, "usage": {"content": "a</think>"}'
        choice = f'{{"message":{{{members} }}, "finish_reason":"length"}}'
        return f' {{"n":{numbers},\t{decoy}, "choices" :[ [], {choice} ] }} \r\n'.encode()

    assert repaired(line(before)) == line(after)
