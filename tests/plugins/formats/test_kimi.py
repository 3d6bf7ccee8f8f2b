import pytest

import toolgraft
from support import ARGUMENTS, CALL, CALL_END, SECTION, SECTION_END, kimi_call, parsed, tool

TOOLS = [tool("weigh", "crate"), tool("read_tide", "harbour", required=["harbour"])]
F, G = kimi_call("functions.f:0"), kimi_call("functions.g:1")


@pytest.mark.parametrize(
    ("written", "arguments", "call_id"),
    [
        ("functions.weigh:9", "{}", "functions.weigh:9"),
        ("functions.other:9", "{}", "functions.other:9"),
        ("weigh:0", "{}", "functions.weigh:3"),
        ("other:0", "{}", "functions.other:3"),
        ("functions.weigh", "{}", "functions.weigh:3"),
        ("functions.weigh:", "{}", "functions.weigh:3"),
        ("weigh2:0", "{}", "functions.weigh2:3"),
        ("functions.weigh2", "{}", "functions.weigh2:3"),
        ("weigh", "{}", "functions.weigh:3"),
        ("functionsweigh12", "{}", "functions.weigh:3"),
        ("functions_read_tide_1", "{}", "functions.read_tide:3"),
        ("functions_read_tide:1", "{}", "functions.read_tide:3"),
        ("7", '{"harbour": "x"}', "functions.read_tide:3"),
        ("call_9f2", '{"crate": "x"}', "functions.weigh:3"),
        ("7", "{}", "functions.weigh:3"),
    ],
)
def test_a_well_formed_id_is_kept_and_any_other_is_rebuilt(written, arguments, call_id):
    text = SECTION + kimi_call(written, arguments) + SECTION_END
    (call,) = toolgraft.parse(text, "kimi_k2", tools=TOOLS, prior_calls=3).tool_calls
    assert call.id == call_id
    assert call.name == call_id.removeprefix("functions.").partition(":")[0]


def test_rebuilt_ids_count_on():
    message = toolgraft.parse(kimi_call("f:0") + kimi_call("f:0"), "kimi_k2", prior_calls=2)
    assert [call.id for call in message.tool_calls] == ["functions.f:2", "functions.f:3"]


@pytest.mark.parametrize(
    ("written", "tools"),
    [
        ("7", [tool("a", "x"), tool("b", "x")]),
        ("7", [tool("a", "y")]),
        ("7", [None, {"function": 3}, {"function": {"name": "a", "parameters": {"required": 1}}}]),
        ("7", [tool("", "x")]),
        ("functionsa12", [tool("a"), tool("a1")]),
        ("functions.:0", [tool("a", "x")]),
    ],
)
def test_an_id_with_no_single_reading_is_not_guessed(written, tools):
    text = SECTION + kimi_call(written, '{"x": 1}') + SECTION_END
    assert parsed(text, "kimi_k2", tools=tools) == (None, text, [])


@pytest.mark.parametrize(
    "text",
    [
        f"{SECTION} noise {F} more noise {G} and more {SECTION_END}",
        f"{F}{G}{SECTION_END}",
        f"{SECTION}{F}{G}",
        f"{SECTION}{F}{SECTION_END}\n{SECTION}{G}{SECTION_END}",
        f"{SECTION}{F.removesuffix(CALL_END)}{G.removesuffix(CALL_END)}{SECTION_END}",
        f"{CALL}functions.f:0{ARGUMENTS}{CALL_END}{CALL}functions.g:1{CALL_END}",
        f"{CALL}functions.f:0{{}}{CALL_END}{G}",
    ],
)
def test_missing_wrappers_and_filler(text):
    assert parsed(text, "kimi_k2") == (None, None, [("f", "{}"), ("g", "{}")])


def test_an_empty_section_is_markup():
    empty = f"{SECTION} {SECTION_END}"
    assert parsed(f"a{empty}b</think>c{empty}d", "kimi_k2", thinking="open") == ("ab", "cd", [])


@pytest.mark.parametrize(
    "text",
    [
        f"Put calls between {SECTION} and {SECTION_END}.",
        f"Put a call between {CALL} and {CALL_END}.",
        f"First {CALL} then {ARGUMENTS} then {CALL_END}",
        f"After {SECTION} each call opens with {CALL}",
        f"See how {CALL} works.",
        SECTION + "long prose " * 40,
    ],
)
def test_prose_about_markers(text):
    assert parsed(text, "kimi_k2") == (None, text, [])


def test_text_after_an_unclosed_section_is_kept():
    assert parsed(f"{SECTION}{F}Done.", "kimi_k2") == (None, "Done.", [("f", "{}")])


def test_a_call_without_its_opener_is_not_taken_for_filler():
    damaged = G.removeprefix(CALL) + SECTION_END
    assert parsed(SECTION + F + damaged, "kimi_k2") == (None, damaged, [("f", "{}")])


def test_kimi_has_its_own_tags_and_no_calls():
    assert parsed(f"◁think▷a</think>◁/think▷{F}", "kimi") == ("a</think>", F, [])


def test_a_malformed_call_in_unclosed_reasoning_is_content():
    markup = SECTION + kimi_call("functions.f:0", "{oops}") + SECTION_END
    assert parsed("a" + markup, "kimi_k2", thinking="open") == ("a", markup, [])
