"""Calls written in Python, with keyword arguments: [f(a=1), g(b="x")]."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._patterns import (
    END,
    SPACE,
    Pattern,
    either,
    literal,
    named,
    optional,
    or_cut,
    repeated,
    sequence,
)
from toolgraft.grammar._source import Cut, Reading, Sink, Source
from toolgraft.grammar._templates import MAX_NAME
from toolgraft.grammar.bodies.body import EMPTY_LIST, CallBody
from toolgraft.grammar.values.json import quote
from toolgraft.grammar.values.notation import load
from toolgraft.grammar.values.python import PythonNotation

_NOTATION = PythonNotation()
_NAME = named("name", repeated(r"[\w.$-]", 1, MAX_NAME))
_CALL = sequence(SPACE, _NAME, literal("("))
_LIST = sequence(SPACE, literal("["))
_START = either(sequence(_LIST, _CALL), EMPTY_LIST)
_START_AFTER_A_MARKER = either(_START.unnamed, _CALL.unnamed)
_COMMA = sequence(SPACE, optional(literal(",")))
_NEXT_IN_LIST = sequence(_COMMA, either(_CALL, sequence(SPACE, literal("]"))))
_NEXT_IN_ROW = or_cut(sequence(_COMMA, _CALL))
_END = sequence(SPACE, END)
_KEYWORD = sequence(SPACE, _NAME, SPACE, literal("="))
_CLOSE = sequence(_COMMA, SPACE, literal(")"))
_FIRST_ARGUMENT = either(_KEYWORD, _CLOSE)
_NEXT_ARGUMENT = either(sequence(SPACE, literal(","), _KEYWORD), _CLOSE)


@dataclass(frozen=True, eq=False, kw_only=True)
class PythonCalls(CallBody):
    """A list, or after a marker also one call a line. A short list completes as a whole."""

    as_list: bool = True
    """Which of the two the template writes."""

    @property
    def endings(self) -> tuple[str, ...]:
        return ("]",)

    def start(self, detector: ToolCallDetector) -> Pattern:
        return _START if "" in detector.bare else _START_AFTER_A_MARKER

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        if not calls.bare and (yield from source.take(EMPTY_LIST)):
            return
        is_list = yield from source.take(_LIST)
        head = yield from source.require(_CALL)
        while True:
            calls.name(head["name"])
            yield from _read_arguments(source, calls.current.arguments.append)
            after = yield from source.match(_NEXT_IN_LIST if is_list else _NEXT_IN_ROW)
            if after is None or after["name"] is None:
                break
            calls.join()
            source.skip(after[0])
            head = after
        source.skip(after[0] if after and (is_list or source.truncated) else "")
        if is_list and after:
            calls.complete()
        elif is_list:
            # The call's closer may stand in for the bracket. So may the end, unless it is a cut.
            is_closed = yield from source.match(_closer(calls.detector))
            has_stopped = not source.truncated and (yield from source.match(_END))
            if calls.bare or not (is_closed or has_stopped):
                yield from source.expect(_NEXT_IN_LIST)
            source.repaired = True
        elif source.truncated and not (yield from source.match(_closer(calls.detector))):
            raise Cut

    def render(self, call: ToolCall, number: int) -> str:
        pairs = (f"{key}={_NOTATION.render(value)}" for key, value in load(call.arguments).items())
        return f"{call.name}({', '.join(pairs)})"

    def render_all(self, calls: Sequence[ToolCall]) -> list[str]:
        items = super().render_all(calls)
        return [f"[{', '.join(items)}]" if self.as_list else "\n".join(items)]


@cache
def _closer(detector: ToolCallDetector) -> Pattern:
    return sequence(SPACE, literal(detector.call.closers))


def _read_arguments(source: Source, sink: Sink) -> Reading[None]:
    sink("{")
    expected, comma = _FIRST_ARGUMENT, ""
    while key := (yield from source.require(expected))["name"]:
        sink(f"{comma}{quote(key)}: ")
        yield from _NOTATION.read(source, sink, depth=1)
        expected, comma = _NEXT_ARGUMENT, ", "
    sink("}")
