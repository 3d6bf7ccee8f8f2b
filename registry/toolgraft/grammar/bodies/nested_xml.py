"""Calls whose arguments are elements named by their keys. Objects and arrays nest as elements."""

from dataclasses import dataclass
from functools import cache

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import SPACE, either, followed_by, literal, sequence
from toolgraft.grammar._schema import Schema
from toolgraft.grammar._source import Cut, Malformed, Reading, Sink, Source, TooDeep
from toolgraft.grammar._templates import Template, fields_of, render
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.values.json import MAX_DEPTH, quote
from toolgraft.grammar.values.notation import load
from toolgraft.grammar.values.untyped import UntypedValue, render_untyped

_EMPTY = {"array": "[]", "object": "{}"}


@dataclass(frozen=True, eq=False, kw_only=True)
class NestedXml(CallBody):
    head: str
    """A template with a `{name}`."""
    prefix: str
    """The marker before every tag."""
    item: str = "item"
    """The element for each entry of an array."""

    @property
    def markers(self) -> tuple[str, ...]:
        return (self.prefix,)

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        grammar = _grammar(self)
        name = fields_of((yield from source.require(grammar.head)))["name"]
        calls.name(name)
        sink = calls.current.arguments.append
        sink("{")
        stack = [_Element("", calls.tools.schema(name), is_array=False)]
        while True:
            tag = yield from source.expect(grammar.tag)
            key, parent = fields_of(tag)["key"], stack[-1]
            if "</" not in tag[0]:
                source.skip(tag[0])
                schema = parent.add(key, sink)
                if child := (yield from self._open(source, sink, key, schema, len(stack))):
                    stack.append(child)
            elif len(stack) == 1:
                if (
                    tag[0].lstrip()
                    not in calls.detector.call.closers + calls.detector.outer.closers
                ):
                    raise Malformed
                sink("}")
                return
            elif key == parent.key:
                source.skip(tag[0])
                sink("]" if stack.pop().is_array else "}")
            else:
                raise Malformed

    def _open(
        self, source: Source, sink: Sink, key: str, schema: Schema, depth: int
    ) -> Reading["_Element | None"]:
        """Begin an element with children, or read all of one without."""
        grammar = _grammar(self)
        containers = [kind for kind in _EMPTY if kind in schema.types or not schema.types]
        tag = (yield from source.match(grammar.tag)) if containers else None
        closes = tag is not None and "</" in tag[0]
        is_empty = tag and closes and schema.types and "string" not in schema.types
        if tag is None or (closes and not is_empty):
            yield from _read_leaf(source, grammar, sink, key, schema, depth)
            return None
        if depth == MAX_DEPTH:
            raise TooDeep
        by_item = len(containers) > 1 and not closes
        is_array = fields_of(tag)["key"] == self.item if by_item else containers[0] == "array"
        sink("[" if is_array else "{")
        return _Element(key, schema, is_array)

    def render(self, call: ToolCall, number: int) -> str:
        return render(self.head, name=call.name) + self._render(load(call.arguments))

    def _render(self, value: object) -> str:
        if not isinstance(value, dict | list):
            return render_untyped(value)
        children = value.items() if isinstance(value, dict) else ((self.item, v) for v in value)
        return "".join(
            f"{self.prefix}<{key}>{self._render(child)}{self.prefix}</{key}>"
            for key, child in children
        )


@dataclass
class _Element:
    key: str
    schema: Schema
    is_array: bool
    children: int = 0

    def add(self, key: str, sink: Sink) -> Schema:
        """Begin a child, and return its schema."""
        sink((", " if self.children else "") + ("" if self.is_array else f"{quote(key)}: "))
        self.children += 1
        return self.schema.item(self.children - 1) if self.is_array else self.schema.member(key)


class _Grammar:
    def __init__(self, body: NestedXml) -> None:
        prefix = literal([body.prefix])
        opener, closer = (
            sequence(prefix, Template(tag).pattern) for tag in ("<{key}>", "</{key}>")
        )
        self.head = sequence(SPACE, Template(body.head).pattern, followed_by(SPACE, prefix))
        self.tag = sequence(SPACE, either(opener, closer))
        self.closer_start = Markers([body.prefix + "</"])
        self.leaf_end = sequence(closer, followed_by(self.tag))


_grammar = cache(_Grammar)


def _read_leaf(
    source: Source, grammar: _Grammar, sink: Sink, key: str, schema: Schema, depth: int
) -> Reading[None]:
    value = UntypedValue(sink, schema.types, schema.strings, depth)
    while marker := (yield from source.until(grammar.closer_start, value.feed)):
        end = yield from source.match(grammar.leaf_end)
        if end and fields_of(end)["key"] == key:
            source.skip(end[0])
            value.close()
            return
        source.skip(marker)
        value.feed(marker)
    raise Cut
