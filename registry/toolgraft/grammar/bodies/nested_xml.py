"""Calls whose arguments are elements named by their keys. Objects and arrays nest as elements.

The open elements are a stack. The schema tells an object from an array, and both from text.

state      on                                   it
--------   ----------------------------------   ---------------------------------------------
children   an opening tag                       pushes an object or array, or reads text
           the top element's closing tag        pops it
           the call's closer                    ends the call
text       its closing tag, then another tag    ends, unless that closes a sample inside it
           a damaged closer, or another tag     ends, if no unmatched closer of its own follows
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._damage import initials, lookalikes
from toolgraft.grammar._fuzzy_templates import Fit, fit_template
from toolgraft.grammar._lookahead import Ahead, Nesting, decide, is_mention
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._markup import CallMarkup
from toolgraft.grammar._parts import Part, around, by_name, sequence
from toolgraft.grammar._patterns import END, SPACE, Pattern, chars
from toolgraft.grammar._source import Cut, Malformed, Reading, Source, TooDeep
from toolgraft.grammar._strict_tools import StrictTool
from toolgraft.grammar._templates import MAX_NAME, Fields, fields_of, fill, pattern_of
from toolgraft.grammar._tools import ANY_TYPE, Schema
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.bodies.nested_grammar import NestedGrammar
from toolgraft.grammar.values.containers import Container
from toolgraft.grammar.values.json import MAX_DEPTH
from toolgraft.grammar.values.notation import load
from toolgraft.grammar.values.plain_text import PlainText, render_plain

_END = SPACE + END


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

    def start(self, detector: CallMarkup) -> Pattern:
        return _compile(self).head

    def fit_head(self, ahead: Ahead, at: int, calls: Calls) -> Fit | None:
        def is_followed(end: int, fields: Fields) -> object:
            return _compile(self).tag_at(ahead, end, calls.tools.keys_of(fields["name"]), set())

        return fit_template(self.head, ahead, at, calls.tools.meant_by, is_followed)

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        calls.name((yield from self.read_head(source, calls))["name"])
        yield from _Elements(self, source, calls).read()

    def render(self, call: ToolCall, number: int) -> str:
        return fill(self.head, name=call.name) + self._render(load(call.arguments))

    def grammar(self, tools: Sequence[StrictTool], parallel: bool) -> list[Part]:
        before, after = around(self.head, "name")
        between, grammar = sequence(*after), NestedGrammar(self.prefix, self.item)
        return [*before, by_name({t.name: sequence(between, grammar.arguments(t)) for t in tools})]

    def _render(self, value: object) -> str:
        if not isinstance(value, dict | list):
            return render_plain(value)
        children = value.items() if isinstance(value, dict) else ((self.item, v) for v in value)
        return "".join(
            f"{self.prefix}<{key}>{self._render(child)}{self.prefix}</{key}>"
            for key, child in children
        )


class _Tag(NamedTuple):
    key: str
    closes: bool
    length: int
    is_damaged: bool = False


def _tag(match: re.Match[str] | None) -> _Tag | None:
    return match and _Tag(fields_of(match)["key"], "</" in match[0], len(match[0]))


class _Syntax:
    def __init__(self, body: NestedXml) -> None:
        prefix = self._prefix = body.prefix
        closer = prefix + pattern_of("</{key}>")
        self.head = SPACE + pattern_of(body.head) + (SPACE + prefix).lookahead
        self.tag = SPACE + (prefix + pattern_of("<{key}>") | closer)
        self.leaf_end = closer + self.tag.lookahead
        scrap = chars(rf"[^\s{re.escape(prefix[0])}]", 0, MAX_NAME)
        self.remains_of_a_tag = prefix + scrap + self.tag.lookahead
        self.before_lone_prefix = closer + prefix + chars("[^<]")
        self.in_leaf = Markers([prefix, "</"], lookalikes([prefix]), initials([prefix]))

    def tag_at(self, ahead: Ahead, at: int, opens: set[str], closes: set[str]) -> _Tag | None:
        """A damaged tag must open or close one of these keys."""
        if tag := _tag(ahead.match(self.tag, at)):
            return tag
        prefix, opening, closing = self._prefix, self._prefix + "<{key}>", self._prefix + "</{key}>"
        closer = fit_template(closing, ahead, at, closes.__contains__, lambda *_: True, prefix)
        opener = fit_template(opening, ahead, at, opens.__contains__, one_token=prefix)
        fit = min(filter(None, (closer, opener)), key=lambda fit: fit.cost, default=None)
        return fit and _Tag(fit.fields["key"], fit is closer, fit.end - at, True)

    @lru_cache(maxsize=256)  # noqa: B019 (a format has one instance, which is never freed)
    def nesting(self, key: str) -> Nesting:
        return Nesting([f"{self._prefix}<{key}>"], [f"{self._prefix}</{key}>"])


_compile = cache(_Syntax)


class _Elements:
    """Reads the elements of one call."""

    def __init__(self, body: NestedXml, source: Source, calls: Calls) -> None:
        self._body, self._source, self._syntax = body, source, _compile(body)
        self._calls, self._sink = calls, calls.current.arguments.append
        self._keys, self._stack = [""], [Container(self._sink, calls.schema)]
        closers = calls.markup.call.closers + calls.markup.outer.closers
        self._call_keys = {each.removeprefix(body.prefix).strip("</>") for each in closers}

    def read(self) -> Reading[None]:
        source, keys, stack = self._source, self._keys, self._stack
        while tag := (yield from self._next_tag()):
            if tag.closes and tag.key in self._call_keys and tag.key != keys[-1]:
                break
            source.at += tag.length
            source.repaired |= tag.is_damaged
            if not tag.closes:
                yield from self._open(tag.key, stack[-1].add(tag.key))
            elif tag.key == keys[-1]:
                keys.pop()
                stack.pop().close()
            elif len(stack) == 1:
                source.repaired = True  # a stray closer
            else:
                raise Malformed
        if len(stack) > 1 or (source.repaired and stack[0].lacks_required):
            raise Malformed
        stack[0].close()

    def _next_tag(self) -> Reading[_Tag | None]:
        """None where the model stopped after an argument."""
        source, syntax = self._source, self._syntax
        if tag := _tag((yield from source.match(syntax.tag))):
            return tag
        if (yield from source.match(_END)) and not source.truncated:
            source.repaired = True
            return None
        damaged = yield from decide(source, lambda ahead: self._tag_at(ahead, ahead.start))
        if damaged is None:
            yield from source.expect(syntax.tag)
        return damaged

    def _tag_at(self, ahead: Ahead, at: int) -> _Tag | None:
        parent = self._stack[-1]
        opens = {self._body.item} if parent.is_array else parent.awaited
        return self._syntax.tag_at(ahead, at, opens, {self._keys[-1], *self._call_keys})

    def _open(self, key: str, schema: Schema) -> Reading[None]:
        """Begin an element with children, or read all of one without."""
        containers = sorted((schema.types or ANY_TYPE) & {"array", "object"})
        tag = _tag((yield from self._source.match(self._syntax.tag))) if containers else None
        may_be_a_string = not schema.types or "string" in schema.types
        if tag is None or (tag.closes and may_be_a_string):
            yield from self._read_leaf(key, schema)
            return
        if len(self._stack) == MAX_DEPTH:
            raise TooDeep
        by_item = len(containers) > 1 and not tag.closes  # the schema allows both
        is_array = tag.key == self._body.item if by_item else containers[0] == "array"
        self._keys.append(key)
        self._stack.append(Container(self._sink, schema, is_array))

    def _read_leaf(self, key: str, schema: Schema) -> Reading[None]:
        source, syntax, prefix = self._source, self._syntax, self._body.prefix
        value = PlainText(self._sink, schema.types, schema.strings, len(self._stack))
        depth, has_tags, names_prefix = 0, False, False
        while marker := (yield from source.until(syntax.in_leaf, value.feed)):
            tag = _tag((yield from source.match(syntax.tag))) if marker == prefix else None
            is_own = tag is not None and tag.key == key
            is_closer = is_own and tag is not None and tag.closes
            if tag and is_closer and (yield from source.match(syntax.leaf_end)):
                if not depth or (yield from self._is_last_closer(key, tag.length)):
                    if depth:
                        self._calls.note_merged()
                    source.at += tag.length
                    break
            elif not (depth or names_prefix) and (
                yield from self._ends_damaged(key, marker, value)
            ):
                if has_tags:
                    raise Malformed  # one of those tags was the real end
                break
            if is_closer and not depth and (yield from source.match(syntax.before_lone_prefix)):
                raise Malformed  # the next tag is lost
            if is_own:
                depth = max(0, depth + (-1 if is_closer else 1))
            has_tags |= tag is not None
            names_prefix |= marker == prefix and tag is None
            value.feed(source.skip(source.peek(tag.length if tag else 1)))
        else:
            raise Cut
        if has_tags and schema.types and "string" not in schema.types:
            raise Malformed
        value.close()

    def _is_last_closer(self, key: str, length: int) -> Reading[bool]:
        return (yield from self._syntax.nesting(key).closes_later(self._source, length)) is False

    def _ends_damaged(self, key: str, marker: str, value: PlainText) -> Reading[bool]:
        source, syntax, last = self._source, self._syntax, value.last

        def judge(ahead: Ahead) -> int | None:
            """The length of the closer, or 0 if another tag is in its place."""
            at = ahead.start
            own = syntax.tag_at(ahead, at, set(), {key})
            if own and own.closes and own.key == key and (last or not own.is_damaged):
                end = at + own.length
                at_end = ahead.match(_END, end)
                return own.length if at_end or self._tag_at(ahead, end) else None
            if own is None and (remains := ahead.match(syntax.remains_of_a_tag, at)):
                return remains.end() - at
            return 0 if own and last and not is_mention(last) and own.key != key else None

        # A sentence may end by naming the prefix, and most tags without it are HTML.
        is_mentioned = marker == self._body.prefix and last.endswith(" ")
        if is_mentioned and not (yield from source.match(syntax.tag)):
            return False
        if marker == "</" and not (yield from source.match(_closer_of(key))):
            return False
        length = yield from decide(source, judge)
        if length is None or not (yield from self._is_last_closer(key, length)):
            return False
        source.repair(source.at + length)
        return True


@lru_cache(maxsize=256)
def _closer_of(key: str) -> Markers:
    return Markers([f"</{key}>"])
