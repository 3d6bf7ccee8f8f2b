"""Schemas as pydantic, zod and older drafts spell them, under each release's xgrammar."""

import json

import pytest

from engine_support import run_inside
from strict_support import INTEGER, STRING, tool, written
from toolgraft import structural_tag

pytestmark = pytest.mark.engine(slow_on="sglang")
SYNTAXES = ["hermes", "qwen3_xml", "gemma4", "pythonic"]
LINES = 'say "hi"\nthen go'


def having(key):
    return {"type": "object", "properties": {key: INTEGER}, "required": [key]}


# A schema, values that it allows, and values that it does not.
VALUES = {
    "text that is not empty": (STRING | {"minLength": 1}, [LINES], []),
    "long text": (STRING | {"maxLength": 2000}, [LINES], []),
    "short text": (STRING | {"maxLength": 4}, ["abcd"], ["abcde"]),
    "a prefix": (STRING | {"pattern": "^https://"}, ["https://a.b"], ["ftp://a.b"]),
    "a suffix": (STRING | {"pattern": r"\.py$"}, ["a/b.py"], ["a.pyc"]),
    "no anchor": (STRING | {"pattern": "[0-9]|[$^]"}, ["a1b", "a$"], ["ab"]),
    "an optional bracket": (STRING | {"pattern": r"^\(?1$"}, ["(1"], ["2"]),
    "a decimal": (STRING | {"pattern": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"}, ["1.5"], []),
    "letters": (STRING | {"pattern": r"^\p{L}+$"}, ["abc"], []),
    "draft 4 bounds": (INTEGER | {"minimum": 0, "exclusiveMinimum": True}, [1], [0]),
    "uint64": (INTEGER | {"minimum": 0.0, "maximum": 2**64 - 1}, [7], [-1]),
    "fractional bounds": (INTEGER | {"minimum": 0.5, "exclusiveMaximum": 3.5}, [1, 3], [0, 4]),
    "a draft 7 tuple": ({"type": "array", "items": [INTEGER, STRING]}, [[1, "a"]], [["a", 1]]),
    "an intersection": ({"allOf": [having("a"), having("b")]}, [{"a": 1, "b": 2}], [{"a": 1}]),
    "an optional of zod": ({"anyOf": [{"not": {}}, INTEGER]}, [1], ["x"]),
    "a free object": ({"type": "object", "properties": {}}, [{}, {"a": 1}], [3]),
    "a record": (
        {"type": "object", "propertyNames": STRING, "additionalProperties": INTEGER},
        [{"a": 1}],
        [{"a": "x"}],
    ),
    "key patterns": ({"type": "object", "patternProperties": {"^x": INTEGER}}, [{"xa": 1}], []),
    "an undeclared key": (having("a") | {"required": ["a", "b"]}, [{"a": 1, "b": 2}], [{"a": 1}]),
    "a null for required": (having("a") | {"required": None}, [{}], [{"a": "x"}]),
    "impossible keys": ({"properties": {"a": False, "b": {"enum": []}}}, [{}], [{"a": 1}]),
}


@pytest.fixture(scope="session")
def found(environment, tmp_path_factory):
    jobs = {
        f"{format} {name}": {
            "tag": structural_tag(format, [tool("f", {"v": schema}, ["v"])], "required", "off"),
            "texts": [written(format, ("f", {"v": value})) for value in good + bad],
        }
        for format in SYNTAXES
        for name, (schema, good, bad) in VALUES.items()
    }
    filled = tool("f", {"v": STRING | {"minLength": 1}}, ["v"])
    jobs["framed"] = {
        "tag": structural_tag("qwen3_xml", [filled], "required", "off"),
        "texts": [written("qwen3_xml", ("f", {"v": value})) for value in ("a", "\na", "")],
    }
    folder = tmp_path_factory.mktemp("schemas")
    (folder / "jobs.json").write_text(json.dumps(jobs))
    return run_inside(environment, folder, "grammars.py", "jobs.json")


@pytest.mark.parametrize("name", VALUES)
def test_valid_values_are_accepted_and_others_refused(found, name):
    _, good, bad = VALUES[name]
    expected = {"accepted": [True] * len(good) + [False] * len(bad), "walks": []}
    assert {f: found[f"{f} {name}"] for f in SYNTAXES} == dict.fromkeys(SYNTAXES, expected)


def test_the_line_break_before_a_closer_does_not_count_towards_a_length(found):
    assert found["framed"]["accepted"] == [True, True, False]
