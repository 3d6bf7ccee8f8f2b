"""Calls whose arguments are elements named by their keys. Objects and arrays nest as elements.

Text ends at its own closing tag. Where that is damaged or missing, or the text holds a sample with
the same tag, it ends only if no such closer is left over further on.
"""

import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from toolgraft._events import ToolCall
from toolgraft.grammar._ahead import Ahead, Nesting, decide, is_mention
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._loose import Fields, Fit, LooseTemplate
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import (
    END,
    SPACE,
    Pattern,
    either,
    followed_by,
    literal,
    repeated,
    sequence,
)
from toolgraft.grammar._schema import Schema
from toolgraft.grammar._slips import initials, lookalikes
from toolgraft.grammar._source import Cut, Malformed, Reading, Sink, Source, TooDeep
from toolgraft.grammar._templates import MAX_NAME, Template, fields_of, render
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

    def start(self, detector: ToolCallDetector) -> Pattern:
        return _grammar(self).head

    def loose_head(self, ahead: Ahead, at: int, calls: Calls) -> Fit | None:
        return _grammar(self).damaged_head(ahead, at, calls)

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        grammar = _grammar(self)
        if head := (yield from source.take(grammar.head)):
            fields = fields_of(head)
        else:
            fields = yield from self.read_loose_head(source, calls)
        calls.name(fields["name"])
        yield from _Elements(self, source, calls).read()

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
    given: set[str] = field(default_factory=set)

    def add(self, key: str, sink: Sink) -> Schema:
        """Begin a child, and return its schema."""
        sink((", " if self.children else "") + ("" if self.is_array else f"{quote(key)}: "))
        self.children += 1
        if key in self.schema.declared:
            self.given.add(key)
        return self.schema.item(self.children - 1) if self.is_array else self.schema.member(key)


class _Tag(NamedTuple):
    key: str
    closes: bool
    length: int
    is_damaged: bool


class _Grammar:
    def __init__(self, body: NestedXml) -> None:
        prefix = self._prefix = body.prefix
        opener, closer = (
            sequence(literal([prefix]), Template(tag).pattern) for tag in ("<{key}>", "</{key}>")
        )
        self.head = sequence(
            SPACE, Template(body.head).pattern, followed_by(SPACE, literal([prefix]))
        )
        self.tag = sequence(SPACE, either(opener, closer))
        self.leaf_end = sequence(closer, followed_by(self.tag))
        scrap = repeated(rf"[^\s{re.escape(prefix[0])}]", 0, MAX_NAME)
        self.remains_of_a_tag = sequence(literal([prefix]), scrap, followed_by(self.tag))
        self.before_lone_prefix = sequence(closer, literal([prefix]), repeated("[^<]", 1, 1))
        self.in_leaf = Markers([prefix, "</"], lookalikes([prefix]), initials([prefix]))
        self.end_of_output = sequence(SPACE, END)
        self._loose_head = LooseTemplate(body.head)
        self._loose_opener = LooseTemplate(prefix + "<{key}>", prefix)
        self._loose_closer = LooseTemplate(prefix + "</{key}>", prefix)

    def damaged_head(self, ahead: Ahead, at: int, calls: Calls) -> Fit | None:
        def is_followed(end: int, fields: Fields) -> object:
            keys = calls.tools.schema(calls.tools.meant_by(fields["name"]) or "").declared
            return self.tag_at(ahead, end, keys, set())

        return self._loose_head.fit(ahead, at, calls.tools.meant_by, is_followed)

    def tag_at(self, ahead: Ahead, at: int, opens: set[str], closes: set[str]) -> _Tag | None:
        """A damaged tag must open or close one of these keys."""
        if tag := ahead.match(self.tag, at):
            return _Tag(fields_of(tag)["key"], "</" in tag[0], tag.end() - at, False)
        closer = self._loose_closer.fit(ahead, at, closes.__contains__, lambda end, _: True)
        opener = self._loose_opener.fit(ahead, at, opens.__contains__)
        fit = min(filter(None, (closer, opener)), key=lambda fit: fit.cost, default=None)
        return fit and _Tag(fit.fields["key"], fit is closer, fit.end - at, True)

    @lru_cache(maxsize=256)  # noqa: B019 (there is one grammar for each format, for good)
    def nesting(self, key: str) -> Nesting:
        return Nesting([f"{self._prefix}<{key}>"], [f"{self._prefix}</{key}>"])


_grammar = cache(_Grammar)


