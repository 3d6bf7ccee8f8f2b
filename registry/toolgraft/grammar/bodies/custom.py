"""The public API for a syntax that none of the built-in bodies reads.

A plugin says what its syntax looks like, and `ArgumentReader` writes the JSON. The plugin never
sees the buffer, so its result cannot depend on the split, and its arguments are always valid JSON.

A custom syntax may also match ordinary text. So a call that is damaged or has no closer is accepted
only if the tool's schema confirms it: it has every required key, and no other than declared ones.
"""

import json
import re
from abc import abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, lru_cache
from typing import Any

from toolgraft._errors import NoGrammarError, UsageError
from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._damage import CUT, lookalikes, nearest
from toolgraft.grammar._fuzzy_templates import Fit, fit_template
from toolgraft.grammar._lookahead import Ahead, decide
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._markup import CallMarkup
from toolgraft.grammar._parts import Part, around, by_name, sequence
from toolgraft.grammar._patterns import END, SPACE, Pattern, literal
from toolgraft.grammar._source import Cut, Malformed, Matcher, Reading, Source, TooDeep
from toolgraft.grammar._strict_tools import StrictTool
from toolgraft.grammar._templates import (
    MAX_NAME,
    Spelling,
    fields_of,
    fill,
    markers_in,
    pattern_of,
    spellings,
    usual,
)
from toolgraft.grammar._tools import Schema
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.values.containers import Container
from toolgraft.grammar.values.json import MAX_DEPTH, read_scalar, read_value
from toolgraft.grammar.values.notation import load
from toolgraft.grammar.values.plain_text import PlainText, render_json

_MAX_IDLE_STEPS, _TAIL = 1000, 64
_markers = lru_cache(256)(Markers)


@lru_cache(256)
def _pattern(template: Spelling) -> Pattern:
    """Where no markup delimits a field, it is an entire word, so it takes no part of another."""
    texts = (re.sub(r'"{(\w+)}"', r"{\1:quoted_or_word}", text) for text in spellings(template))
    texts = (re.sub(r"{name}\s*\Z", " {name:word} ", text) for text in texts)
    return pattern_of(tuple(text.replace("{key}", "{key:word}") for text in texts))


def _fit(template: Spelling, ahead: Ahead, at: int, *checks: Any) -> Fit | None:
    """A damaged template takes the whitespace after it if an intact one would."""
    fit = fit_template(template, ahead, at, *checks)
    takes_space = re.search(r'(\s|"|{name})\Z', usual(template))
    return fit._replace(end=ahead.past_space(fit.end)) if fit and takes_space else fit


