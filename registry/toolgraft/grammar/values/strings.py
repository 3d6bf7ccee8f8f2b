"""Quoted strings with backslash escapes, in JSON's spelling or Python's. Both become JSON.

Marker text inside such a string is just text, so these readers look only for the closing quote.
"""

import json
import re
from collections.abc import Callable, Mapping
from json.encoder import encode_basestring

from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import chars, either
from toolgraft.grammar._source import Cut, Malformed, Reading, Sink, Source

quote = encode_basestring

PLAIN, ESCAPE = r'[^"\\\x00-\x1f]', r'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})'
# The repeat is bounded because the regex engine keeps a record for each round.
_STRING_PART = re.compile(f"(?:{PLAIN}+|{ESCAPE}){{1,512}}")
_BEFORE_A_LETTER_ESCAPE = re.compile(rf'(?:{PLAIN}+|\\["\\/]|\\u[0-9a-fA-F]{{4}}){{1,512}}')
_LIKE_A_WORD = "\\" + (chars("[bf]") | chars("[nrt]") + chars("[a-z]"))
_NOT_PLAIN = re.compile(r'["\\\x00-\x1f]')
_PARTIAL_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{0,3})?\Z")

_QUOTES = ('"', "'", '"""', "'''")
PYTHON_OPENER = Markers(prefix + mark for prefix in ("", "r", "u") for mark in _QUOTES)
_CLOSERS = {mark: Markers([mark]) for mark in _QUOTES}
_SAME_IN_JSON = re.compile(r"""(?:[^"'\\\x00-\x1f]+|\\["\\bfnrt]|\\u[0-9a-fA-F]{4}){1,512}""")
_SAME_IF_RAW = re.compile(r"""[^"'\\\x00-\x1f]+""")
_HEX = "[0-9a-fA-F]"
_CODE = either(
    *(start + chars(_HEX, size, size) for start, size in (("\\u", 4), ("\\x", 2), ("\\U", 8))),
    "\\N{" + chars("[A-Za-z0-9 -]", 1, 100) + "}",
    "\\" + chars("[0-7]", 1, 3),
)
PYTHON_ESCAPES = dict(zip("abfnrtv\\'\"", "\a\b\f\n\r\t\v\\'\"", strict=True)) | {"\n": ""}
MIXED_ESCAPES = PYTHON_ESCAPES | {"/": "/"}
_APOSTROPHE = "'" + chars(r"[^\W\d]").lookahead


def escape(text: str) -> str:
    """As part of a JSON string."""
    return quote(text)[1:-1]


def read_string(source: Source, sink: Sink) -> Reading[None]:
    """Read a JSON string with its quotes, or one in single quotes."""
    if (first := (yield from source.next_char())) == "'":
        source.repaired = True
        opener = yield from source.expect(PYTHON_OPENER, take=True)
        yield from read_python_string(source, sink, opener[0], MIXED_ESCAPES)
        return
    if first != '"':
        raise Malformed
    sink(source.skip(first))
    # In `C:\new\dir`, `\d` shows that backslashes were left unescaped, and then `\n` has two
    # readings. So the first escape with a letter is looked at, and the two together are refused.
    part_pattern, plain_length = _BEFORE_A_LETTER_ESCAPE, _length_before_a_letter
    may_be_unescaped = is_unescaped = False
    while True:
        text, at = source.text, source.at
        if part := part_pattern.match(text, at):
            sink(source.skip(part[0]))
        elif at == len(text) or _PARTIAL_ESCAPE.match(text, at):
            if source.ended:
                source.at = len(text)
                raise Cut
            source.fast_path = _NOT_PLAIN.search, plain_length, sink
            yield
        elif text[at] == '"':
            sink(source.skip('"'))
            return
        elif text[at] != "\\":
            # A raw newline or tab has one reading, but clients reject it unescaped.
            sink(escape(source.skip(text[at])))
        elif text[at + 1] in "bfnrt":
            may_be_unescaped = bool((yield from source.match(_LIKE_A_WORD)))
            if may_be_unescaped and is_unescaped:
                raise Malformed
            part_pattern, plain_length = _STRING_PART, _plain_length
        elif text[at + 1] == "'":
            source.repair(at + 1)
        elif may_be_unescaped:
            raise Malformed
        else:
            source.repair(at + 1)
            sink("\\\\")
            is_unescaped = True


def _length_of(part_pattern: re.Pattern[str]) -> Callable[[str], int]:
    def plain_length(text: str) -> int:
        end = part.end() if (part := part_pattern.match(text)) else 0
        return end if end == len(text) or _PARTIAL_ESCAPE.match(text, end) else -1

    return plain_length


_length_before_a_letter = _length_of(_BEFORE_A_LETTER_ESCAPE)
_plain_length = _length_of(_STRING_PART)


def read_python_string(
    source: Source, sink: Sink, opener: str, escapes: Mapping[str, str]
) -> Reading[None]:
    """Read the rest of a string, after its opener."""
    mark, is_raw = opener.lstrip("ru"), opener.startswith("r")
    unchanged, after_a_word = _SAME_IF_RAW if is_raw else _SAME_IN_JSON, False
    sink('"')
    while True:
        char = yield from source.next_char()
        if part := unchanged.match(source.text, source.at):
            sink(source.skip(part[0]))
            after_a_word = part[0][-1].isalnum()
            continue
        # A quote inside a word cannot close a string: it is an apostrophe left unescaped.
        is_apostrophe = after_a_word and (yield from source.match(_APOSTROPHE))
        after_a_word = False
        if char == "\\" and not is_raw and (code := (yield from source.take(_CODE))):
            after_a_word = code[0][1] == "u"  # as when it is not split, and is read above
            sink(code[0] if after_a_word else _decode(code[0]))
        elif char == "\\":
            source.skip(char)
            char = source.skip((yield from source.next_char()))
            after_a_word = char in "bfnrt" and not is_raw
            sink(escape("\\" + char if is_raw else escapes.get(char, "\\" + char)))
        elif not is_apostrophe and (yield from source.take(_CLOSERS[mark])):
            sink('"')
            return
        else:
            sink(escape(source.skip(char)))


def _decode(code: str) -> str:
    try:
        char = (
            chr(int(code[1:], 8)) if code[1].isdigit() else code.encode().decode("unicode_escape")
        )
    except ValueError:
        raise Malformed from None
    return json.dumps(char)[1:-1]
