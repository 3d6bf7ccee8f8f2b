"""What a message becomes."""

import json
import re
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolgraft
from support import CALL, SECTION, hermes_call, kimi_call, kimi_calls, tool
from toolgraft._registry import installed
from toolgraft_tools.compat.cases import shipped_cases
from toolgraft_tools.repair.reparse import Reparser
from toolgraft_tools.repair.turn import Context, Turn

CALLS = kimi_calls(("f", '{"n": 1.0}'))


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def call(id="functions.f:0", name="f", arguments='{"n": 1.0}'):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


@cache
def reparser_of(format):
    return Reparser(installed().format(format))


def reparse(text, format, tools=(), prior_calls=0, truncated=False):
    return reparser_of(format).reparse(Turn("", text, ()), Context(tools, prior_calls, truncated))


def test_2900_responses_with_reasoning_in_content_and_no_opening_tag(repaired):
    def line(message):
        return json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}) + "\n"

    spoiled = (assistant(f"They want {n} + 1.</think>It is {n + 1}.") for n in range(2900))
    right = (
        assistant(f"It is {n + 1}.", reasoning_content=f"They want {n} + 1.") for n in range(2900)
    )
    output = repaired("".join(map(line, spoiled)).encode(), None, model="moonshotai/Kimi-K2.5")
    assert output.decode() == "".join(map(line, right))
    assert repaired.summary.reasoning_recovered == 2900


def test_shipped_cases_are_repaired_without_knowing_how_reasoning_starts():
    wrong = []
    for case in shipped_cases():
        found = reparse(case.text, case.format, case.tools, case.prior_calls, case.truncated)
        calls = [(call.name, json.loads(call.arguments)) for call in found.calls]
        is_right = calls == [(call.name, call.arguments) for call in case.tool_calls]
        detector = installed().format(case.format).reasoning
        closers = detector.any_tags.closers if detector else ()
        is_closed = any(closer in case.text and closer not in str(calls) for closer in closers)
        # Where nothing closes open reasoning, it cannot be told from an answer.
        if not case.any_text and (case.thinking != "open" or is_closed):
            is_right &= [text.strip() for text in found[:2]] == [
                (text or "").strip() for text in (case.reasoning, case.content)
            ]
        if not is_right:
            wrong.append((case.format, case.id, case.thinking, case.text, found))
    assert wrong == []


def test_shipped_cases_stay_where_an_answer_shows_them():
    for case in shipped_cases():
        text = f"See.\n\n`````\n{case.text}\n`````\n"
        assert reparse(text, case.format, case.tools) == ("", text, ()), (case.format, case.id)


@pytest.mark.parametrize(
    ("text", "reasoning", "content"),
    [
        ("<think>Hm.</think>Four.", "Hm.", "Four."),
        (" Hm. </think> Four.", " Hm. ", " Four."),
        ("hm\n</think>\nfour", "hm\n", "\nfour"),
        ("Hm.</think>", "Hm.", None),
        ("<think>let me see </think> four", "let me see ", " four"),
        ('Say "Hi"</think>"Hi"', 'Say "Hi"', '"Hi"'),
        ("Use `x`</think>```\nx\n```", "Use `x`", "```\nx\n```"),
        ("</think>Four.", None, "Four."),
        ("<think>Hm, and", "Hm, and", None),
        ("Hm.</think>It ends at</think>, see.", "Hm.", "It ends at</think>, see."),
        ("They ask of `</think>`.</think>A tag.", "They ask of `</think>`.", "A tag."),
        ("<think>Of `</think>`.</think>A tag.", "Of `</think>`.", "A tag."),
        ("They ask of the <think> tag.</think>A tag.", "They ask of the <think> tag.", "A tag."),
        ("Try ```a``` or ``` b.</think>```c```", "Try ```a``` or ``` b.", "```c```"),
    ],
)
def test_reasoning_is_taken_out_of_content(repaired_record, text, reasoning, content):
    found = repaired_record(assistant(text))
    assert (found.get("reasoning_content"), found["content"]) == (reasoning, content)


