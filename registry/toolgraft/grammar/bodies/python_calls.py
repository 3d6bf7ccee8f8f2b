"""Calls written in Python, with keyword arguments: [f(a=1), g(b="x")].

A list like this may also be ordinary text, so the calls of a short list are held together until
its bracket closes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._markup import CallMarkup
from toolgraft.grammar._parts import ONE_SPACE, Part, by_name, repeated
from toolgraft.grammar._patterns import END, SPACE, Pattern, chars, literal
from toolgraft.grammar._source import Cut, Reading, Sink, Source
from toolgraft.grammar._strict_tools import StrictTool
from toolgraft.grammar._templates import MAX_NAME
from toolgraft.grammar.bodies.body import EMPTY_LIST, CallBody
from toolgraft.grammar.values.notation import load
from toolgraft.grammar.values.python import PythonNotation
from toolgraft.grammar.values.strict_notation import NotatedValues
from toolgraft.grammar.values.strings import quote

_NOTATION = PythonNotation()
_NAME = chars(r"[\w.$-]", 1, MAX_NAME).named("name")
_CALL, _LIST, _END = SPACE + _NAME + "(", SPACE + "[", SPACE + END
_START = _LIST + _CALL | EMPTY_LIST
_START_AFTER_A_MARKER = _START.unnamed | _CALL.unnamed
_COMMA = SPACE + literal(",", "")
_NEXT_IN_LIST = _COMMA + (_CALL | SPACE + "]")
_NEXT_IN_ROW = (_COMMA + _CALL).or_cut
_KEYWORD, _CLOSE = SPACE + _NAME + SPACE + "=", _COMMA + SPACE + ")"
_FIRST_ARGUMENT, _NEXT_ARGUMENT = _KEYWORD | _CLOSE, SPACE + "," + _KEYWORD | _CLOSE


@dataclass(frozen=True, eq=False, kw_only=True)
class PythonCalls(CallBody):
    """A list, or after a marker, also one call per line."""

    as_list: bool = True
    """Which of the two the chat template writes."""

    @property
    def endings(self) -> tuple[str, ...]:
        return ("]",)

    def start(self, detector: CallMarkup) -> Pattern:
        return _START if "" in detector.bare else _START_AFTER_A_MARKER

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        if not calls.bare and (yield from source.take(EMPTY_LIST)):
            return
        is_list = yield from source.take(_LIST)
        head = yield from source.expect(_CALL, take=True)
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
            # The call's closer may replace the bracket. So may the end, unless it is truncated.
            is_closed = yield from source.match(_closer(calls.markup))
            has_stopped = not source.truncated and (yield from source.match(_END))
            if calls.bare or not (is_closed or has_stopped):
                yield from source.expect(_NEXT_IN_LIST)
            source.repaired = True
        elif source.truncated and not (yield from source.match(_closer(calls.markup))):
            raise Cut  # more calls of the row were to come

    def render(self, call: ToolCall, number: int) -> str:
        pairs = (f"{key}={_NOTATION.render(value)}" for key, value in load(call.arguments).items())
        return f"{call.name}({', '.join(pairs)})"

    def render_all(self, calls: Sequence[ToolCall]) -> list[str]:
        items = super().render_all(calls)
        return [f"[{', '.join(items)}]" if self.as_list else "\n".join(items)]

    def grammar(self, tools: Sequence[StrictTool], parallel: bool) -> list[Part]:
        values = NotatedValues(_NOTATION)
        call = by_name({f"{tool.name}(": values.keywords(tool) for tool in tools})
        if self.as_list:
            return ["[", repeated([ONE_SPACE, call, ")"], "," * parallel, "]")]
        return [repeated([call], ")\n" * parallel, ")")]


@cache
def _closer(detector: CallMarkup) -> Pattern:
    return SPACE + literal(*detector.call.closers)


def _read_arguments(source: Source, sink: Sink) -> Reading[None]:
    sink("{")
    expected, comma = _FIRST_ARGUMENT, ""
    while key := (yield from source.expect(expected, take=True))["name"]:
        sink(f"{comma}{quote(key)}: ")
        yield from _NOTATION.read(source, sink, depth=1)
        expected, comma = _NEXT_ARGUMENT, ", "
    sink("}")
