"""A notation with bare keys, whose strings are between two delimiters and have no escapes.

The same marker opens and closes a string, so its neighbors tell which it does:

in a string, on                                  it
----------------------------------------------   ------------------------------------------
a delimiter before `,` `}` or `]`                ends, unless that closes a sample inside it
a delimiter after `:` `,` or `[`                 counts the start of a string in a sample
the tool's next key, or the end of the call      ends there, if no unmatched closer follows
"""

import re
from copy import copy
from functools import cache
from typing import ClassVar

from toolgraft.grammar._calls import Calls
from toolgraft.grammar._damage import CUT, nearest
from toolgraft.grammar._lookahead import Ahead, decide, is_mention, look_ahead
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._markup import Tags
from toolgraft.grammar._parts import WORD, Format, sequence, text_until
from toolgraft.grammar._patterns import END, SPACE, chars, literal
from toolgraft.grammar._source import Cut, Malformed, Reading, Sink, Source
from toolgraft.grammar._strict_tools import Node, StrictTool
from toolgraft.grammar._templates import MAX_NAME
from toolgraft.grammar.values.json import MAX_SCALAR, SCALAR, WORDS
from toolgraft.grammar.values.notation import Notation
from toolgraft.grammar.values.strict_strings import string_text
from toolgraft.grammar.values.strings import quote, read_string

_KEY_CHARACTERS = re.compile(r'[^:,"<{}\[\]\n]*')
_BARE_CHARACTERS = re.compile(r'[^,"<{}\[\]\n]*')
_NEXT_KEY = "," + chars(r"\w", 1, 64).named("key") + ":"
_BEFORE_A_VALUE = (":", ",", "[")


class _Syntax:
    def __init__(self, delimiter: str, call: Tags) -> None:
        self.delimiter, self.delimiters = delimiter, Markers([delimiter])
        first, whole = re.escape(delimiter[0]), re.escape(delimiter)
        # Most strings are short and leave no doubt. If all of one has arrived, it is one step.
        self.plain_string = re.compile(rf"{whole}([^,}}{first}]{{1,512}}){whole}(?=[,}}\]])")
        self.headless = literal(delimiter[1:])
        self.key_end = delimiter + SPACE + ":"
        self.value_end = delimiter + SPACE + chars(r"[,}\]]")
        self.doubled_end = delimiter + self.value_end
        self.no_value = delimiter + (literal(delimiter) | chars(r"[\s,}\]]"))
        self.call_openers = set(call.openers)
        self.call_ends = {"}" + closer for closer in call.closers}
        self.after_last_value = chars(r"[}\]]", 1, 16) + SPACE + (literal(*call.closers) | END)
        damaged = delimiter[0] + chars(r"[^\s,}\]]", 0, len(delimiter) + 1) + chars(r"[,}\]]")
        hint = damaged | _NEXT_KEY.unnamed
        literals = [delimiter, *self.call_openers, *self.call_ends]
        self.in_string = Markers(literals, hint, [delimiter[0], ","])


_compile = cache(_Syntax)


