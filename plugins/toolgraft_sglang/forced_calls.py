"""Streams calls that SGLang forced as a JSON array, in place of the format's own markup.

Before 1.0, SGLang's reader for this loses calls and arguments that come in large steps.
"""

from dataclasses import replace
from functools import cache
from typing import Any

from sglang.srt.function_call.json_array_parser import JsonArrayParser

from toolgraft.adapter import Graft, forced_list, wrap
from toolgraft_sglang.tool_detector import GraftToolDetector
from toolgraft_sglang.turn import current_choice


def take_over_json_arrays() -> None:
    # Serving code names this class both to build a reader and to recognise one.
    @wrap(JsonArrayParser, "__init__")
    def build(build: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        build(self, *args, **kwargs)
        if type(self) is JsonArrayParser and (graft := current_choice.get().turn.tool_graft):
            self.__class__ = _reader_class(graft)


class _ForcedCalls(GraftToolDetector, JsonArrayParser):
    def parse_streaming_segments(self, new_text: str, tools: list[Any]) -> list[Any]:
        """Most releases never finish this reader."""
        segments = super().parse_streaming_segments(new_text, tools)
        if current_choice.get().finish_reason:
            segments += self.finish_streaming_segments(tools)
        return segments


@cache
def _reader_class(graft: Graft) -> type:
    assert graft.tool_calls is not None
    members = {"graft": replace(graft, tool_calls=forced_list(graft.tool_calls))}
    return type(f"ForcedCalls[{graft.format}]", (_ForcedCalls,), members)
