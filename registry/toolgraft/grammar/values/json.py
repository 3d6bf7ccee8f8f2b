"""A JSON reader that checks the grammar and passes the text on as it comes."""

import json
import re
from json.encoder import encode_basestring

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
_NOT_PLAIN = re.compile(r'["\\\x00-\x1f]')
_HALF_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{0,3})?\Z")
_NAME_CHARACTERS = re.compile(r'[^"<\x00-\x1f]*')
_SCALAR_CHARACTERS = re.compile(r"[-+.0-9A-Za-z]*")
SCALAR = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_STRING = rf'"{_PLAIN}*(?:{_ESCAPE}{_PLAIN}*)*"'
_MEMBER = _SPACE.pattern.join(["", _STRING, ":", f"(?:{_STRING}|{SCALAR.pattern})", ""])
_FLAT_OBJECT = re.compile(rf"\{{{_MEMBER}(?:,{_MEMBER})*\}}")
"""Most arguments are one of these, and short. If all of it is there, it is read in one step."""
_MAX_FLAT = 512
_CLOSERS = {"{": "}", "[": "]"}

quote = encode_basestring


def read_value(source: Source, sink: Sink) -> Reading[None]:
    """Read one JSON value of any kind."""
    if flat := _FLAT_OBJECT.match(source.text, source.at, source.at + _MAX_FLAT):
        _pass_on(source, sink, flat[0])
        return
    closers: list[str] = []
    while True:
        char = yield from next_token(source, sink)
        if char in _CLOSERS:
            if len(closers) == MAX_DEPTH:
                raise TooDeep
            _pass_on(source, sink, char)
            closers.append(_CLOSERS[char])
            if (yield from next_token(source, sink)) != closers[-1]:
                if char == "{":
                    yield from _read_key(source, sink)
                continue
        elif char == '"':
            yield from read_string(source, sink)
        else:
            yield from _read_scalar(source, sink)

        while closers and (char := (yield from next_token(source, sink))) == closers[-1]:
            _pass_on(source, sink, closers.pop())
        if not closers:
            return
        yield from read_punctuation(source, sink, ",")
        if closers[-1] == "}":
            yield from _read_key(source, sink)


def read_string(source: Source, sink: Sink) -> Reading[None]:
    """Read a string with its quotes. Marker text in it is text."""
    yield from read_punctuation(source, sink, '"')
    while True:
        text, at = source.text, source.at
        if part := _STRING_PART.match(text, at):
            _pass_on(source, sink, part[0])
        elif at == len(text) or _HALF_ESCAPE.match(text, at):
            if source.ended:
                source.at = len(text)
                raise Cut
            source.passing = _plain_length, sink
            yield
        elif text[at] == '"':
            _pass_on(source, sink, '"')
            return
        elif text[at] == "\\":
            raise Malformed
        else:
            # A raw newline or tab has one reading, but clients reject it unescaped.
            source.at += 1
            sink(escape(text[at]))


def _plain_length(text: str) -> int:
    if _NOT_PLAIN.search(text) is None:
        return len(text)
    end = part.end() if (part := _STRING_PART.match(text)) else 0
    return end if end == len(text) or _HALF_ESCAPE.match(text, end) else -1


def read_encoded_object(source: Source, sink: Sink) -> Reading[None]:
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
    yield from read_punctuation(source, discard, '"')
    name = yield from source.run(_NAME_CHARACTERS, limit)
    yield from read_punctuation(source, discard, '"')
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
    yield from next_token(source, sink)
    yield from read_string(source, sink)
    yield from next_token(source, sink)
    yield from read_punctuation(source, sink, ":")


def _read_scalar(source: Source, sink: Sink) -> Reading[None]:
    scalar = yield from source.run(_SCALAR_CHARACTERS, MAX_SCALAR)
    if source.exhausted:
        raise Cut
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