class _Elements:
    """Reads the elements of one call."""

    def __init__(self, body: NestedXml, source: Source, calls: Calls) -> None:
        self._body, self._source, self._grammar = body, source, _grammar(body)
        self._calls, self._sink = calls, calls.current.arguments.append
        self._stack = [_Element("", calls.schema, is_array=False)]
        closers = calls.detector.call.closers + calls.detector.outer.closers
        self._call_keys = {each.removeprefix(body.prefix).strip("</>") for each in closers}

    def read(self) -> Reading[None]:
        source, sink, stack = self._source, self._sink, self._stack
        sink("{")
        while tag := (yield from self._next_tag()):
            if tag.closes and tag.key in self._call_keys and tag.key != stack[-1].key:
                break
            source.at += tag.length
            source.repaired |= tag.is_damaged
            if not tag.closes:
                yield from self._open(tag.key, stack[-1].add(tag.key, sink))
            elif tag.key == stack[-1].key:
                sink("]" if stack.pop().is_array else "}")
            elif len(stack) == 1:
                source.repaired = True  # a stray closer
            else:
                raise Malformed
        if len(stack) > 1 or (
            source.repaired and not self._calls.schema.required <= stack[0].given
        ):
            raise Malformed
        sink("}")

    def _next_tag(self) -> Reading[_Tag | None]:
        """None where the model stopped after an argument."""
        source, grammar = self._source, self._grammar
        if tag := (yield from source.match(grammar.tag)):
            return _Tag(fields_of(tag)["key"], "</" in tag[0], len(tag[0]), False)
        if (yield from source.match(grammar.end_of_output)) and not source.truncated:
            source.repaired = True
            return None
        damaged = yield from decide(source, lambda ahead: self._tag_at(ahead, ahead.start))
        if damaged is None:
            yield from source.expect(grammar.tag)
        return damaged

    def _tag_at(self, ahead: Ahead, at: int) -> _Tag | None:
        parent = self._stack[-1]
        opens = {self._body.item} if parent.is_array else parent.schema.declared - parent.given
        return self._grammar.tag_at(ahead, at, opens, {parent.key, *self._call_keys})

    def _open(self, key: str, schema: Schema) -> Reading[None]:
        """Begin an element with children, or read all of one without."""
        containers = [kind for kind in _EMPTY if kind in schema.types or not schema.types]
        tag = (yield from self._source.match(self._grammar.tag)) if containers else None
        closes = tag is not None and "</" in tag[0]
        is_empty = tag and closes and schema.types and "string" not in schema.types
        if tag is None or (closes and not is_empty):
            yield from self._read_leaf(key, schema)
            return
        if len(self._stack) == MAX_DEPTH:
            raise TooDeep
        by_item = len(containers) > 1 and not closes
        is_array = fields_of(tag)["key"] == self._body.item if by_item else containers[0] == "array"
        self._sink("[" if is_array else "{")
        self._stack.append(_Element(key, schema, is_array))

    def _read_leaf(self, key: str, schema: Schema) -> Reading[None]:
        source, grammar, prefix = self._source, self._grammar, self._body.prefix
        value = UntypedValue(self._sink, schema.types, schema.strings, len(self._stack))
        depth, has_tags, names_prefix = 0, False, False
        while marker := (yield from source.until(grammar.in_leaf, value.feed)):
            tag = (yield from source.match(grammar.tag)) if marker == prefix else None
            is_own = tag is not None and fields_of(tag)["key"] == key
            closes = tag is not None and "</" in tag[0]
            if tag and is_own and closes and (yield from source.match(grammar.leaf_end)):
                if (
                    not depth
                    or (yield from grammar.nesting(key).closes_later(source, len(tag[0]))) is False
                ):
                    if depth:
                        self._calls.note_swallowed()
                    source.skip(tag[0])
                    break
            elif not (depth or names_prefix) and (
                yield from self._ends_though_damaged(key, marker, value.last)
            ):
                if has_tags:
                    raise Malformed  # one of them was the end
                break
            if (
                is_own
                and closes
                and not depth
                and (yield from source.match(grammar.before_lone_prefix))
            ):
                raise Malformed  # the next tag is lost
            if is_own:
                depth = max(0, depth + (-1 if closes else 1))
            has_tags |= tag is not None
            names_prefix |= marker == prefix and tag is None
            text = tag[0] if tag else marker[0]
            source.skip(text)
            value.feed(text)
        else:
            raise Cut
        if has_tags and schema.types and "string" not in schema.types:
            raise Malformed
        value.close()

    def _ends_though_damaged(self, key: str, marker: str, last: str) -> Reading[bool]:
        source, grammar = self._source, self._grammar

        def judge(ahead: Ahead) -> int | None:
            """The length of the closer, or 0 if another tag stands in its place."""
            at = ahead.start
            own = grammar.tag_at(ahead, at, set(), {key})
            if own and own.closes and own.key == key and (last or not own.is_damaged):
                end = at + own.length
                at_end = ahead.match(grammar.end_of_output, end)
                return own.length if at_end or self._tag_at(ahead, end) else None
            if own is None and (remains := ahead.match(grammar.remains_of_a_tag, at)):
                return remains.end() - at
            return 0 if own and last and not is_mention(last) and own.key != key else None

        # A sentence may end by naming the prefix, and most tags without it are HTML.
        if (
            marker == self._body.prefix
            and last.endswith(" ")
            and not (yield from source.match(grammar.tag))
        ):
            return False
        if marker == "</" and not (yield from source.match(_closer_of(key))):
            return False
        length = yield from decide(source, judge)
        if (
            length is None
            or (yield from grammar.nesting(key).closes_later(source, length)) is not False
        ):
            return False
        source.repair(source.at + length)
        return True


@lru_cache(maxsize=256)
def _closer_of(key: str) -> Markers:
    return Markers([f"</{key}>"])
