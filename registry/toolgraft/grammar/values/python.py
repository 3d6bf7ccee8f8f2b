"""Python's literals. JSON's `true`, `false` and `null` count too: models mix the two."""

import ast
import json
import re
from collections.abc import Mapping
from typing import ClassVar

from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import either, followed_by, literal, repeated, sequence
from toolgraft.grammar._source import Cut, Malformed, Reading, Sink, Source
from toolgraft.grammar.values.json import MAX_SCALAR, SCALAR, WORDS, escape, quote
from toolgraft.grammar.values.notation import Notation

_QUOTES = ('"', "'", '"""', "'''")
_STRING_OPENER = Markers(prefix + mark for prefix in ("", "r", "u") for mark in _QUOTES)
_STRING_CLOSERS = {mark: Markers([mark]) for mark in _QUOTES}
_SAME_IN_JSON = re.compile(r"""(?:[^"'\\\x00-\x1f]+|\\["\\bfnrt]|\\u[0-9a-fA-F]{4}){1,512}""")
_PLAIN = re.compile(r"""[^"'\\\x00-\x1f]+""")
_HEX = "[0-9a-fA-F]"
_CODE = either(
    sequence(literal(["\\u"]), repeated(_HEX, 4, 4)),
    sequence(literal(["\\x"]), repeated(_HEX, 2, 2)),
    sequence(literal(["\\U"]), repeated(_HEX, 8, 8)),
    sequence(literal(["\\N{"]), repeated("[A-Za-z0-9 -]", 1, 100), literal(["}"])),
    sequence(literal(["\\"]), repeated("[0-7]", 1, 3)),
)
_ESCAPES = dict(zip("abfnrtv\\'\"", "\a\b\f\n\r\t\v\\'\"", strict=True)) | {"\n": ""}
_APOSTROPHE = sequence(literal(["'"]), followed_by(repeated(r"[^\W\d]", 1, 1)))
_WORD_CHARACTERS = re.compile(r"[A-Za-z]*")
_NUMBER_CHARACTERS = re.compile(r"[-+.0-9_a-fA-FoOxX]*")


class PythonNotation(Notation):
    brackets: ClassVar[Mapping[str, str]] = {"{": "}", "[": "]", "(": ")"}
    escapes: ClassVar[Mapping[str, str]] = _ESCAPES

    def read_key(self, source: Source, sink: Sink) -> Reading[None]:
        if opener := (yield from source.take(_STRING_OPENER)):
            yield from self._read_string(source, sink, opener[0])
        else:
            sink(quote((yield from self.read_scalar(source))))

    def read_leaf(self, source: Source, sink: Sink) -> Reading[None]:
        if opener := (yield from source.take(_STRING_OPENER)):
            yield from self._read_string(source, sink, opener[0])
        else:
            sink((yield from self.read_scalar(source)))

    def read_scalar(self, source: Source, may_end: bool = False) -> Reading[str]:
        """`may_end` says that the text may end with it."""
        written = yield from source.run(_WORD_CHARACTERS, len("False"))
        written = written or (yield from source.run(_NUMBER_CHARACTERS, MAX_SCALAR))
        if source.exhausted and not may_end:
            raise Cut
        scalar = WORDS.get(written, written)
        return scalar if SCALAR.fullmatch(scalar) else self._other_number(scalar)

    def _other_number(self, written: str) -> str:
        """Such as `+1`, `.5` or `1_000`."""
        if not re.fullmatch(r"[-+]?\.?[0-9][0-9_]*\.?[0-9_]*(?:[eE][-+]?[0-9]+)?|0\w+", written):
            raise Malformed
        try:
            return json.dumps(ast.literal_eval(written), allow_nan=False)
        except (ValueError, SyntaxError):
            raise Malformed from None

    def _read_string(self, source: Source, sink: Sink, opener: str) -> Reading[None]:
        mark, raw = opener.lstrip("ru"), opener.startswith("r")
        unchanged = _PLAIN if raw else _SAME_IN_JSON
        sink('"')
        after_a_word = False
        while True:
            char = yield from source.next_char()
            if part := unchanged.match(source.text, source.at):
                source.skip(part[0])
                sink(part[0])
                after_a_word = part[0][-1].isalnum()
                continue
            # A quote inside a word cannot close a string: it is an apostrophe left unescaped.
            is_apostrophe = after_a_word and (yield from source.match(_APOSTROPHE))
            after_a_word = False
            if char == "\\":
                sink((yield from self._read_escape(source, raw)))
            elif not is_apostrophe and (yield from source.take(_STRING_CLOSERS[mark])):
                sink('"')
                return
            else:
                source.skip(char)
                sink(escape(char))

    def _read_escape(self, source: Source, raw: bool) -> Reading[str]:
        if not raw and (code := (yield from source.take(_CODE))):
            return code[0] if code[0][1] == "u" else _decode(code[0])
        source.skip("\\")
        char = yield from source.next_char()
        source.skip(char)
        return escape("\\" + char if raw else self.escapes.get(char, "\\" + char))

    def render_leaf(self, value: object) -> str:
        return repr(value)


def _decode(code: str) -> str:
    try:
        char = (
            chr(int(code[1:], 8)) if code[1].isdigit() else code.encode().decode("unicode_escape")
        )
    except ValueError:
        raise Malformed from None
    return json.dumps(char)[1:-1]


class JsonOrPython(PythonNotation):
    """For a value that may be plain text instead. `+49` or `0x1F` there is no number."""

    escapes: ClassVar[Mapping[str, str]] = _ESCAPES | {"/": "/"}

    def _other_number(self, written: str) -> str:
        raise Malformed

    def render_leaf(self, value: object) -> str:
        return Notation.render_leaf(self, value)
