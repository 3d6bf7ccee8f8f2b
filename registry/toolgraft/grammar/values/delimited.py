"""A notation with bare keys, whose strings stand between two markers and have no escapes.

One marker both opens and closes, so its neighbours tell which it does: an opener follows `:`, `,`
or `[`, and a closer stands before `,`, `}` or `]`. A string that holds openers, as of a sample
call, ends only at a closer that is left over. One that lost a marker ends where the tool's next
parameter or the call's closer stands.
"""

import re
from copy import copy
from functools import cache
from typing import TYPE_CHECKING, ClassVar

from toolgraft.grammar._ahead import Ahead, decide, is_mention, look_ahead
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import END, SPACE, either, literal, named, repeated, sequence
from toolgraft.grammar._slips import CUT, nearest
from toolgraft.grammar._source import Cut, Malformed, Reading, Sink, Source
from toolgraft.grammar._templates import MAX_NAME
from toolgraft.grammar.values.json import MAX_SCALAR, SCALAR, WORDS, quote, read_string
from toolgraft.grammar.values.notation import Notation

if TYPE_CHECKING:
    from toolgraft.grammar._calls import Calls
    from toolgraft.grammar._tags import Tags

_KEY_CHARACTERS = re.compile(r'[^:,"<{}\[\]\n]*')
_BARE_CHARACTERS = re.compile(r'[^,"<{}\[\]\n]*')
_NEXT_KEY = sequence(literal(","), named("key", repeated(r"\w", 1, 64)), literal(":"))
_AFTER_A_VALUE = sequence(SPACE, literal(",}]"))
_BEFORE_A_VALUE = (":", ",", "[")


class _Grammar:
    def __init__(self, delimiter: str, call: "Tags") -> None:
        mark = literal([delimiter])
        self.delimiter = delimiter
        self.delimiters = Markers([delimiter])
        first, whole = re.escape(delimiter[0]), re.escape(delimiter)
        self.plain_string = re.compile(rf"{whole}([^,}}{first}]{{1,512}}){whole}(?=[,}}\]])")
        """Most strings are short and leave no doubt. If all of one is there, it is one step."""
        self.headless = literal([delimiter[1:]])
        self.key_end = sequence(mark, SPACE, literal(":"))
        self.value_end = sequence(mark, _AFTER_A_VALUE)
        self.doubled_end = sequence(mark, self.value_end)
        self.no_value = sequence(mark, either(mark, repeated(r"[\s,}\]]", 1, 1)))
        self.call_openers = set(call.openers)
        self.call_ends = {"}" + closer for closer in call.closers}
        self.after_last_value = sequence(
            repeated(r"[}\]]", 1, 16), SPACE, either(literal(call.closers), END)
        )
        rest = repeated(r"[^\s,}\]]", 0, len(delimiter) + 1)
        hint = either(sequence(literal(delimiter[0]), rest, literal(",}]")), _NEXT_KEY.unnamed)
        literals = [delimiter, *self.call_openers, *self.call_ends]
        self.in_string = Markers(literals, hint, [delimiter[0], ","])


_grammar = cache(_Grammar)


class DelimitedStrings(Notation):
    comma: ClassVar[str] = ","
    _grammar: _Grammar
    _calls: "Calls"

    def __init__(self, delimiter: str) -> None:
        self.markers = (delimiter,)

    def within(self, calls: "Calls") -> Notation:
        bound = copy(self)
        bound._grammar = _grammar(self.markers[0], calls.detector.call)
        bound._calls = calls
        return bound

    def read_key(self, source: Source, sink: Sink) -> Reading[None]:
        grammar = self._grammar
        if (char := (yield from source.next_char())) == '"':
            yield from read_string(source, sink)
        elif char == grammar.delimiter[0] and (yield from source.take(grammar.delimiters)):
            parts: list[str] = []
            while (yield from source.until(grammar.delimiters, parts.append, MAX_NAME)):
                closes = yield from source.match(grammar.key_end)
                source.skip(grammar.delimiter)
                if closes:
                    sink(quote("".join(parts)))
                    return
                parts.append(grammar.delimiter)
            raise Cut if source.exhausted else Malformed
        else:
            key = (yield from _read_bare(source, _KEY_CHARACTERS, MAX_NAME)).strip()
            sink(quote(key[1:-1] if key[0] == key[-1] == "'" else key))

    def read_leaf(self, source: Source, sink: Sink) -> Reading[None]:
        if plain := self._grammar.plain_string.match(source.text, source.at):
            source.skip(plain[0])
            sink(quote(plain[1]))
            return
        char = yield from source.next_char()
        if char in "\"'":
            yield from read_string(source, sink)
        elif char == self.markers[0][0]:
            yield from self._read_opener(source)
            yield from _String(source, sink, self._grammar, self._calls).read("")
        elif char == self.markers[0][1:2] and (yield from source.take(self._grammar.headless)):
            source.repaired = True
            yield from _String(source, sink, self._grammar, self._calls).read("")
        else:
            written = yield from _read_bare(source, _BARE_CHARACTERS, MAX_SCALAR)
            scalar = WORDS.get(written.strip(), written.strip())
            string = _String(source, sink, self._grammar, self._calls)
            if SCALAR.fullmatch(scalar) and (yield from source.next_char()) in ",}]\n":
                sink(scalar)
            elif (yield from string.was_left_unopened()):
                source.repaired = True
                yield from string.read(written)
            else:
                sink(quote(written.strip()))

    def _read_opener(self, source: Source) -> Reading[None]:
        grammar = self._grammar

        def judge(ahead: Ahead) -> int | None:
            slips = nearest(ahead, self.markers, ahead.start)
            # A lone `<` may be the first character of a string that has no opener.
            return next((s.end for s in slips if s.cost < CUT or s.end > ahead.start + 1), None)

        if not (yield from source.take(grammar.delimiters)):
            end = yield from decide(source, judge)
            if end is None or (end == len(source.text) and source.ended):
                yield from source.expect(grammar.delimiters)
            source.repair(end or source.at)
        elif (yield from source.match(grammar.delimiters)) and not (
            yield from source.match(grammar.no_value)
        ):
            source.repair(source.at + len(grammar.delimiter))

    def render_key(self, key: str) -> str:
        is_bare = key and key == key.strip(" \t'") and _KEY_CHARACTERS.fullmatch(key)
        return f"{key if is_bare and key == key.strip() else self.render_leaf(key)}:"

    def render_leaf(self, value: object) -> str:
        if isinstance(value, str):
            return self.markers[0] + value + self.markers[0]
        return super().render_leaf(value)