class DelimitedStrings(Notation):
    comma: ClassVar[str] = ","
    sorts_keys: ClassVar[bool] = True
    _syntax: _Syntax
    _calls: Calls

    def __init__(self, delimiter: str) -> None:
        self.markers = (delimiter,)
        first, second, third = (f"\\U{ord(each):08x}" for each in delimiter.ljust(3)[:3])
        self.string_and_key_rules = f"""key ::= {WORD.expression} | string
string ::= {quote(delimiter)} text
text ::= [^{first}] text | [{first}] one | {quote(delimiter)}
one ::= [^{first}{second}] text | [{first}] one | [{second}] two | {quote(delimiter)}
two ::= [^{first}{third}] text | [{first}] one | {quote(delimiter)}"""

    def within(self, calls: Calls) -> Notation:
        bound = copy(self)
        bound._syntax, bound._calls = _compile(self.markers[0], calls.markup.call), calls
        return bound

    def read_key(self, source: Source, sink: Sink) -> Reading[None]:
        syntax = self._syntax
        if (char := (yield from source.next_char())) == '"':
            yield from read_string(source, sink)
        elif char == syntax.delimiter[0] and (yield from source.take(syntax.delimiters)):
            parts: list[str] = []
            while (yield from source.until(syntax.delimiters, parts.append, MAX_NAME)):
                closes = yield from source.match(syntax.key_end)
                source.skip(syntax.delimiter)
                if closes:
                    sink(quote("".join(parts)))
                    return
                parts.append(syntax.delimiter)
            raise Cut if source.exhausted else Malformed
        else:
            key = (yield from _read_bare(source, _KEY_CHARACTERS, MAX_NAME)).strip()
            sink(quote(key[1:-1] if key[0] == key[-1] == "'" else key))

    def read_leaf(self, source: Source, sink: Sink) -> Reading[None]:
        if plain := self._syntax.plain_string.match(source.text, source.at):
            source.skip(plain[0])
            sink(quote(plain[1]))
            return
        string = _String(source, sink, self._syntax, self._calls)
        char = yield from source.next_char()
        if char in "\"'":
            yield from read_string(source, sink)
        elif char == self.markers[0][0]:
            yield from self._read_opener(source)
            yield from string.read("")
        elif char == self.markers[0][1:2] and (yield from source.take(self._syntax.headless)):
            source.repaired = True
            yield from string.read("")
        else:
            written = yield from _read_bare(source, _BARE_CHARACTERS, MAX_SCALAR)
            scalar = WORDS.get(written.strip(), written.strip())
            if SCALAR.fullmatch(scalar) and (yield from source.next_char()) in ",}]\n":
                sink(scalar)
            elif (yield from string.closes_later(0, before_next_key=True)):  # its opener is missing
                source.repaired = True
                yield from string.read(written)
            else:
                sink(quote(written.strip()))

    def _read_opener(self, source: Source) -> Reading[None]:
        syntax = self._syntax

        def judge(ahead: Ahead) -> int | None:
            found = nearest(ahead, self.markers, ahead.start)
            # A lone `<` may be the first character of a string that has no opener.
            return next((s.end for s in found if s.cost < CUT or s.end > ahead.start + 1), None)

        if not (yield from source.take(syntax.delimiters)):
            end = yield from decide(source, judge)
            if end is None or (end == len(source.text) and source.ended):
                yield from source.expect(syntax.delimiters)
            source.repair(end or source.at)
        elif (yield from source.match(syntax.delimiters)) and not (
            yield from source.match(syntax.no_value)
        ):
            source.repair(source.at + len(syntax.delimiter))

    def render_key(self, key: str) -> str:
        is_bare = key and key == key.strip(" \t'") and _KEY_CHARACTERS.fullmatch(key)
        return f"{key if is_bare and key == key.strip() else self.render_leaf(key)}:"

    def render_leaf(self, value: object) -> str:
        if isinstance(value, str):
            return self.markers[0] + value + self.markers[0]
        return super().render_leaf(value)

    def string_grammar(self, tool: StrictTool, node: Node) -> Format:
        delimiter = self.markers[0]
        return sequence(delimiter, string_text(tool, node, delimiter, text_until(delimiter)))