@pytest.mark.parametrize(
    "text",
    [
        "Four.",
        "",
        " \n",
        "Reasoning ends with `</think>`.",
        'Split at "</think>" first.',
        "The </think> tag ends it.",
        "It ends with </think>.",
        "<think> is the opening tag.",
        "Write <think>like this</think> to reason.",
        "Use `text.split(x + '</think>' + y)` or `a</think>b`.",
        "So:\n```\nHm.\n</think>\nFour.\n```\n",
        f"Calls begin with {SECTION} and go on.",
        f"Calls begin with:\n{SECTION}",
        f"{CALL} is a marker.",
    ],
)
def test_an_answer_stays_an_answer(repaired_record, text):
    assert repaired_record(assistant(text), None, model="Kimi-K2.5") == assistant(text)


def test_no_format_takes_a_quoted_marker_for_markup():
    for format in installed().formats:
        reasoning, calls = format.reasoning, format.tool_calls
        if reasoning and (reasoning.reserved or reasoning.channels):
            continue
        for marker in (
            *(reasoning.markers if reasoning else ()),
            *(calls.markers if calls else ()),
        ):
            for text in (f"Write `{marker}` there.", f"The {marker} marker comes first, you see."):
                assert reparse(text, format.name, [tool("f")]) == ("", text, ()), format.name


def test_a_closer_in_arguments_does_not_end_reasoning(repaired_record):
    arguments = '{"text": "a</think>b"}'
    found = repaired_record(assistant("Saving." + kimi_calls(("f", arguments))))
    assert found == assistant("Saving.", tool_calls=[call(arguments=arguments)])


@pytest.mark.parametrize("key", ["reasoning_content", "reasoning"])
@pytest.mark.parametrize("content", [None, "", "Wait."])
def test_reasoning_that_swallowed_a_call(repaired_record, key, content):
    found = repaired_record(assistant(content, **{key: "Hm." + CALLS}), reasoning_key=key)
    assert found == assistant(content, **{key: "Hm."}, tool_calls=[call()])


def test_a_closer_that_reasoning_mentions_hides_no_call(repaired_record):
    found = repaired_record(assistant(None, reasoning_content="Of `</think>`, hm." + CALLS))
    assert found == assistant(None, reasoning_content="Of `</think>`, hm.", tool_calls=[call()])


def test_both_reasoning_keys_are_updated(repaired_record):
    found = repaired_record(assistant(None, reasoning="Hm." + CALLS))
    assert (found["reasoning"], found["reasoning_content"]) == ("Hm.", "Hm.")


def test_reasoning_that_swallowed_the_answer(repaired_record):
    found = repaired_record(assistant(None, reasoning_content="Hm.</think>Four."))
    assert found == assistant("Four.", reasoning_content="Hm.")


@pytest.mark.parametrize("size", [1, 500])
def test_a_draft_in_finished_reasoning_is_not_a_call(repaired_record, size):
    thought = "Like " + hermes_call("f", json.dumps({"a": "b" * size})) + "? No."
    message = assistant("Four.", reasoning_content=thought)
    assert repaired_record(message, "hermes") == message


@pytest.mark.parametrize(
    ("content", "reasoning"),
    [("<think>New.</think>A", "Old.\n\nNew."), ("Old.</think>A", "Old."), ("</think>A", "Old.")],
)
def test_existing_reasoning_is_kept(repaired_record, content, reasoning):
    found = repaired_record(assistant(content, reasoning_content="Old."))
    assert found == assistant("A", reasoning_content=reasoning)


def test_existing_calls_are_kept_and_not_doubled(repaired_record):
    known = call(arguments='{"n":1.0}') | {"extra": 1}
    text = kimi_calls(("f", '{"n": 1.0}')) + kimi_calls(("f", "{}"))
    found = repaired_record(assistant(text, tool_calls=[known]))
    assert found == assistant(None, tool_calls=[known, call("functions.f:1", arguments="{}")])


