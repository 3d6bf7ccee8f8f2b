"""A notation with bare keys, whose strings stand between two markers and have no escapes."""

import re
from typing import ClassVar

from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import SPACE, literal, sequence
from toolgraft.grammar._source import Cut, Malformed, Reading, Sink, Source
from toolgraft.grammar._templates import MAX_NAME
from toolgraft.grammar.values.json import MAX_SCALAR, SCALAR, escape, quote, read_string
from toolgraft.grammar.values.notation import Notation
from toolgraft.grammar.values.python import WORDS

_KEY_CHARACTERS = re.compile(r'[^:,"<{}\[\]\n]*')
_BARE_CHARACTERS = re.compile(r'[^,"<{}\[\]\n]*')


class DelimitedStrings(Notation):
    comma: ClassVar[str] = ","

    def __init__(self, delimiter: str) -> None:
        self.markers = (delimiter,)
        self._delimiter = Markers(self.markers)
        self._key_end, self._value_end = (
            sequence(literal(self.markers), SPACE, literal(follows)) for follows in (":", ",}]")
        )

    def read_key(self, source: Source, sink: Sink) -> Reading[None]:
        if not (yield from self._read_string(source, sink, is_key=True)):
            sink(quote((yield from _read_bare(source, _KEY_CHARACTERS, MAX_NAME))))

    def read_leaf(self, source: Source, sink: Sink) -> Reading[None]:
        if not (yield from self._read_string(source, sink, is_key=False)):
            written = yield from _read_bare(source, _BARE_CHARACTERS, MAX_SCALAR)
            scalar = WORDS.get(written, written)
            sink(scalar if SCALAR.fullmatch(scalar) else quote(written))

    def _read_string(self, source: Source, sink: Sink, is_key: bool) -> Reading[bool]:
        char = yield from source.next_char()
        if char == '"':
            yield from read_string(source, sink)
            return True
        if char != self.markers[0][0]:
            return False
        yield from source.require(self._delimiter)
        sink('"')
        while delimiter := (yield from source.until(self._delimiter, lambda t: sink(escape(t)))):
            closes = yield from source.match(self._key_end if is_key else self._value_end)
            source.skip(delimiter)
            if closes:
                sink('"')
                return True
            sink(escape(delimiter))
        raise Cut

    def render_key(self, key: str) -> str:
        is_bare = key and key == key.strip() and _KEY_CHARACTERS.fullmatch(key)
        return f"{key if is_bare else self.render_leaf(key)}:"

    def render_leaf(self, value: object) -> str:
        if isinstance(value, str):
            return self.markers[0] + value + self.markers[0]
        return super().render_leaf(value)


def _read_bare(source: Source, characters: re.Pattern[str], limit: int) -> Reading[str]:
    written = yield from source.run(characters, limit)
    if source.exhausted:
        raise Cut
    if not written.strip():
        raise Malformed
    return written.strip()
