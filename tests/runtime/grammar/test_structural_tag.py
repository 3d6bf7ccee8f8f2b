"""What `structural_tag` refuses, and what it returns. The engine tests compile the tags."""

import json

import pytest

from strict_support import FORMATS, STRING, TOOLS, WEATHER, named, tool
from toolgraft import NoGrammarError, UsageError, structural_tag
from toolgraft._registry import installed
from toolgraft.grammar._strict_tools import is_deeper_than

SYNTAXES = ["hermes", "qwen3_xml", "gemma4", "pythonic", "minimax_m3"]


def test_only_formats_with_headers_have_no_grammar():
    others = sorted(set(installed().tool_calls) - set(FORMATS))
    assert others == ["beam", "gpt_oss", "inkling", "llm_jp", "muse", "solar_open"]
    for format in others:
        with pytest.raises(NoGrammarError, match=f"{format} has no grammar.*headers"):
            structural_tag(format, TOOLS)


@pytest.mark.parametrize("format", FORMATS)
def test_a_tag_is_json_that_vllm_finds_shallow_enough(format):
    tag = structural_tag(format, TOOLS, "required")
    assert json.loads(json.dumps(tag)) == tag
    assert not is_deeper_than(80, tag)


@pytest.mark.parametrize("format", SYNTAXES)
def test_changing_a_tag_does_not_change_the_next(format):
    def spoil(value):
        for each in list(value.values() if isinstance(value, dict) else value):
            if isinstance(each, dict | list):
                spoil(each)
        value.clear()

    before = json.dumps(structural_tag(format, TOOLS))
    spoil(structural_tag(format, json.loads(json.dumps(TOOLS))))
    assert json.dumps(structural_tag(format, TOOLS)) == before


def test_tools_and_a_named_choice_may_be_flat_as_on_the_responses_api():
    flat = [{"type": "function", **each["function"]} for each in TOOLS]
    ours = structural_tag("hermes", flat, {"type": "function", "name": "now"})
    assert ours == structural_tag("hermes", TOOLS, named("now"))
    assert "get_weather" not in json.dumps(ours)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("hermes", []), "at least one function"),
        (("hermes", WEATHER), "must be a list"),
        (("hermes", TOOLS, "none"), "tool_choice must be"),
        (("hermes", TOOLS, named("get_wether")), "Unknown tool.*get_weather"),
        (("hermes", TOOLS, "auto", "maybe"), "Unknown thinking"),
        (("herme", TOOLS), "Unknown format"),
    ],
)
def test_a_wrong_argument_is_named(arguments, words):
    with pytest.raises(UsageError, match=words):
        structural_tag(*arguments)


def nested(levels):
    schema = STRING
    for _ in range(levels):
        schema = {"type": "array", "items": schema}
    return schema


@pytest.mark.parametrize("format", SYNTAXES)
@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ("text", "not a JSON object"),
        ({"type": "string"}, "does not describe an object"),
        ({"properties": {"a": {"$ref": "#/$defs/b"}}}, "leads to no schema"),
        ({"properties": {"a": {"$ref": "https://example.com/a"}}}, "leads to no schema"),
        ({"properties": {"a": {"$ref": "#/properties/a"}}}, "leads back to itself"),
        ({"allOf": [{"$ref": "#"}]}, "leads back to itself"),
        ({"properties": {"a": {"default": float("nan")}}}, "not JSON"),
        ({"properties": {"a": {"type": "array", "items": {"type": "str"}}}}, "not a JSON Schema"),
        ({"properties": {"a": {"type": "integer", "minimum": "1"}}}, "must be a number"),
        ({"properties": {"a": {"type": "integer", "minimum": 2, "maximum": 1}}}, "above its max"),
        ({"properties": {"a": {"enum": []}}, "required": ["a"]}, "can have no value"),
        ({"description": "x" * 2**17}, "longer than 131,072"),
        ({"properties": {"a": nested(64)}}, "more than 64 levels"),
        ({"properties": {"a": nested(5000)}}, "more than 64 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_schema_names_its_tool(format, parameters, words):
    with pytest.raises(UsageError, match=f"tool 'bad' cannot be compiled: .*{words}") as caught:
        structural_tag(format, [WEATHER, {"name": "bad", "parameters": parameters}])
    assert not isinstance(caught.value, NoGrammarError)


@pytest.mark.parametrize("format", SYNTAXES)
def test_a_schema_counts_as_the_json_that_a_client_would_send(format):
    ours = tool("f", {"a": {"properties": {1: {"enum": ("x", "y")}}}})
    sent = json.loads(json.dumps(ours))
    assert structural_tag(format, [ours]) == structural_tag(format, [sent])


def test_parts_that_contain_their_own_schema_are_merged_once():
    child = {"allOf": [{"$ref": "#"}, {"required": ["name"]}]}
    tag = structural_tag("hermes", [tool("tree", {"name": STRING, "child": child})])
    assert '"required": ["name"]' in json.dumps(tag)


def test_too_many_tools():
    with pytest.raises(UsageError, match=r"'t512'.*512 tools"):
        structural_tag("hermes", [tool(f"t{number}") for number in range(600)])


def test_references_that_multiply_cannot_make_a_huge_tag():
    def pair(number):
        return {"properties": dict.fromkeys("ab", {"$ref": f"#/$defs/{number + 1}"})}  # noqa: RUF024

    levels = {"$defs": {**{str(number): pair(number) for number in range(40)}, "40": STRING}}
    tools = [tool("tree", {"top": {"$ref": "#/$defs/0"}}, **levels)]
    assert len(json.dumps(structural_tag("qwen3_xml", tools))) < 100_000
    for format in ("gemma4", "pythonic", "minimax_m3"):
        with pytest.raises(NoGrammarError, match="over 2,000 parts"):
            structural_tag(format, tools)


def test_only_json_can_express_a_schema_that_contains_itself():
    tools = [tool("tree", {"child": {"$ref": "#"}})]
    assert "$defs" in json.dumps(structural_tag("qwen3_xml", tools))
    with pytest.raises(NoGrammarError, match="contains itself|parts"):  # noqa: RUF043
        structural_tag("gemma4", tools)


@pytest.mark.parametrize(
    ("format", "name", "key", "can"),
    [
        ("hermes", "a b", "x y", True),
        ("qwen3_xml", "fs.read", "-i", True),
        ("qwen3_xml", "read", "a>b", False),
        ("kimi_k2", "a b", "x", False),
        ("pythonic", "read", "x y", False),
    ],
)
def test_a_name_or_key_that_would_not_be_parsed_back_has_no_grammar(format, name, key, can):
    tools = [tool(name, {key: STRING})]
    if can:
        assert key in json.dumps(structural_tag(format, tools))
    else:
        with pytest.raises(NoGrammarError, match="cannot spell"):
            structural_tag(format, tools)
