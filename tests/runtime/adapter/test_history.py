import copy
import json

import pytest

from model_folders import from_wheel
from toolgraft._registry import installed
from toolgraft.adapter._history import Template, fix_history, probes
from toolgraft.grammar import CallIds
from toolgraft_tools.identify.renderer import render_all

EVERYTHING = set(probes(CallIds()))
KIMI, MISTRAL = (installed().tool_calls[name].ids for name in ("kimi_k2", "mistral"))
HI, HELLO = {"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}


def template(*, without=()):
    shown = {name for name in EVERYTHING if not any(each in name for each in without)}
    return Template(dict.fromkeys(shown, "Zqprobe7"))


def say(role, content="Be brief."):
    return {"role": role, "content": content}


def asks(*ids, arguments="{}", **fields):
    calls = [{"id": id, "function": {"name": "f", "arguments": arguments}} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls, **fields}


def answer(id):
    return {"role": "tool", "tool_call_id": id, "content": "Ok."}


def fix(messages, ids=CallIds(), without=()):  # noqa: B008
    before = copy.deepcopy(messages)
    fixed, kinds = fix_history(messages, template(without=without), ids)
    assert messages == before
    assert fix_history(fixed, template(without=without), ids) == (fixed, set())
    return fixed, kinds


def test_a_sound_history_is_the_same_objects():
    messages = [say("developer"), HI, asks("x", reasoning="Hm."), answer("x"), say("system"), 7]
    fixed, kinds = fix(messages)
    assert (list(map(id, fixed)), kinds) == (list(map(id, messages)), set())


@pytest.mark.parametrize("arguments", ["", " ", None])
def test_empty_arguments(arguments):
    assert fix([asks("x", arguments=arguments)]) == ([asks("x")], {"arguments"})


@pytest.mark.parametrize("arguments", ['{"a": "é"]', '{"a": NaN}', "[1]", "[" * 100_000, "{} x"])
def test_arguments_that_are_no_object_are_shown_in_one(arguments):
    (message,), _ = fix([asks("x", arguments=arguments)], without=["array", "NaN"])
    shown = message["tool_calls"][0]["function"]["arguments"]
    assert json.loads(shown) == {"INVALID_JSON": arguments}


def test_other_json_is_kept_if_the_template_shows_it():
    assert fix([asks("x", arguments="[1]"), asks("y", arguments='{"a": NaN}')])[1] == set()


def test_reasoning_goes_where_it_is_read():
    (message,), kinds = fix([asks("x", reasoning="Hm.")], without=["reasoning"])
    assert (message["thinking"], kinds) == ("Hm.", {"reasoning"})
    refuses_both = ["reasoning", "and content"]
    assert fix([asks("x", reasoning="Hm.", content="So.")], without=refuses_both)[1] == set()


def test_foreign_ids_become_native_and_results_follow_them():
    messages = [asks("functions.f:0"), answer("functions.f:0"), asks("a", "b"), answer("b")]
    messages += answer("a"), asks("a", "a"), answer("a"), answer("a"), answer("unknown")
    fixed, kinds = fix(messages, KIMI)
    called = [call["id"] for each in fixed for call in each.get("tool_calls", ())]
    assert (called, kinds) == ([f"functions.f:{n}" for n in range(5)], {"ids"})
    answered = [each["tool_call_id"] for each in fixed if each["role"] == "tool"]
    assert answered == [*(called[n] for n in (0, 2, 1, 3, 4)), "unknown"]


def test_a_result_may_come_after_other_messages():
    fixed, _ = fix([asks("a"), asks("b"), HELLO, answer("a"), answer("b")], KIMI)
    assert fixed[3:] == [answer("functions.f:0"), answer("functions.f:1")]


def test_a_new_id_is_not_one_that_a_trimmed_history_has():
    assert fix([asks("functions.f:1"), asks("a")], KIMI)[0][1] == asks("functions.f:2")


def test_instructions_that_the_engine_moves_are_left_to_it():
    shown = EVERYTHING - {"after user system"}
    moves = Template(dict.fromkeys(shown, "Zqprobe7"))
    assert fix_history([say("developer"), HI, say("system")], moves, KIMI)[1] == set()
    assert fix_history([HI, say("system")], moves, KIMI)[1] == {"roles"}


def test_new_ids_are_the_same_on_every_turn():
    first, _ = fix([asks("call_1"), answer("call_1")], MISTRAL)
    assert fix([asks("call_1"), answer("call_1"), HELLO, HI], MISTRAL)[0][:2] == first
    assert len(first[1]["tool_call_id"]) == 9


def test_ids_are_kept_if_the_template_ignores_them():
    shows_no_ids = Template(dict.fromkeys(EVERYTHING, "Zqprobe7") | {"id": ""})
    assert fix_history([asks("a")], shows_no_ids, KIMI)[1] == set()


PARTS = [{"type": "text", "text": "Be brief."}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
ONLY_FIRST = ["developer", "second", "user system", "tool system", "assistant system"]
ALTERNATING = [*ONLY_FIRST, "after"]


@pytest.mark.parametrize(
    ("without", "messages", "expected"),
    [
        (["developer"], [HI, say("developer")], [HI, say("system")]),
        (ONLY_FIRST, [say("developer"), HI], [say("system"), HI]),
        (ONLY_FIRST, [HI, HELLO, say("system"), HI], [HI, HELLO, say("user"), HI]),
        (ONLY_FIRST, [say("system", "A"), say("developer", "B")], [say("system", "A\n\nB")]),
        (ALTERNATING, [HI, HELLO, say("system"), HI], [HI, HELLO, say("user", "Be brief.\n\nHi.")]),
        (ALTERNATING, [HI, say("system"), HELLO], [say("user", "Hi.\n\nBe brief."), HELLO]),
        (ALTERNATING, [HI, HELLO, say("system")], [HI, HELLO, say("user")]),
        (ALTERNATING, [HI, say("system", PARTS)], [say("user", "Hi.\n\nBe brief.")]),
        (ALTERNATING, [say("user", [IMAGE]), say("system")], [say("user", [IMAGE, *PARTS])]),
        (ONLY_FIRST, [HI, say("system", ""), say("developer", None)], [HI]),
    ],
)
def test_instructions_get_a_role_that_is_rendered(without, messages, expected):
    assert fix(messages, without=without) == (expected, {"roles"})


def test_nothing_is_assumed_of_a_template_that_could_not_be_tried():
    assert fix_history([HI, say("developer")], Template({}), KIMI)[1] == set()


def rendered(source, histories):
    """As an engine gives them to the template."""

    def prepared(message):
        calls = copy.deepcopy(message.get("tool_calls", []))
        for function in (call["function"] for call in calls):
            function["arguments"] = json.loads(function["arguments"])
        return (
            message | {"content": message["content"] or ""} | {"tool_calls": calls}
            if calls
            else message
        )

    tokens = {"bos_token": "", "eos_token": "", "add_generation_prompt": True}
    conversations = [{"messages": list(map(prepared, each)), **tokens} for each in histories]
    return [each.get("text") for each in render_all(source, conversations, 10**6)]


@pytest.mark.engine
def test_every_real_template_shows_every_instruction():
    histories = [
        [say("developer"), HI],
        [say("system", "A"), say("developer"), HI],
        *([HI, HELLO, say(role), HI] for role in ("system", "developer")),
        [HI, say("system")],
        [HI, HELLO, HI, say("developer")],
    ]
    tried, lost_before, lost_after = 0, 0, []
    for path in sorted(from_wheel("trl/chat_templates").glob("*.jinja")):
        source, asked = path.read_text("utf-8"), probes(CallIds())
        prompts = zip(asked, rendered(source, asked.values()), strict=True)
        learned = Template({name: prompt for name, prompt in prompts if prompt is not None})
        if not learned.works:  # it takes only lists of parts, which an engine would make
            continue
        fixed = [fix_history(each, learned, CallIds())[0] for each in histories]
        pairs = zip(rendered(source, histories), rendered(source, fixed), strict=True)
        for number, (before, after) in enumerate(pairs):
            tried += 1
            lost_before += "Be brief." not in (before or "")
            if "Be brief." not in (after or "") or (
                "Be brief." in (before or "") and before != after
            ):
                lost_after.append((path.stem, number))
    print(f"{tried} histories; the template dropped or refused {lost_before}")
    assert not lost_after, str(lost_after)
    assert tried > 600
    assert lost_before > 200