class CustomBody(CallBody):
    """Subclass it, and set `head` and `follows` as class attributes."""

    head: Spelling
    """A template with a `{name}`, for the text before the arguments."""
    follows: Spelling = ()
    """Templates for what may come right after the head, besides the call's closer."""

    @abstractmethod
    def read_arguments(self, reader: "ArgumentReader") -> Reading[None]:
        """A generator that reads from the end of the head to the call's closer."""

    @abstractmethod
    def render_arguments(self, arguments: dict[str, Any]) -> str:
        """The inverse. Numbers come as objects whose `str` is their spelling."""

    def arguments_grammar(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """For strict calling: an xgrammar format for arguments that satisfy this JSON Schema."""
        raise NoGrammarError(f"its reader, {type(self).__name__}, supplies none")

    @staticmethod
    def to_json(value: object) -> str:
        """The JSON text of a value that `render_arguments` was given."""
        return render_json(value)

    @property
    def markers(self) -> tuple[str, ...]:
        return markers_in(self.head, self.follows)

    def start(self, detector: CallMarkup) -> Pattern:
        return _compile(self, detector).start

    def fit_head(self, ahead: Ahead, at: int, calls: Calls) -> Fit | None:
        follows, is_known = _compile(self, calls.markup).follows, calls.tools.meant_by
        return _fit(self.head, ahead, at, is_known, lambda end, _: ahead.match(follows, end))

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        calls.name((yield from self.read_head(source, calls))["name"])
        reader = ArgumentReader(calls, _compile(self, calls.markup))
        if not isinstance(reading := self.read_arguments(reader), Generator):
            raise UsageError(
                "read_arguments must be a generator; use `yield from` with the reader."
            )
        yield from reading
        yield from reader._finish()

    def render(self, call: ToolCall, number: int) -> str:
        return fill(self.head, name=call.name) + self.render_arguments(load(call.arguments))

    def grammar(self, tools: Sequence[StrictTool], parallel: bool) -> list[Part]:
        before, after = around(self.head, "name")
        named = {t.name: sequence(*after, self.arguments_grammar(t.parameters)) for t in tools}
        return [*before, by_name(named)]


class _Syntax:
    def __init__(self, body: CustomBody, markup: CallMarkup) -> None:
        closers, opener = (
            literal(*markup.call.closers, *markup.outer.closers),
            literal(*markup.openers),
        )
        self.call_end = SPACE + (closers if markup.call.closers else closers | opener | END)
        self.follows = (SPACE + _pattern(body.follows) | self.call_end).lookahead
        self.start = SPACE + _pattern(body.head) + self.follows
        self.damaged_closer = lookalikes(markup.call.closers).whole
        self.next_call = opener + self.start


_compile = cache(_Syntax)


class ArgumentReader:
    """Use `yield from` with each method that returns a `Reading`: it may have to wait for text."""

    def __init__(self, calls: Calls, syntax: _Syntax) -> None:
        self._calls, self._source, self._syntax = calls, calls.source, syntax
        self._sink = calls.current.arguments.append
        self._open = [Container(self._sink, calls.schema)]
        self._key: str | None = None
        self._tail = ""  # the end of the last value, if that was unquoted text
        self._position, self._idle_steps = -1, 0

    @property
    def parameters(self) -> list[str]:
        """The tool's parameters, in the order of its schema. Empty if the tool is unknown."""
        return self._calls.schema.keys

    def peek(self) -> Reading[str]:
        """The next character, left unread, or "" at the end of the output."""
        yield from self._match(END)
        return self._source.peek(1)

    def space(self) -> Reading[str]:
        """Read any whitespace. No other method skips it, except where a template has some."""
        self._check_progress()
        return self._source.space()

    def take(self, *texts: str) -> Reading[str]:
        """Read the longest of these texts that is next, and return it. Otherwise return ""."""
        found = yield from self._match(_markers(texts))
        return self._source.skip(found[0]) if found else ""

    def require(self, *texts: str) -> Reading[str]:
        """Like `take`, but the call is malformed without one. A typo in a long one is repaired."""
        if found := (yield from self.take(*texts)):
            return found
        tags = [text for text in texts if len(text) > 4]
        near = yield from decide(self._source, lambda ahead: nearest(ahead, tags, ahead.start))
        if not near or len({each.marker for each in near if each.cost < CUT}) != 1:
            return (yield from self._source.expect(_markers(texts)))[0]  # which raises
        self._source.repair(near[0].end)
        return near[0].marker

    def word(self, characters: str = r"\w") -> Reading[str]:
        """Read up to 256 characters of a regular expression's character class. It may be empty."""
        word = yield from self._source.span(re.compile(characters + "*"), MAX_NAME)
        yield from self.peek()
        return word

    def read_key(self, template: Spelling) -> Reading[str]:
        """Read a template with a `{key}`, and call `key`. Returns "" if that is not next."""
        source, container = self._source, self._open[-1]
        if (yield from source.match(self._syntax.call_end)):
            return ""
        if found := (yield from self._match(_pattern(template))):
            source.skip(found[0])
            return self.key(fields_of(found)["key"])
        is_known = container.awaited.__contains__
        if not container.awaited:
            return ""
        if fit := (yield from decide(source, lambda a: _fit(template, a, a.start, is_known))):
            source.repair(fit.end)
        return self.key(fit.fields["key"]) if fit else ""

    def key(self, key: str) -> str:
        """Give the key of the next value. Each value needs one, except in an array."""
        if self._key is not None or self._open[-1].is_array:
            raise UsageError(f"A reader gave the key {key!r} where it should give a value.")
        self._key = key
        return key

    def json_value(self) -> Reading[None]:
        """Read a JSON value of any kind. Mistakes such as single quotes are repaired."""
        self._begin_value()
        if (yield from self._source.next_char()) in "{[\"'":
            yield from read_value(self._source, self._sink, len(self._open))
        else:
            yield from read_scalar(self._source, self._sink, may_end=True)

    def text_value(
        self, *ends: str, escapes: Mapping[str, str] | None = None, quoted: bool = False
    ) -> Reading[None]:
        """Read text up to one of `ends`, left unread; "" among them is the end of the output.

        `escapes` maps each escape to its text. Unless `quoted`, the schema gives the type.
        """
        source, schema, escapes = self._source, self._begin_value(), escapes or {}
        types = {"string"} if quoted else schema.types
        value = PlainText(self._sink, types, schema.strings, len(self._open))
        markup = self._calls.markup
        stops = _markers((*filter(None, ends), *escapes, *(() if quoted else markup.call.openers)))

        def feed(text: str) -> None:
            self._tail = "" if quoted else (self._tail + text[-_TAIL:])[-_TAIL:]
            value.feed(text)

        while (marker := (yield from source.until(stops, feed))) and marker not in ends:
            if marker not in escapes and (yield from source.match(self._syntax.next_call)):
                raise Malformed  # outside quotes, this means that the value was never ended
            feed(escapes.get(marker, source.skip(marker)))
        if marker is None and (source.truncated or markup.call.closers or "" not in ends):
            raise Cut
        value.close()

    def value(self, value: str | float | bool | None) -> None:
        """Give a value that the syntax spells as a constant, such as True for a flag."""
        self._begin_value()
        self._sink(json.dumps(value, ensure_ascii=False, allow_nan=False))

    def array(self) -> AbstractContextManager[None]:
        """`with reader.array():` makes the values inside it one array."""
        return self._nested(is_array=True)

    def object(self) -> AbstractContextManager[None]:
        """`with reader.object():` makes the keys and values inside it one object."""
        return self._nested(is_array=False)

    @contextmanager
    def _nested(self, is_array: bool) -> Iterator[None]:
        if len(self._open) == MAX_DEPTH:
            raise TooDeep
        self._open.append(Container(self._sink, self._begin_value(), is_array))
        yield
        self._close()

    def _finish(self) -> Reading[None]:
        source, arguments = self._source, self._open[0]
        is_closed = yield from source.match(self._syntax.call_end)
        is_confirmed = not (arguments.lacks_required or arguments.has_unexpected_key)
        if (source.repaired or not is_closed) and not is_confirmed:
            raise Malformed
        if not is_closed and self._syntax.damaged_closer.search(self._tail):
            raise Malformed  # the closer has become part of the value
        # A leftover word before the closer would pass for a call with no opener.
        head = None if is_closed else (yield from source.match(self._syntax.start))
        if head and not self._calls.tools.meant_by(fields_of(head)["name"]):
            raise Malformed
        self._close()

    def _close(self) -> None:
        if self._key is not None:
            raise UsageError(f"A reader gave the key {self._key!r} and no value.")
        self._open.pop().close()

    def _begin_value(self) -> Schema:
        self._check_progress()
        key, self._key, self._tail = self._key, None, ""
        if key is None and not self._open[-1].is_array:
            raise UsageError("A reader gave a value with no key; call `key` or `read_key` first.")
        return self._open[-1].add(key or "")

    def _match(self, markup: Matcher) -> Reading[re.Match[str] | None]:
        source = self._source
        self._check_progress()
        found = yield from source.match(markup)
        if source.truncated and (source.exhausted or markup.is_partial(source.text, source.at)):
            source.at = len(source.text)
            raise Cut  # more arguments may have been coming
        return found

    def _check_progress(self) -> None:
        """A loop that waits for text that never comes must not hang a server."""
        position = self._source.position
        self._idle_steps = self._idle_steps + 1 if position == self._position else 0
        self._position = position
        if self._idle_steps > _MAX_IDLE_STEPS:
            raise Malformed