class _String:
    def __init__(self, source: Source, sink: Sink, syntax: _Syntax, calls: Calls) -> None:
        self._source, self._sink, self._syntax, self._calls = source, sink, syntax, calls
        self._declared, self._last = calls.schema.declared, ""
        self._depth = 0  # strings of a sample that are open
        self._has_a_brace = self._names_its_marker = False
        self._in_sample = self._sample_is_quoted = False

    def read(self, start: str) -> Reading[None]:
        source, syntax = self._source, self._syntax
        self._sink('"')
        self._add(start)
        while marker := (yield from source.until(syntax.in_string, self._add)):
            if marker == syntax.delimiter:
                ends = yield from self._ends_at_delimiter()
            else:
                if marker in syntax.call_openers:
                    self._in_sample, self._sample_is_quoted = True, is_mention(self._last)
                ends = yield from self._ends_without_delimiter(marker)
                marker = marker[0]
            if ends:
                self._sink('"')
                return
            self._add(source.skip(marker))
        raise Cut

    def _add(self, text: str) -> None:
        self._last = text
        if "{" in text:
            self._has_a_brace = True
        self._sink(quote(text)[1:-1])

    def _ends_at_delimiter(self) -> Reading[bool]:
        source, syntax, size = self._source, self._syntax, len(self._syntax.delimiter)
        if (yield from source.match(syntax.value_end)):
            if self._depth:
                later = yield from self.closes_later(size)
                if later or (later is None and self._in_sample):
                    self._depth -= 1
                    return False
                if self._in_sample:
                    self._calls.note_merged()
                if not self._sample_is_quoted:
                    raise Malformed  # two strings have run together, or two calls
            source.at += size
            return True
        if self._last.endswith(_BEFORE_A_VALUE):
            self._depth += 1
        elif (
            self._last
            and not (self._depth or self._names_its_marker or self._last.endswith(" "))
            and (yield from source.match(syntax.doubled_end))
        ):
            source.repair(source.at + 2 * size)
            return True
        else:
            self._names_its_marker = True
        return False

    def _ends_without_delimiter(self, marker: str) -> Reading[bool]:
        source, syntax = self._source, self._syntax

        def judge(ahead: Ahead) -> int | None:
            ends = [each.end for each in nearest(ahead, [syntax.delimiter], ahead.start)]
            for end in (*ends, ahead.start):
                key = ahead.match(_NEXT_KEY, end)
                is_next_key = key and key["key"] in self._declared
                if is_next_key or ahead.match(syntax.after_last_value, end):
                    return end - ahead.start
            return None

        is_other_key = marker == "," and not (yield from self._is_at_a_key(source))
        if self._in_sample or self._depth or is_other_key:
            return False
        length = yield from decide(source, judge)
        if length is None or (yield from self.closes_later(length)) is not False:
            return False
        # That quote may be the closer or the string's own, and so may the last brace.
        if not length and (self._last.endswith('"') or (self._has_a_brace and marker != ",")):
            raise Malformed
        source.repair(source.at + length)
        return True

    def _is_at_a_key(self, source: Source) -> Reading[bool]:
        key = yield from source.match(_NEXT_KEY)
        return key is not None and key["key"] in self._declared

    def closes_later(self, skip: int, before_next_key: bool = False) -> Reading[bool | None]:
        """Whether an unmatched closer comes later. None if the output is truncated or too long."""
        syntax = self._syntax

        def read(ahead: Source) -> Reading[bool | None]:
            depth, before = 0, [""]

            while marker := (yield from ahead.until(syntax.in_string, before.append)):
                if marker != syntax.delimiter:
                    is_next = marker in syntax.call_ends or (yield from self._is_at_a_key(ahead))
                    if before_next_key and is_next:
                        return False
                    marker = marker[0]
                elif (closes := (yield from ahead.match(syntax.value_end))) and not depth:
                    return True
                elif closes:
                    depth -= 1
                elif before[-1].endswith(_BEFORE_A_VALUE) or not depth:
                    if before_next_key:
                        return False
                    depth += 1
                before.append(ahead.skip(marker))
            return None if ahead.truncated else False

        return look_ahead(self._source, read, skip)


def _read_bare(source: Source, characters: re.Pattern[str], limit: int) -> Reading[str]:
    written = yield from source.span(characters, limit)
    if source.exhausted:
        raise Cut
    if not written.strip():
        raise Malformed
    return written
