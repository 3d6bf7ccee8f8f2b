"""Makes SGLang stream a forced JSON array of calls through our parser.

Before 1.0, SGLang's own parser for this loses calls and arguments that arrive in large deltas.
"""

from dataclasses import replace
from functools import cache
from typing import Any

from sglang.srt.function_call.json_array_parser import JsonArrayParser

from toolgraft.adapter import Graft, forced_list, wrap
from toolgraft_sglang.request_state import current_choice
from toolgraft_sglang.tool_detector import GraftToolDetector


def take_over_json_arrays() -> None:
    # The serving code both constructs this class and checks for it by `isinstance`, so change the
    # new instance to a subclass.
    @wrap(JsonArrayParser, "__init__")
    def build(build: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        build(self, *args, **kwargs)
        if type(self) is JsonArrayParser and (
            graft := current_choice.get().request_state.tool_graft
        ):
            self.__class__ = _parser_class(graft)


class _ForcedCalls(GraftToolDetector, JsonArrayParser):
    def parse_streaming_segments(self, new_text: str, tools: list[Any]) -> list[Any]:
        """Most releases never call `finish` on this parser, so finish at the last delta."""
        segments = super().parse_streaming_segments(new_text, tools)
        if current_choice.get().finish_reason:
            segments += self.finish_streaming_segments(tools)
        return segments


@cache
def _parser_class(graft: Graft) -> type:
    assert graft.tool_calls is not None
    members = {"graft": replace(graft, tool_calls=forced_list(graft.tool_calls))}
    return type(f"ForcedCalls[{graft.format}]", (_ForcedCalls,), members)
