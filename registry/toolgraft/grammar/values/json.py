"""A JSON reader that checks the grammar and passes the text on as it comes.

It repairs the slips that leave every value certain: Python's quotes and words, bare keys, a comma
too many or too few, raw control characters, and backslashes that escape nothing.
"""

import json
import re
from collections.abc import Callable
from json.encoder import encode_basestring

from toolgraft.grammar._patterns import MAX_GAP, either, literal, repeated, sequence
from toolgraft.grammar._source import (
    Cut,
    Malformed,
    Reading,
    Sink,
    Source,
    Subreader,
    TooDeep,
    discard,
)

MAX_DEPTH = 256
MAX_SCALAR = 4096

_SPACE = re.compile(r"[ \t\r\n]*")
_PLAIN, _ESCAPE = r'[^"\\\x00-\x1f]', r'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})'
# The repeat is bounded because the regex engine keeps a record for each round.
_STRING_PART = re.compile(f"(?:{_PLAIN}+|{_ESCAPE}){{1,512}}")
_FIRST_PART = re.compile(rf'(?:{_PLAIN}+|\\["\\/]|\\u[0-9a-fA-F]{{4}}){{1,512}}')
"""The same, up to a string's first escape with a letter."""
_LETTERS = "bfnrt"
_LIKE_A_WORD = sequence(
    literal("\\"), either(literal("bf"), sequence(literal("nrt"), repeated("[a-z]", 1, 1)))
)
_QUOTES = "\"'"
_BARE_KEY = re.compile(r"\w*")
_KEY_AND_COLON = sequence(literal('"'), repeated(r"[\w-]", 1, 64), literal(['":']))
WORDS = {"True": "true", "False": "false", "None": "null"}
_NOT_PLAIN = re.compile(r'["\\\x00-\x1f]')
_HALF_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{0,3})?\Z")
_NAME_CHARACTERS = {mark: re.compile(rf'[^{mark}"<\x00-\x1f]*') for mark in _QUOTES}
_SCALAR_CHARACTERS = re.compile(r"[-+.0-9A-Za-z]*")
SCALAR = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_STRING = rf'"{_PLAIN}*(?:{_ESCAPE}{_PLAIN}*)*"'
_MEMBER = _SPACE.pattern.join(["", _STRING, ":", f"(?:{_STRING}|{SCALAR.pattern})", ""])
_FLAT_OBJECT = re.compile(rf"\{{{_MEMBER}(?:,{_MEMBER})*\}}")
"""Most arguments are one of these, and short. If all of it is there, it is read in one step."""
_MAX_FLAT = 512
_CLOSERS = {"{": "}", "[": "]"}

quote = encode_basestring


def read_value(source: Source, sink: Sink, depth: int = 0) -> Reading[None]:
    """Read one JSON value of any kind, which stands `depth` levels deep."""
    if flat := _FLAT_OBJECT.match(source.text, source.at, source.at + _MAX_FLAT):
        _pass_on(source, sink, flat[0])
        return
    closers: list[str] = []
    while True:
        char = yield from next_token(source, sink)
        if char in _CLOSERS:
            if depth + len(closers) == MAX_DEPTH:
                raise TooDeep
            _pass_on(source, sink, char)
            closers.append(_CLOSERS[char])
            if (yield from next_token(source, sink)) != closers[-1]:
                if char == "{":
                    yield from _read_key(source, sink)
                continue
        elif char in _QUOTES:
            yield from read_string(source, sink)
        else:
            yield from _read_scalar(source, sink)

        while closers and not (yield from _read_comma(source, sink, closers[-1])):
            _pass_on(source, sink, closers.pop())
        if not closers:
            return
        if closers[-1] == "}":
            yield from _read_key(source, sink)


def _read_comma(source: Source, sink: Sink, closer: str) -> Reading[bool]:
    """False if the closer comes next instead of another member."""
    start = source.position
    char = yield from next_token(source, sink)
    if char == closer:
        return False
    if char == ",":
        source.skip(char)
        space = yield from source.run(_SPACE, MAX_GAP)
        is_last = (yield from source.next_char()) == closer
        source.repaired |= is_last
        sink(space if is_last else "," + space)
        return not is_last
    # Only before a key, and not right after a quote: that one may belong inside the string.
    if closer == "}" and source.position > start and (yield from source.match(_KEY_AND_COLON)):
        source.repaired = True
        sink(",")
        return True
    raise Malformed


def read_string(source: Source, sink: Sink) -> Reading[None]:
    """Read a string with its quotes. Marker text in it is text."""
    if (yield from source.next_char()) == "'":
        yield from _read_single_quoted(source, sink)
        return
    yield from read_punctuation(source, sink, '"')
    # In `C:\new\dir` no backslash escapes anything, though one looks as if it did.
    part_pattern, plain_length, may_be_unescaped, is_unescaped = (
        _FIRST_PART,
        _first_length,
        False,
        False,
    )
    while True:
        text, at = source.text, source.at
        if part := part_pattern.match(text, at):
            _pass_on(source, sink, part[0])
        elif at == len(text) or _HALF_ESCAPE.match(text, at):
            if source.ended:
                source.at = len(text)
                raise Cut
            source.passing = _NOT_PLAIN.search, plain_length, sink
            yield
        elif text[at] == '"':
            _pass_on(source, sink, '"')
            return
        elif text[at] != "\\":
            # A raw newline or tab has one reading, but clients reject it unescaped.
            source.at += 1
            sink(escape(text[at]))
        elif text[at + 1] in _LETTERS:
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


