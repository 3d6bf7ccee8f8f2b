"""A third party's plugin: one format that works, and one whose reader has a bug."""

import toolgraft
from toolgraft.grammar import JsonObject, ReasoningDetector, Tags, ToolCallDetector


class Buggy(JsonObject):
    def read(self, source, calls):
        yield from source.space()
        raise ZeroDivisionError


@toolgraft.hookimpl
def toolgraft_reasoning_detectors():
    for format in ("vendor", "buggy"):
        yield ReasoningDetector(format=format, tags=Tags("[plan]", "[/plan]"))


@toolgraft.hookimpl
def toolgraft_tool_call_detectors():
    yield ToolCallDetector(format="vendor", call=Tags("[do]", "[/do]"), body=JsonObject())
    yield ToolCallDetector(format="buggy", call=Tags("[do]", "[/do]"), body=Buggy())