class _String:
    def __init__(self, source: Source, sink: Sink, grammar: _Grammar, calls: "Calls") -> None:
        self._source, self._sink, self._grammar, self._calls = source, sink, grammar, calls
        self._declared = calls.schema.declared
        self._last = ""
        self._depth = 0
        self._has_a_brace = False
        self._in_sample = self._sample_is_quoted = self._names_its_marker = False

    def was_left_unopened(self) -> Reading[bool]:
        return bool((yield from self._closes_later(0, before_next_key=True)))

    def read(self, start: str) -> Reading[None]:
        source, grammar = self._source, self._grammar
        self._sink('"')
        self._add(start)
        while marker := (yield from source.until(grammar.in_string, self._add)):
            if marker == grammar.delimiter:
                ends = yield from self._ends_at_delimiter()
            else:
                if marker in grammar.call_openers:
                    self._in_sample, self._sample_is_quoted = True, is_mention(self._last)
                ends = yield from self._ends_without_delimiter(marker)
                marker = marker[0]
            if ends:
                self._sink('"')
                return
            source.skip(marker)
            self._add(marker)
        raise Cut

    def _add(self, text: str) -> None:
        self._last = text
        if "{" in text:
            self._has_a_brace = True
        self._sink(quote(text)[1:-1])

    def _ends_at_delimiter(self) -> Reading[bool]:
        source, grammar, size = self._source, self._grammar, len(self._grammar.delimiter)
        if (yield from source.match(grammar.value_end)):
            if self._depth:
                later = yield from self._closes_later(size)
                if later or (later is None and self._in_sample):
                    self._depth -= 1
                    return False
                if self._in_sample:
                    self._calls.note_swallowed()
                if not self._sample_is_quoted:
                    raise Malformed  # two strings have run together, or two calls
            source.at += size
            return True
        if self._last.endswith(_BEFORE_A_VALUE):
            self._depth += 1
        elif (
            self._last
            and not (self._depth or self._names_its_marker or self._last.endswith(" "))
            and (yield from source.match(grammar.doubled_end))
        ):
            source.repair(source.at + 2 * size)
            return True
        else:
            self._names_its_marker = True
        return False

    def _ends_without_delimiter(self, marker: str) -> Reading[bool]:
        source, grammar = self._source, self._grammar

        def judge(ahead: Ahead) -> int | None:
            ends = [slip.end for slip in nearest(ahead, [grammar.delimiter], ahead.start)]
            for end in (*ends, ahead.start):
                key = ahead.match(_NEXT_KEY, end)
                if (key and key["key"] in self._declared) or ahead.match(
                    grammar.after_last_value, end
                ):
                    return end - ahead.start
            return None

        is_other_key = marker == "," and not (yield from self._is_at_a_key(source))
        if self._in_sample or self._depth or is_other_key:
            return False
        length = yield from decide(source, judge)
        if length is None or (yield from self._closes_later(length)) is not False:
            return False
        # That quote may be the closer or the string's own, and so may the last brace.
        if not length and (self._last.endswith('"') or (self._has_a_brace and marker != ",")):
            raise Malformed
        source.repair(source.at + length)
        return True

    def _is_at_a_key(self, source: Source) -> Reading[bool]:
        key = yield from source.match(_NEXT_KEY)
        return key is not None and key["key"] in self._declared

    def _closes_later(self, skip: int, before_next_key: bool = False) -> Reading[bool | None]:
        """Whether a closer is left over further on. None if the output is cut, or too long."""
        grammar = self._grammar

        def read(ahead: Source) -> Reading[bool | None]:
            depth, before = 0, [""]

            def note(text: str) -> None:
                before[0] = text

            while marker := (yield from ahead.until(grammar.in_string, note)):
                if marker != grammar.delimiter:
                    is_next = marker in grammar.call_ends or (yield from self._is_at_a_key(ahead))
                    if before_next_key and is_next:
                        return False
                    marker = marker[0]
                elif (closes := (yield from ahead.match(grammar.value_end))) and not depth:
                    return True
                elif closes:
                    depth -= 1
                elif before[0].endswith(_BEFORE_A_VALUE) or not depth:
                    if before_next_key:
                        return False
                    depth += 1
                ahead.skip(marker)
                note(marker)
            return None if ahead.truncated else False

        return look_ahead(self._source, read, skip)


def _read_bare(source: Source, characters: re.Pattern[str], limit: int) -> Reading[str]:
    written = yield from source.run(characters, limit)
    if source.exhausted:
        raise Cut
    if not written.strip():
        raise Malformed
    return written