def _read_single_quoted(source: Source, sink: Sink) -> Reading[None]:
    from toolgraft.grammar.values.python import JsonOrPython  # which builds on this module

    source.repaired = True
    yield from JsonOrPython().read_leaf(source, sink)


def _length_of(part_pattern: re.Pattern[str]) -> Callable[[str], int]:
    def plain_length(text: str) -> int:
        end = part.end() if (part := part_pattern.match(text)) else 0
        return end if end == len(text) or _HALF_ESCAPE.match(text, end) else -1

    return plain_length


_first_length, _plain_length = _length_of(_FIRST_PART), _length_of(_STRING_PART)


def read_arguments(source: Source, sink: Sink) -> Reading[None]:
    """Read an object, or null, or a string that holds an object."""
    first = yield from source.next_char()
    if first == "{":
        yield from read_value(source, sink)
    elif first == '"':
        yield from _read_encoded_object(source, sink)
    elif first == "n":  # no other JSON value than null begins so
        yield from read_value(source, discard)
        sink("{}")
    else:
        raise Malformed


def _read_encoded_object(source: Source, sink: Sink) -> Reading[None]:
    """Read a string that holds a JSON object, as in a chat request. An empty one is `{}`."""
    inner = Subreader(lambda decoded: _read_lone_object(decoded, sink))
    half_pair = ""

    def decode(part: str) -> None:
        nonlocal half_pair
        if part != '"':
            text = half_pair + json.loads(f'"{part}"')
            half_pair = text[-1] if "\ud800" <= text[-1] < "\udc00" else ""
            units = text.removesuffix(half_pair).encode("utf-16-le", "surrogatepass")
            # Half a pair cannot be sent, except as the escape that it was.
            text = units.decode("utf-16-le", "surrogatepass")
            inner.feed(text.encode(errors="backslashreplace").decode())

    yield from read_string(source, decode)
    inner.feed("", last=True)
    if inner.failure or half_pair:
        raise Malformed
    source.repaired = True


def _read_lone_object(source: Source, sink: Sink) -> Reading[None]:
    space = yield from source.space()
    if source.exhausted and not space:
        sink("{}")
        return
    if (yield from source.next_char()) != "{":
        raise Malformed
    yield from read_value(source, sink)
    yield from source.space()
    if not source.exhausted:
        raise Malformed


def read_name(source: Source, limit: int) -> Reading[str]:
    """Read a short string with no quote or markup in it, and decode it.

    A name that the model left open thus cannot swallow the markers that follow.
    """
    mark = yield from read_punctuation(source, discard, _QUOTES)
    source.repaired |= mark == "'"
    name = yield from source.run(_NAME_CHARACTERS[mark], limit)
    yield from read_punctuation(source, discard, mark)
    try:
        text: str = json.loads(f'"{name}"') if "\\" in name else name
        text.encode()  # raises for half a surrogate pair, which no server can send
    except ValueError:
        raise Malformed from None
    return text


def escape(text: str) -> str:
    """Part of a JSON string."""
    return quote(text)[1:-1]


def read_punctuation(source: Source, sink: Sink, allowed: str) -> Reading[str]:
    char = yield from source.next_char()
    if char not in allowed:
        raise Malformed
    _pass_on(source, sink, char)
    return char


def _read_key(source: Source, sink: Sink) -> Reading[None]:
    if (yield from next_token(source, sink)) in _QUOTES:
        yield from read_string(source, sink)
    else:
        sink(quote((yield from read_bare_key(source))))
    yield from next_token(source, sink)
    yield from read_punctuation(source, sink, ":")


def read_bare_key(source: Source) -> Reading[str]:
    key = yield from source.run(_BARE_KEY, 64)
    if not key.isidentifier():
        raise Malformed
    source.repaired = True
    return key


def _read_scalar(source: Source, sink: Sink) -> Reading[None]:
    scalar = yield from source.run(_SCALAR_CHARACTERS, MAX_SCALAR)
    if source.exhausted:
        raise Cut
    if scalar in WORDS:
        scalar, source.repaired = WORDS[scalar], True
    if not SCALAR.fullmatch(scalar):
        raise Malformed
    sink(scalar)


def next_token(source: Source, sink: Sink) -> Reading[str]:
    """Pass whitespace on, and return the character after it, left unread."""
    while (char := (yield from source.next_char())) in " \t\r\n":
        space = _SPACE.match(source.text, source.at)
        assert space is not None
        _pass_on(source, sink, space[0])
    return char


def _pass_on(source: Source, sink: Sink, text: str) -> None:
    source.at += len(text)
    sink(text)
