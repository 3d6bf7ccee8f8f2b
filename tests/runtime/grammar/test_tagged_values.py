"""Values that are plain text between tags: their types, and where they end."""

import json

import pytest

import toolgraft
from support import parsed
from toolgraft import CallArguments
from toolgraft.grammar.values.plain_text import MAX_UNDECIDED
from wire import tools_for

TOOLS = tools_for(("f", {"a": "", "b": ""}))
OPEN, CLOSE = "<tool_call>\n<function=f>\n", "</function>\n</tool_call>"
G = "\n<tool_call>\n<function=g>\n</function>\n</tool_call>"


def parameter(key, text):
    return f"<parameter={key}>\n{text}\n</parameter>\n"


def tool(schema, **more):
    return [{"name": "f", "parameters": {"properties": {"a": schema}, **more}}]


def typed(text, tools):
    ((_, arguments),) = parsed(OPEN + parameter("a", text) + CLOSE, "qwen3_xml", tools=tools)[2]
    return arguments.removeprefix('{"a": ').removesuffix("}")


def arguments_in(text, format="qwen3_xml", **options):
    return [json.loads(each) for _, each in parsed(text, format, tools=TOOLS, **options)[2]]


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "integer"}, " 12 ", "12"),
        ({"type": "integer"}, "1e3", "1e3"),
        ({"type": "integer"}, "1.5", '"1.5"'),
        ({"type": "integer"}, "007", '"007"'),
        ({"type": "integer"}, "null", '"null"'),
        ({"type": "integer"}, "true", '"true"'),
        ({"type": "integer"}, "", '""'),
        ({"type": "integer"}, "1e" + "9" * 30, f'"1e{"9" * 30}"'),
        ({"type": "number"}, "NaN", '"NaN"'),
        ({"type": "number"}, "12 kg", '"12 kg"'),
        ({"type": "boolean"}, "False", "false"),
        ({"type": "boolean"}, "1", '"1"'),
        ({"type": "BOOL"}, "true", "true"),
        ({"type": "string"}, '"x"', '"\\"x\\""'),
        ({"type": "string"}, "null", '"null"'),
        ({"type": "string", "nullable": True}, "None", "null"),
        ({"type": ["string", "null"]}, "nullable", '"nullable"'),
        ({"type": ["string", "integer"]}, "+49", '"+49"'),
        ({"enum": ["1", "2"]}, "1", '"1"'),
        ({"enum": [1, 2]}, "1", "1"),
        ({"enum": ["None", None]}, "None", '"None"'),
        ({"const": True}, "true", "true"),
        ({"oneOf": [{"type": "array"}, {"type": "null"}]}, "[1,]", "[1]"),
        ({"allOf": [{"description": "x"}, {"type": "integer"}]}, "true", '"true"'),
        ({"type": "object"}, "{'k': (True, None)}", '{"k": [true, null]}'),
        ({"type": "object"}, '{"k": "a\\/b"}', '{"k": "a/b"}'),
        ({"type": "object"}, "[1]", '"[1]"'),
        ({"type": "object"}, '{"k": 1', '"{\\"k\\": 1"'),
        ({"type": "array"}, "[1] or so", '"[1] or so"'),
        ({"description": "anything"}, "[1]", "[1]"),
        ({"description": "anything"}, "one", '"one"'),
    ],
)
def test_the_schema_gives_the_type(schema, text, value):
    assert typed(text, tool(schema)) == value


def test_references_are_followed():
    definitions = {"a/b": {"anyOf": [{"$ref": "#/$defs/a~1b"}, {"type": "integer"}]}}
    assert typed("1", tool({"$ref": "#/$defs/a~1b"}, **{"$defs": definitions})) == "1"
    whole = {
        "$ref": "#/$defs/all/0",
        "$defs": {"all": [{"additionalProperties": {"type": "integer"}}]},
    }
    assert typed("1", [{"name": "f", "parameters": whole}]) == "1"


@pytest.mark.parametrize(
    "tools",
    [
        [],
        [None, 3, {"function": "f"}],
        [{"name": "f", "parameters": "none"}],
        [{"name": "f", "parameters": {"properties": ["a"], "required": 1}}],
        tool(7),
        tool({"type": 7}),
        tool({"type": [{}], "enum": 1, "anyOf": "x"}),
        tool({"type": "money"}),
        tool({"$ref": "#/properties/a"}),
        tool({"$ref": "#/nowhere/0"}),
        tool({"$ref": ["x"]}),
    ],
)
def test_a_missing_or_broken_schema_gives_strings(tools):
    assert typed("1", tools) == '"1"'


