"""The parts that detectors are built from, and the machine that runs them."""

from toolgraft.grammar._detectors import ReasoningDetector, Thinking, ToolCallDetector
from toolgraft.grammar._markup import CallIds, Channels, Tags
from toolgraft.grammar._source import Malformed, Reading
from toolgraft.grammar._stream import DEFAULT_HOLD, Hold, InvalidCalls, Stream
from toolgraft.grammar._tools import ToolList
from toolgraft.grammar.bodies.body import OneOf
from toolgraft.grammar.bodies.custom import ArgumentReader, CustomBody
from toolgraft.grammar.bodies.id_then_json import IdThenJson
from toolgraft.grammar.bodies.json_calls import JsonList, JsonObject
from toolgraft.grammar.bodies.name_then_object import NameThenObject
from toolgraft.grammar.bodies.nested_xml import NestedXml
from toolgraft.grammar.bodies.python_calls import PythonCalls
from toolgraft.grammar.bodies.tagged_parameters import TaggedParameters
from toolgraft.grammar.values.delimited import DelimitedStrings

__all__ = [
    "DEFAULT_HOLD",
    "ArgumentReader",
    "CallIds",
    "Channels",
    "CustomBody",
    "DelimitedStrings",
    "Hold",
    "IdThenJson",
    "InvalidCalls",
    "JsonList",
    "JsonObject",
    "Malformed",
    "NameThenObject",
    "NestedXml",
    "OneOf",
    "PythonCalls",
    "Reading",
    "ReasoningDetector",
    "Stream",
    "TaggedParameters",
    "Tags",
    "Thinking",
    "ToolCallDetector",
    "ToolList",
]
