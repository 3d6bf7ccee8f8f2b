"""A third party's plugin: a format that works, one with a bug, and one that counts streams."""

import gc

import toolgraft
from toolgraft.grammar import JsonObject, ReasoningDetector, Tags, ToolCallDetector


class Buggy(JsonObject):
    def read(self, source, calls):
        yield from source.space()
        raise ZeroDivisionError


class Census(JsonObject):
    def read(self, source, calls):
        yield from source.space()
        gc.collect()
        streams = sum(issubclass(type(each), toolgraft.Stream) for each in gc.get_objects())
        calls.name(str(streams))
        calls.current.arguments.append("{}")


@toolgraft.hookimpl
def toolgraft_reasoning_detectors():
    for format in ("vendor", "buggy"):
        yield ReasoningDetector(format=format, tags=Tags("[plan]", "[/plan]"))


@toolgraft.hookimpl
def toolgraft_tool_call_detectors():
    yield ToolCallDetector(format="vendor", call=Tags("[do]", "[/do]"), body=JsonObject())
    yield ToolCallDetector(format="buggy", call=Tags("[do]", "[/do]"), body=Buggy())
    yield ToolCallDetector(format="census", call=Tags("[do]", "[/do]"), body=Census())
