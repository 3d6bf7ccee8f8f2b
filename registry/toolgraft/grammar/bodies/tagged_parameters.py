"""Calls whose arguments each stand between tags, as plain text."""

import re
from collections.abc import Set
from dataclasses import dataclass

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._patterns import Pattern
from toolgraft.grammar._schema import ANY_TYPE, Schema
from toolgraft.grammar._source import Cut, Malformed, Reading, Source
from toolgraft.grammar._tags import NO_TAGS, Spelling, Tags, spellings
from toolgraft.grammar._templates import fields_of, markers_in, render
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.bodies.tagged_grammar import TaggedGrammar, compile_grammar
from toolgraft.grammar.values.json import quote
from toolgraft.grammar.values.notation import load, type_of
from toolgraft.grammar.values.untyped import JSON_STRING, UntypedValue, render_untyped

_ANY_JSON = ANY_TYPE | {JSON_STRING}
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
        head: re.Match[str] | None = yield from source.require(grammar.start)
        while head:
            name = fields_of(head).get("name") or calls.current.name or ""
            # As in: "a call stands between <call> and </call>".
            is_word = head[0] == f" {name} " and name not in calls.tools.parameters
            if is_word and not (yield from source.match(grammar.parameter)):
                raise Malformed
            calls.name(name)
            if head[0].endswith("/>"):
                calls.current.arguments.append("{}")
            else:
                yield from self._read_parameters(source, calls, grammar, calls.tools.schema(name))
                if not self.tail:
                    return
                yield from source.take(grammar.tail)
            calls.complete()
            head = (yield from source.take(grammar.start)) if self.tail else None

    def _read_parameters(
        self, source: Source, calls: Calls, grammar: TaggedGrammar, schema: Schema
    ) -> Reading[None]:
        sink, before = calls.current.arguments.append, ""
        given: set[str] = set()
        sink("{")
        while opener := (yield from source.take(grammar.parameter)):
            fields = fields_of(opener)
            key, member = fields["key"], schema.member(fields["key"])
            if key in schema.declared:
                given.add(key)
            sink(f"{before}{quote(key)}: ")
            value = UntypedValue(sink, _types(fields, member), member.strings, depth=1)
            yield from self._read_value(source, grammar, value, schema, given)
            before = ", "
        # Where the stop token is the only closer, these are the only signs of a cut.
        at_end = source.ended and (yield from source.match(grammar.end_of_output))
        if at_end and (source.truncated or not schema.required <= given):
            raise Cut
        sink("}")

    def _read_value(
        self,
        source: Source,
        grammar: TaggedGrammar,
        value: UntypedValue,
        schema: Schema,
        given: Set[str],
    ) -> Reading[None]:
        is_quoted = self.quoting.openers and (yield from source.take(grammar.quoting))
        ending = grammar.quoted if is_quoted else grammar.plain
        if self.framing and (yield from source.next_char()) == self.framing:
            source.skip(self.framing)
        while marker := (yield from source.until(ending.markers, value.feed)):
            if marker in grammar.parameter_lines:
                opener = yield from source.match(grammar.parameter)
                key = fields_of(opener)["key"] if opener else ""
                ends = key in schema.declared and key not in given
            else:
                end = yield from source.match(ending.pattern)
                ends = end is not None and not (source.truncated and end["guess"] is not None)
            if not ends or marker in ending.closers:
                source.skip(marker)
            if ends:
                value.close()
                return
            value.feed(marker)
        raise Cut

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


def _types(fields: dict[str, str], schema: Schema) -> Set[str]:
    if "is_string" in fields:
        return set() if fields["is_string"].lower() == "true" else _ANY_JSON
    if "type" in fields:
        return set() if fields["type"] == "string" else _ANY_JSON
    return schema.types
