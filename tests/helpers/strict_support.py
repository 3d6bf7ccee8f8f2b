"""Tools and calls for the tests of decoding grammars."""

import json

import toolgraft
from toolgraft import Message, ToolCall
from toolgraft._registry import installed

FORMATS = [f.name for f in installed().formats if f.tool_calls and not f.tool_calls.channels]


def tool(name, properties=None, required=(), **keywords):
    parameters = {"type": "object", "properties": properties or {}, "required": list(required)}
    closed = {"additionalProperties": False}
    return {
        "type": "function",
        "function": {"name": name, "parameters": parameters | closed | keywords},
    }


STRING, INTEGER = {"type": "string"}, {"type": "integer"}
WEATHER = tool(
    "get_weather",
    {"city": STRING, "days": INTEGER, "unit": {"type": "string", "enum": ["c", "f"]}},
    ["city", "days"],
)
STOP = {"type": "object", "properties": {"at": STRING, "late": {"type": "boolean"}}}
TRIP = tool(
    "plan-trip",
    {
        "code": {"type": "string", "pattern": "^[A-Z]{2}[0-9]$"},
        "note": {"type": "string", "minLength": 2, "maxLength": 8},
        "people": {"type": "integer", "minimum": 1, "maximum": 9},
        "price": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "stops": {"type": "array", "items": {"$ref": "#/$defs/Stop"}, "minItems": 1},
        "tags": {"type": "array", "items": {"enum": ["a b", 3]}, "maxItems": 2},
    },
    ["stops"],
    **{"$defs": {"Stop": STOP}},
)
TOOLS = [WEATHER, TRIP, tool("now")]
WEATHER_CALL = "get_weather", {"city": 'São "Paulo" <b>\n{x}, 日本', "days": 3, "unit": "c"}
TRIP_CALL = (
    "plan-trip",
    {
        "code": "AB1",
        "note": "a<b",
        "people": 2,
        "price": -1.5,
        "stops": [{"at": "Rome", "late": True}, {"late": False}],
        "tags": ["a b", 3],
    },
)


def named(name):
    return {"type": "function", "function": {"name": name}}


def written(format, *calls, thinking="auto", **parts):
    """What a model of this format writes for these (name, arguments)."""
    calls = [ToolCall("", name, json.dumps(each, ensure_ascii=False)) for name, each in calls]
    return toolgraft.render(Message(tool_calls=calls, **parts), format, thinking=thinking)


def markers_of(format):
    detectors = installed().format(format)
    both = filter(None, (detectors.reasoning, detectors.tool_calls))
    return sorted({marker for detector in both for marker in detector.markers})
