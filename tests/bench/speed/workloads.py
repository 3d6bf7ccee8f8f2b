"""What the benchmark parses: messages, rendered in a format and cut into deltas."""

import argparse
import html.parser
import inspect
import json
import re
from dataclasses import asdict
from functools import cache
from xml.dom import minidom

from toolgraft import Message, ToolCall, render
from toolgraft._registry import installed

FORMATS = ["kimi_k2", "hermes", "qwen3_xml", "glm47"]
DELTA = 4
SIZES = {"4 KB": 4_000, "40 KB": 40_000, "400 KB": 400_000}


def tool(name):
    properties = {"path": {"type": "string"}, "text": {"type": "string"}}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [tool("write")]


def repeated(text, size):
    return (text * (size // len(text) + 1))[:size].strip()


@cache
def _source():
    return "".join(map(inspect.getsource, (html.parser, minidom, argparse)))


def source_code(size):
    """The standard library's, with its quotes, escapes and angle brackets."""
    return repeated(_source(), size)


def prose(size):
    return repeated(argparse.__doc__ + html.parser.HTMLParser.__doc__, size)


def write_call(text):
    return ToolCall("", "write", json.dumps({"path": "a.py", "text": text}, ensure_ascii=False))


def argument(size):
    return Message("Plan.", None, [write_call(source_code(size))])


def messages():
    return {
        "content": Message("Plan.", prose(40_000)),
        "reasoning": Message(prose(40_000), "Done."),
        "50 calls": Message("Plan.", None, [write_call(f"line {n}") for n in range(50)]),
        **{name: argument(size) for name, size in SIZES.items()},
    }


def deltas(message, format):
    """Four characters each, except that a marker stays whole, as the token that it is."""
    detectors = installed().format(format)
    markers = " ".join((*detectors.reasoning.markers, *detectors.tool_calls.markers))
    tags = "|".join(map(re.escape, set(re.findall(r"<[^\s<>=]+>", markers))))
    parts = re.split(f"({tags})", render(message, format))
    return [
        delta
        for number, part in enumerate(parts)
        for delta in ([part] if number % 2 else re.findall(f"(?s).{{1,{DELTA}}}", part))
    ]


@cache
def rows():
    return [
        {"format": format, "row": name, "deltas": deltas(message, format), **asdict(message)}
        for format in FORMATS
        for name, message in messages().items()
    ]
