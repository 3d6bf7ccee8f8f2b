"""Calls whose arguments each stand between tags, as plain text."""

import re
from dataclasses import dataclass

from toolgraft._events import ToolCall
from toolgraft.grammar._ahead import Ahead
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._loose import Fields, Fit
from toolgraft.grammar._patterns import Pattern
from toolgraft.grammar._source import Malformed, Reading, Source
from toolgraft.grammar._tags import NO_TAGS, Spelling, Tags, spellings
from toolgraft.grammar._templates import fields_of, markers_in, render
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.bodies.tagged_grammar import compile_grammar
from toolgraft.grammar.bodies.tagged_values import TaggedValues
from toolgraft.grammar.values.notation import load, type_of
from toolgraft.grammar.values.untyped import render_untyped

_NEEDS_QUOTING = re.compile("[<&\n]")


@dataclass(frozen=True, eq=False, kw_only=True)
class TaggedParameters(CallBody):
    head: Spelling = ()
    """A template with a `{name}`. Empty where a header gives the name."""
    parameter: Tags
    """The opener is a template with a `{key}`. A `{type}` or `{is_string}` in it gives the value's
    type; without one, the tool's schema does."""
    tail: Spelling = ()
    """What closes the head's element, where the call's closer does not."""
    framing: str = ""
    """The character that the template writes on each side of a value. It is markup."""
    gap: str = ""
    """The whitespace that the template writes between parameters."""
    quoting: Tags = NO_TAGS
    """Tags that the template puts around a string with markup or line breaks in it."""

    @property
    def markers(self) -> tuple[str, ...]:
        return markers_in(self.head, self.parameter.markers, self.tail)

    @property
    def endings(self) -> tuple[str, ...]:
        return ("/>", *spellings(self.tail))

    def start(self, detector: ToolCallDetector) -> Pattern:
        return compile_grammar(self, detector, False).start

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        grammar = compile_grammar(self, calls.detector, calls.in_section)
        head = yield from source.take(grammar.start)
        if head is None:
            fields = yield from self.read_loose_head(source, calls)
            calls.name(fields.get("name") or calls.current.name or "")
        while True:
            if head:
                name = fields_of(head).get("name") or calls.current.name or ""
                # As in: "a call stands between <call> and </call>".
                is_word = head[0] == f" {name} " and name not in calls.tools.parameters
                if is_word and not (yield from source.match(grammar.parameter)):
                    raise Malformed
                calls.name(name)
            if head and head[0].endswith("/>"):
                calls.current.arguments.append("{}")
            else:
                yield from TaggedValues(source, calls, grammar, calls.schema).read()
                if not self.tail or not (yield from source.take(grammar.tail)):
                    return
            calls.complete()
            if not (self.tail and (head := (yield from source.take(grammar.start)))):
                return

    def loose_head(self, ahead: Ahead, at: int, calls: Calls) -> Fit | None:
        grammar, tools = compile_grammar(self, calls.detector, calls.in_section), calls.tools

        def is_followed(end: int, fields: Fields) -> bool:
            name = tools.meant_by(fields.get("name") or calls.current.name or "") or ""
            if grammar.opener_at(ahead, end, tools.schema(name).declared):
                return True
            pieces = grammar.debris.pieces(ahead, end)
            return any(each.marker in grammar.debris.closers for each in pieces)

        return grammar.loose_head.fit(ahead, at, tools.meant_by, is_followed)

    def render(self, call: ToolCall, number: int) -> str:
        parts = [render(self.head, name=call.name, number=number + 1)]
        for key, value in load(call.arguments).items():
            text, kind = render_untyped(value), type_of(value)
            if kind == "string" and _NEEDS_QUOTING.search(text):
                text = self.quoting.open + text + self.quoting.close
            is_string = str(kind == "string").lower()
            opener = render(self.parameter.open, key=key, type=kind, is_string=is_string)
            parts.append(opener + self.framing + text + self.framing + self.parameter.close)
        return self.gap.join([*parts, render(self.tail)]) if self.head else self.gap.join(parts[1:])
