"""Calls written as a name in some markup, and then an object of arguments."""

from dataclasses import dataclass
from functools import cache

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._patterns import SPACE, Pattern, either, followed_by, literal, sequence
from toolgraft.grammar._source import Malformed, Reading, Source
from toolgraft.grammar._tags import Spelling
from toolgraft.grammar._templates import Template, fields_of, markers_in, render
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.values.json import read_value
from toolgraft.grammar.values.notation import Notation, load


@dataclass(frozen=True, eq=False, kw_only=True)
class NameThenObject(CallBody):
    head: Spelling = ()
    """A template with a `{name}`, and perhaps an `{id}`. Empty where a header gives the name."""
    tail: Spelling = ()
    notation: Notation | None = None
    """That of the object, if it is not JSON."""

    @property
    def markers(self) -> tuple[str, ...]:
        return markers_in(self.head, self.tail) + (self.notation.markers if self.notation else ())

    def start(self, detector: ToolCallDetector) -> Pattern:
        return _patterns(self, detector)[0]

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        head, tail = _patterns(self, calls.detector)
        if calls.bare and (yield from source.next_char()) == " ":
            raise Malformed  # the opener is a word of its own, as Python's prompt is
        fields = fields_of((yield from source.require(head)))
        if "id" in fields:
            calls.native_id(fields["id"])
        if "name" in fields:
            calls.name(fields["name"])
        sink = calls.current.arguments.append
        if (yield from source.next_char()) == "{":
            yield from (self.notation.read if self.notation else read_value)(source, sink)
        else:
            sink("{}")
        if self.tail:
            yield from source.require(tail)

    def render(self, call: ToolCall, number: int) -> str:
        arguments = self.notation.render(load(call.arguments)) if self.notation else call.arguments
        return render(self.head, name=call.name, number=number + 1) + arguments + render(self.tail)


@cache
def _patterns(body: NameThenObject, detector: ToolCallDetector) -> tuple[Pattern, Pattern]:
    tail = sequence(SPACE, Template(body.tail).pattern)
    no_arguments = tail if body.tail else literal(detector.call.closers)
    follows = followed_by(either(literal("{"), no_arguments))
    return sequence(SPACE, Template(body.head).pattern, SPACE, follows), tail
