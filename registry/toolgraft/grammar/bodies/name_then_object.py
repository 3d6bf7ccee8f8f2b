"""Calls written as a name in some markup, and then an object of arguments."""

from dataclasses import dataclass
from functools import cache, cached_property

from toolgraft._events import ToolCall
from toolgraft.grammar._ahead import Ahead, decide
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._loose import Fields, Fit, LooseTemplate
from toolgraft.grammar._patterns import SPACE, Pattern, either, followed_by, literal, sequence
from toolgraft.grammar._source import Malformed, Reading, Source
from toolgraft.grammar._tags import Spelling
from toolgraft.grammar._templates import Template, fields_of, markers_in, render
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.values.json import read_arguments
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
        return _grammar(self, detector).head

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        grammar = _grammar(self, calls.detector)
        if calls.bare and (yield from source.next_char()) == " ":
            raise Malformed  # the opener is a word of its own, as Python's prompt is
        if head := (yield from source.take(grammar.head)):
            fields = fields_of(head)
        else:
            fields = yield from self.read_loose_head(source, calls)
        if "id" in fields:
            calls.native_id(fields["id"])
        if "name" in fields:
            calls.name(fields["name"])
        sink = calls.current.arguments.append
        if (yield from source.next_char()) not in '{"':
            sink("{}")
            if self.tail:
                yield from source.expect(grammar.tail)
        elif self.notation:
            yield from self.notation.within(calls).read(source, sink)
        else:
            yield from read_arguments(source, sink)
        if self.tail and not (yield from source.take(grammar.tail)):
            yield from _read_damaged_tail(source, grammar)

    def loose_head(self, ahead: Ahead, at: int, calls: Calls) -> Fit | None:
        grammar = _grammar(self, calls.detector)
        tools = calls.tools

        def is_followed(end: int, fields: Fields) -> object:
            takes_some = tools.schema(tools.meant_by(fields.get("name", "")) or "").declared
            has_none = ahead.char(ahead.past_space(end)) not in ("{", '"')
            return not (takes_some and has_none) and ahead.match(grammar.follows, end)

        fit = grammar.loose_head.fit(ahead, at, tools.meant_by, is_followed)
        return fit and fit._replace(end=ahead.past_space(fit.end))

    def render(self, call: ToolCall, number: int) -> str:
        arguments = self.notation.render(load(call.arguments)) if self.notation else call.arguments
        return render(self.head, name=call.name, number=number + 1) + arguments + render(self.tail)


class _Grammar:
    def __init__(self, body: NameThenObject, detector: ToolCallDetector) -> None:
        self._body = body
        self.tail = sequence(SPACE, Template(body.tail).pattern)
        no_arguments = self.tail if body.tail else literal(detector.call.closers)
        starts = ("{",) if body.notation else ("{", '"{')
        self.follows = sequence(SPACE, followed_by(either(literal(starts), no_arguments)))
        self.head = sequence(SPACE, Template(body.head).pattern, self.follows)

    @cached_property
    def loose_head(self) -> LooseTemplate:
        return LooseTemplate(self._body.head)

    @cached_property
    def loose_tail(self) -> LooseTemplate:
        return LooseTemplate(self._body.tail)


_grammar = cache(_Grammar)


def _read_damaged_tail(source: Source, grammar: _Grammar) -> Reading[None]:
    """The arguments are complete, so it may be missing too, unless text stands in its place."""

    def judge(ahead: Ahead) -> Fit | None:
        def is_followed(at: int, fields: Fields) -> bool:
            return ahead.char(ahead.past_space(at)) in ("", "<", "]")

        return grammar.loose_tail.fit(ahead, ahead.start, bool, is_followed)

    if fit := (yield from decide(source, judge)):
        source.repair(fit.end)
    elif source.truncated and grammar.tail.is_half(source.text, source.at):
        source.repair(len(source.text))
    else:
        raise Malformed
