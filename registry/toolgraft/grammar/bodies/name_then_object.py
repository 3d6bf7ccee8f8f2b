"""Calls written as a name in some markup (the head), an object of arguments, and perhaps a tail."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._fuzzy_templates import Fit, fit_template
from toolgraft.grammar._lookahead import Ahead, decide
from toolgraft.grammar._markup import CallMarkup
from toolgraft.grammar._parts import BREAKS, Part, around, by_name, filled, sequence
from toolgraft.grammar._patterns import SPACE, Pattern, literal
from toolgraft.grammar._source import Malformed, Reading, Source
from toolgraft.grammar._strict_tools import StrictTool
from toolgraft.grammar._templates import Fields, Spelling, fill, markers_in, pattern_of, usual
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.values.json import read_arguments
from toolgraft.grammar.values.notation import Notation, load
from toolgraft.grammar.values.strict_notation import NotatedValues


@dataclass(frozen=True, eq=False, kw_only=True)
class NameThenObject(CallBody):
    head: Spelling = ()
    """A template with a `{name}`, and perhaps an `{id}`. Empty where a header gives the name."""
    tail: Spelling = ()
    notation: Notation | None = None
    """The notation of the object, if it is not JSON."""

    @property
    def markers(self) -> tuple[str, ...]:
        return markers_in(self.head, self.tail) + (self.notation.markers if self.notation else ())

    def start(self, detector: CallMarkup) -> Pattern:
        return _compile(self, detector).head

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        syntax = _compile(self, calls.markup)
        if calls.bare and (yield from source.next_char()) == " ":
            raise Malformed  # the opener is a word of its own, as Python's prompt is
        fields = yield from self.read_head(source, calls)
        if "id" in fields:
            calls.native_id(fields["id"])
        if "name" in fields:
            calls.name(fields["name"])
        sink = calls.current.arguments.append
        if (yield from source.next_char()) not in '{"':
            sink("{}")
            if self.tail:
                yield from source.expect(syntax.tail)
        elif self.notation:
            yield from self.notation.within(calls).read(source, sink)
        else:
            yield from read_arguments(source, sink)
        if self.tail and not (yield from source.take(syntax.tail)):
            yield from self._read_damaged_tail(source, syntax.tail)

    def _read_damaged_tail(self, source: Source, tail: Pattern) -> Reading[None]:
        """The arguments are complete, so the tail may be missing, unless text is in its place."""

        def judge(ahead: Ahead) -> Fit | None:
            def is_followed(at: int, fields: Fields) -> bool:
                return ahead.char(ahead.past_space(at)) in ("", "<", "]")

            return fit_template(self.tail, ahead, ahead.start, bool, is_followed)

        if fit := (yield from decide(source, judge)):
            source.repair(fit.end)
        elif source.truncated and tail.is_partial(source.text, source.at):
            source.repair(len(source.text))
        else:
            raise Malformed

    def fit_head(self, ahead: Ahead, at: int, calls: Calls) -> Fit | None:
        def is_followed(end: int, fields: Fields) -> object:
            has_none = ahead.char(ahead.past_space(end)) not in ("{", '"')
            lacks_arguments = has_none and calls.tools.keys_of(fields.get("name", ""))
            return not lacks_arguments and ahead.match(_compile(self, calls.markup).follows, end)

        fit = fit_template(self.head, ahead, at, calls.tools.meant_by, is_followed)
        return fit and fit._replace(end=ahead.past_space(fit.end))

    def render(self, call: ToolCall, number: int) -> str:
        arguments = self.notation.render(load(call.arguments)) if self.notation else call.arguments
        return fill(self.head, name=call.name, number=number + 1) + arguments + fill(self.tail)

    def grammar(self, tools: Sequence[StrictTool], parallel: bool) -> list[Part]:
        before, after = around(self.head, "name")
        between, notation = sequence(*after, BREAKS), self.notation
        arguments = NotatedValues(notation).arguments if notation else StrictTool.json_arguments
        named = by_name({tool.name: sequence(between, arguments(tool)) for tool in tools})
        return [*before, named, *filled(usual(self.tail))]


class _Syntax:
    def __init__(self, body: NameThenObject, markup: CallMarkup) -> None:
        self.tail = SPACE + pattern_of(body.tail)
        no_arguments = self.tail if body.tail else literal(*markup.call.closers)
        starts = literal("{") if body.notation else literal("{", '"{')
        self.follows = SPACE + (starts | no_arguments).lookahead
        self.head = SPACE + pattern_of(body.head) + self.follows


_compile = cache(_Syntax)
