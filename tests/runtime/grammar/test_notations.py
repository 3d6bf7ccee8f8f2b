"""Python's literals, Gemma's notation, and calls that come in lists or without a marker."""

import ast
import json
import re

import pytest

import toolgraft
from support import parsed, tool
from toolgraft import CallEnd, CallStart, Content

TOOLS = [tool("f", "a")]


@pytest.mark.parametrize(
    "literal",
    [
        r"'\x41\101\u0041\U0001F30A\N{BULLET}\a\0'",
        r'''"it's \'so\' \"x\""''',
        "'a\\\nb'",
        '"""a\n"b" """',
        "'''a'''",
        "''",
        r"r'\d\'\n'",
        "[+1, -2.50, .5, 5., 1_000, 0x1F, 1e3]",
        "(1,)",
        "[(), (1, 2), [3,], {'k': None,}]",
        "{1: True}",
    ],
)
def test_a_literal_means_what_it_does_in_python(literal):
    ((_, arguments),) = parsed(f"[f(a={literal})]", "pythonic", tools=TOOLS)[2]
    assert json.loads(arguments) == json.loads(json.dumps({"a": ast.literal_eval(literal)}))


@pytest.mark.parametrize(
    ("literal", "value"),
    [
        ("'Martha's'", "Martha's"),
        ("'a\nb'", "a\nb"),
        (r"'\d'", r"\d"),
        ("[true, null]", [True, None]),
    ],
)
def test_slips_with_one_reading(literal, value):
    ((_, arguments),) = parsed(f" [ f( a = {literal}, ), ]", "pythonic", tools=TOOLS)[2]
    assert json.loads(arguments) == {"a": value}


@pytest.mark.parametrize(
    "text",
    [
        "[f(1)]",
        "[f(a=x)]",
        "[f(a=1+1)]",
        "[f(a=(1))]",
        "[f(a={1})]",
        "[f(a=007)]",
        "[f(a=1e999_9)]",
        r"[f(a='\N{NO SUCH}')]",
        "[f(a='x' b='y')]",
        "[f(a=1), other(a=1)]",
        "[f(a=1) is a call]",
        "[f](link)",
        "[]",
        "[f",
        "f(a=1)",
        "Try [f(a=1)]",
    ],
)
def test_python_that_is_not_a_call(text):
    assert parsed(text, "pythonic", tools=TOOLS) == (None, text, [])


def test_a_short_python_list_completes_as_a_whole():
    stream = toolgraft.stream("pythonic", tools=TOOLS, hold=0)
    assert not any(isinstance(event, CallEnd) for event in stream.feed("[f(), f()"))
    kinds = [type(event) for event in stream.feed("]") if isinstance(event, CallStart | CallEnd)]
    assert kinds[-3:] == [CallEnd, CallStart, CallEnd]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ada", "age": 3}',
        '{"parameters": {}}',
        '[{"a": 1}]',
        "[]",
        '{"na',
        'Try {"name": "f", "parameters": {}}',
    ],
)
def test_json_that_is_not_a_call(text):
    assert parsed(text, "llama3_json", tools=TOOLS) == (None, text, [])


def test_an_answer_in_json_is_not_held_back():
    stream = toolgraft.stream("llama3_json", tools=TOOLS)
    assert stream.feed('{"story": "Once') == [Content('{"story": '), Content('"Once')]


def test_a_marker_vouches_for_a_tool_that_was_not_offered():
    assert parsed('<|python_tag|>{"name": "g"}', "llama3_json", tools=TOOLS)[2] == [("g", "{}")]


def test_calls_in_an_array_stand_when_a_later_one_is_malformed():
    assert parsed('[TOOL_CALLS][{"name": "f"}, 3]', "mistral") == (None, ", 3]", [("f", "{}")])


@pytest.mark.parametrize(
    ("text", "call_id"),
    [
        ("[TOOL_CALLS]f[CALL_ID]abcDEF123[ARGS]{}", "abcDEF123"),
        ('[TOOL_CALLS][{"name": "f", "arguments": {}, "id": "abcDEF123"}]', "abcDEF123"),
        ("[TOOL_CALLS]f[CALL_ID]short[ARGS]{}", "[0-9a-f]{9}"),
        ("[TOOL_CALLS]f{}", "[0-9a-f]{9}"),
    ],
)
def test_mistral_ids_have_nine_characters(text, call_id):
    (call,) = toolgraft.parse(text, "mistral").tool_calls
    assert re.fullmatch(call_id, call.id)


@pytest.mark.parametrize(
    ("written", "arguments"),
    [
        ("{a:celsius, b : None,}", {"a": "celsius", "b": None}),
        ('{"a":"x\\n",Qb:cQ:Q1Q}', {"a": "x\n", "b:c": "1"}),
        ("{a:Qx Q y\\nQ}", {"a": 'x <|"|> y\\n'}),
        ("", {}),
    ],
)
def test_gemma_s_notation(written, arguments):
    text = f"<|tool_call>call:f{written}<tool_call|>".replace("Q", '<|"|>')
    ((_, found),) = parsed(text, "gemma4")[2]
    assert json.loads(found) == arguments