@pytest.mark.parametrize(
    ("before", "after"),
    [("stop", "tool_calls"), (None, "tool_calls"), ("length", "length"), ("abort", "abort")],
)
def test_finish_reason(repaired_record, before, after):
    unfinished = kimi_call("functions.f:1")[:-20]
    text = SECTION + kimi_call("functions.f:0", '{"n": 1.0}') + unfinished
    (choice,) = repaired_record(
        {"choices": [{"message": assistant(text), "finish_reason": before}]}
    )["choices"]
    content = None if before == "length" else unfinished
    assert choice == {"message": assistant(content, tool_calls=[call()]), "finish_reason": after}


def test_content_in_parts(repaired_record):
    image = {"type": "image_url", "image_url": {"url": "x"}}
    found = repaired_record(assistant([image, {"type": "text", "text": "Hm.</think>Four."}]))
    assert found == assistant([image, {"type": "text", "text": "Four."}], reasoning_content="Hm.")


def test_a_field_of_another_type_is_not_overwritten(repaired_record, repaired):
    message = assistant("Hm.</think>Four.", reasoning_content={"steps": 3})
    assert repaired_record(message) == message
    assert "line 1 has a reasoning_content that is not text" in repaired.reports[1]


@pytest.mark.parametrize("name", ["kimi_k2", "hermes", "gpt_oss", "llama3_json"])
@settings(max_examples=settings.default.max_examples // 5)
@given(data=st.data())
def test_a_second_run_changes_nothing(name, data):
    format = installed().format(name)
    whole = toolgraft.render(
        toolgraft.Message(tool_calls=[toolgraft.ToolCall("", "f", "{}")]), name
    )
    markers = [*(format.reasoning.markers if format.reasoning else ()), *format.tool_calls.markers]
    texts = st.lists(st.sampled_from([whole, whole[:-9], *"a `\n.", *markers]), max_size=7).map(
        "".join
    )
    reparser, context = reparser_of(name), Context([tool("f")], 0, data.draw(st.booleans()))
    once = reparser.reparse(Turn(data.draw(texts), data.draw(texts), ()), context)
    assert reparser.reparse(once, context) == once


@pytest.mark.parametrize("name", [format.name for format in installed().formats])
@settings(max_examples=settings.default.max_examples // 5)
@given(data=st.data())
def test_no_word_is_lost_unless_truncated(name, data):
    format = installed().format(name)
    parts = [m for each in (format.reasoning, format.tool_calls) if each for m in each.markers]
    if format.tool_calls:
        # Filler inside a calls section is markup.
        parts = [part for part in parts if part not in format.tool_calls.outer.closers]
        calls = [toolgraft.ToolCall("", "f", '{"a": "Zebra"}')]
        whole = toolgraft.render(toolgraft.Message(tool_calls=calls), name)
        parts += [whole, whole[: whole.index("Zebra") + 5]] * 4
    parts += ["Some Zebra.", "A Zebra:", " ", "\n", "\n```\n"] * 3
    drawn = data.draw(st.lists(st.sampled_from(parts), max_size=7))
    text = "".join(part.replace("Zebra", f"Zebra{n}") for n, part in enumerate(drawn))
    found = repr(reparse(text, name, [tool("f")]))
    assert [word for word in re.findall(r"Zebra\d", text) if word not in found] == []


@pytest.mark.parametrize("name", ["apertus", "cohere", "gemma4", "kimi_k3"])
@pytest.mark.parametrize("calls_after", [0, 1])
def test_reasoning_that_opens_after_a_call_is_not_lost(name, calls_after):
    calls = [toolgraft.ToolCall("", "f", "{}")]
    call = toolgraft.render(toolgraft.Message(tool_calls=calls), name)
    text = call + installed().reasoning[name].tags.open + "Some Zebra." + call * calls_after
    assert "Zebra" in repr(reparse(text, name, [tool("f")]))


@pytest.mark.parametrize("name", ["apertus", "cohere", "gemma4"])
def test_reasoning_between_two_calls_is_extracted_with_them(name):
    message = toolgraft.Message("Some Zebra.", tool_calls=[toolgraft.ToolCall("", "f", "{}")])
    found = reparse(toolgraft.render(message, name) * 2, name, [tool("f")])
    assert (found.reasoning, found.content, len(found.calls)) == ("Some Zebra." * 2, "", 2)
