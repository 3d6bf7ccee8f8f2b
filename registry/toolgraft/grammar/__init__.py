"""The parts that detectors are built from, and the machine that runs them."""

from toolgraft.grammar._detectors import ReasoningDetector, Tags, Thinking, ToolCallDetector
from toolgraft.grammar._id_then_json import IdThenJson
from toolgraft.grammar._json_object import JsonObject
from toolgraft.grammar._stream import DEFAULT_HOLD, Hold, Stream
from toolgraft.grammar._tools import ToolList

__all__ = [
    "DEFAULT_HOLD",
    "Hold",
    "IdThenJson",
    "JsonObject",
    "ReasoningDetector",
    "Stream",
    "Tags",
    "Thinking",
    "ToolCallDetector",
    "ToolList",
]
