"""Several calls after one marker, each a JSON object."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._patterns import (
    END,
    SPACE,
    Pattern,
    either,
    followed_by,
    literal,
    named,
    optional,
    sequence,
)
from toolgraft.grammar._source import Reading, Source
from toolgraft.grammar.bodies.body import EMPTY_LIST, CallBody
from toolgraft.grammar.bodies.json_object import JsonObject

_OBJECT = followed_by(literal("{"))
_START = sequence(SPACE, optional(named("array", literal("["))), SPACE, _OBJECT)
_START_OR_EMPTY = either(_START, EMPTY_LIST)
_SEPARATOR = sequence(SPACE, optional(literal(",;")), SPACE)
_NEXT_IN_ARRAY = sequence(_SEPARATOR, either(named("more", _OBJECT), literal("]"), END))
_NEXT_IN_ROW = sequence(_SEPARATOR, either(named("more", _OBJECT), END))


@dataclass(frozen=True, eq=False, kw_only=True)
class JsonList(CallBody):
    """An array, or objects in a row. Each call is complete at its own closing brace."""

    item: CallBody = field(default_factory=JsonObject)
    array: bool = True
    """Which of the two the template writes."""
    separator: str = "; "
    """What the template writes between objects in a row."""
    gap: str = ""
    """The whitespace that the template writes around them all."""

    @property
    def endings(self) -> tuple[str, ...]:
        return ("}", *self.item.endings)

    def start(self, detector: ToolCallDetector) -> Pattern:
        return _START_OR_EMPTY

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        if not calls.bare and (yield from source.take(EMPTY_LIST)):
            return
        is_array = (yield from source.require(_START))["array"]
        while True:
            yield from self.item.read(source, calls)
            calls.complete()
            after = yield from source.take(_NEXT_IN_ARRAY if is_array else _NEXT_IN_ROW)
            if after is None or after["more"] is None:
                return

    def render(self, call: ToolCall, number: int) -> str:
        return self.item.render(call, number)

    def render_all(self, calls: Sequence[ToolCall]) -> list[str]:
        items = super().render_all(calls)
        text = f"[{', '.join(items)}]" if self.array else self.separator.join(items)
        return [self.gap + text + self.gap]
