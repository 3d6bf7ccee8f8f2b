"""Merging the chunks of a chat completion."""

import subprocess
import sys
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.lib.streaming._deltas import accumulate_delta

from toolgraft_tools.chat_replies import accumulate, first_choice, tool_calls_of


def chunks(*deltas):
    return [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]


def piece(index, id=None, **function):
    return {"tool_calls": [{"index": index, "id": id, "function": function}]}


DELTAS = [
    {"role": "assistant", "content": ""},
    {"reasoning": "Hm"},
    {"reasoning": "m.", "content": None},
    {"content": "Hi"},
    piece(0, "a", name="f"),
    piece(1, "b", name="g", arguments="{}"),
    piece(0, "a", arguments='{"x"'),
    piece(0, arguments=": 1}"),
]


def test_the_result_is_the_openai_sdk_s():
    ours = first_choice(accumulate(chunks(*DELTAS), join_ids=True))["delta"]
    theirs = {}
    for delta in DELTAS:
        accumulate_delta(theirs, deepcopy(delta))
    assert {**ours, "tool_calls": list(ours["tool_calls"].values())} == theirs


def test_by_default_a_repeated_id_counts_once():
    message = first_choice(accumulate(chunks(*DELTAS)))["delta"]
    assert [call["id"] for call, _ in tool_calls_of(message)] == ["a", "b"]


def test_logprobs_are_joined_and_the_last_value_of_other_fields_wins():
    stream = [
        {"choices": [{"logprobs": {"content": [n]}, "finish_reason": end}], "usage": {"n": n}}
        for n, end in enumerate([None, "stop", None])
    ]
    choice = {"logprobs": {"content": [0, 1, 2]}, "finish_reason": "stop"}
    assert accumulate(stream) == {"choices": {"0": choice}, "usage": {"n": 2}}


def test_calls_of_a_non_streaming_message_stay_apart_even_with_the_same_index():
    message = {"content": "", "tool_calls": [{"index": 0, "id": id} for id in "ab"]}
    merged = first_choice(accumulate([{"choices": [{"message": message}]}]))["message"]
    assert (merged["content"], len(tool_calls_of(merged))) == ("", 2)


def test_content_parts_become_text():
    stream = chunks({"content": [{"type": "text", "text": "a"}, {"type": "x"}]}, {"content": "b"})
    assert first_choice(accumulate(stream))["delta"] == {"content": "ab"}


@pytest.mark.parametrize("pieces", [("a", {"x": 1}), ({"x": 1}, "a")])
def test_arguments_that_are_not_text_are_kept(pieces):
    message = first_choice(accumulate(chunks(*(piece(0, arguments=x) for x in pieces))))["delta"]
    assert tool_calls_of(message)[0][1] == {"arguments": {"x": 1}}


KEYS = st.sampled_from(["choices", "delta", "message", "content", "tool_calls", "id", "index"])
VALUES = st.recursive(
    st.sampled_from([None, 0, 1, "", "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


@given(st.lists(st.dictionaries(KEYS, VALUES), max_size=3))
def test_no_json_raises_an_exception(stream):
    tool_calls_of(first_choice(accumulate(stream)))


def test_the_probe_does_not_need_the_openai_package():
    code = "import sys, toolgraft_tools.doctor.probe.chat; sys.exit('openai' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