@pytest.mark.parametrize(
    "value",
    [
        "</parameter> x",
        "x</parameter>",
        "</parameter>\n</function> x",
        "</function>\n</tool_call> x",
        "x <parameter=b> y",
        "x\n<parameter=a>\ny",
        "x\n<parameter=other>\ny",
    ],
)
def test_markers_that_do_not_end_a_value(value):
    assert arguments_in(OPEN + parameter("a", value) + CLOSE) == [{"a": value}]


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        (f"{OPEN}<parameter=a>\nx\n{parameter('b', 'y')}{CLOSE}", [{"a": "x", "b": "y"}]),
        (f"{OPEN}<parameter=a>\nx\n{CLOSE}{G}", [{"a": "x"}, {}]),
        (f"{OPEN}{parameter('a', 'x')}</tool_call>{G}", [{"a": "x"}, {}]),
        (f"{OPEN}{parameter('a', 'x')}</function>{G}", [{"a": "x"}, {}]),
        (f"{OPEN}{parameter('a', 'x')}</function> filler </tool_call>", [{"a": "x"}]),
        (f"{OPEN}{parameter('a', 'x')}</function>\nDone.", [{"a": "x"}]),
    ],
)
def test_missing_closers(text, calls):
    assert arguments_in(text) == calls


def test_a_missing_closer_is_not_assumed_in_a_cut_output():
    text = "<tool_call>f<arg_key>a</arg_key><arg_value>x</tool_call>"
    assert arguments_in(text, "glm47") == [{"a": "x"}]
    assert toolgraft.parse(text, "glm47", truncated=True).tool_calls == []


def test_a_word_between_the_markers_is_no_call():
    text = "It goes between <tool_call> and </tool_call>."
    assert parsed(text, "glm47") == (None, text, [])


@pytest.mark.parametrize(
    ("flag", "text", "value"), [("true", "1", "1"), ("false", "1", 1), ("false", "one", "one")]
)
def test_a_written_type_wins_over_the_schema(flag, text, value):
    tags = f'<｜DSML｜parameter name="a" string="{flag}">{text}</｜DSML｜parameter>'
    call = f'<｜DSML｜invoke name="f">{tags}</｜DSML｜invoke>'
    assert arguments_in(call, "deepseek_v4") == [{"a": value}]


def test_a_long_array_streams_and_must_then_stay_one():
    stream = toolgraft.stream("qwen3_xml", tools=tool({"type": "array"}))
    events = stream.feed(f'{OPEN}<parameter=a>\n["{"x" * MAX_UNDECIDED}')
    assert events[-1] == CallArguments(0, '{"a": ["' + "x" * MAX_UNDECIDED)
    events += stream.feed(f'" oops\n</parameter>\n{CLOSE}') + stream.finish()
    assert toolgraft.Message.from_events(events).tool_calls == []


def test_a_call_with_no_closer_is_cut_if_it_lacks_a_required_argument():
    text = ' to=f<|channel|>analysis<|message|><rfl:parameter name="a">x</rfl:parameter>'
    assert len(parsed(text, "beam", tools=tool({}, required=["a"]))[2]) == 1
    assert parsed(text, "beam", tools=tool({}, required=["a", "b"])) == (None, text, [])


@pytest.mark.parametrize(
    ("schema", "elements", "value"),
    [
        (None, "§<item>1§</item>\n§<item>§<k>2§</k>§</item>", ["1", {"k": "2"}]),
        ({"type": "array", "items": {"type": "integer"}}, "\n§<n>1§</n>\n", [1]),
        ({"type": "object"}, "§<item>1§</item>", {"item": "1"}),
        ({"type": "array"}, "[1]", [1]),
        ({"type": "string"}, "§<k>1§</k>", "§<k>1§</k>"),
    ],
)
def test_nested_elements(schema, elements, value):
    prefix = "]<]minimax[>["
    text = f'§<invoke name="f">§<a>{elements}§</a>§</invoke>'.replace("§", prefix)
    ((_, arguments),) = parsed(text, "minimax_m3", tools=tool(schema))[2]
    assert json.loads(arguments.replace(prefix, "§")) == {"a": value}


@pytest.mark.parametrize(
    "markup",
    ["</parameter>", "</parameter></function>", "\n</parameter>\n</function>\n</tool_call>"],
)
@pytest.mark.parametrize("before", ["", "x", 'a\\"'])
def test_markup_in_a_string_of_a_json_value_is_text(markup, before):
    value = '[{"k": "' + before + markup + 'y"}]'
    tools = [{"name": "f", "parameters": {"properties": {"a": {"type": "array"}, "b": {}}}}]
    assert json.loads(typed(value, tools)) == json.loads(value, strict=False)


def test_json_that_stops_inside_a_string_still_ends_at_its_closer():
    assert typed('["x', tool({"type": "array"})) == json.dumps('["x')


def test_an_opener_that_reasoning_names_does_not_hide_a_later_call():
    call = '<tool_call>{"name": "f", "arguments": {"a": "</tool_call>"}}</tool_call>'
    text = "I use\n<tool_call></think>" + call
    assert arguments_in(text, "hermes", thinking="open") == [{"a": "</tool_call>"}]
