"""A JSON reader that checks the grammar and passes the text on as it comes."""

import json
import re

from toolgraft.grammar._source import Cut, Malformed, Reading, Sink, Source, discard

MAX_DEPTH = 256
MAX_SCALAR = 4096

_SPACE = re.compile(r"[ \t\r\n]*")
# The repeat is bounded because the regex engine keeps a record for each round.
_STRING_PART = re.compile(r'(?:[^"\\\x00-\x1f]+|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}){1,512}')
_HALF_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{0,3})?\Z")
_NAME_CHARACTERS = re.compile(r'[^"<\x00-\x1f]*')
_SCALAR_CHARACTERS = re.compile(r"[-+.0-9A-Za-z]*")
_SCALAR = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_CLOSERS = {"{": "}", "[": "]"}


def read_value(source: Source, sink: Sink) -> Reading[None]:
    """Read one JSON value of any kind."""
    closers: list[str] = []
    while True:
        char = yield from _next_token(source, sink)
        if char in _CLOSERS:
            if len(closers) == MAX_DEPTH:
                raise Malformed
            _pass_on(source, sink, char)
            closers.append(_CLOSERS[char])
            if (yield from _next_token(source, sink)) != closers[-1]:
                if char == "{":
                    yield from _read_key(source, sink)
                continue
        elif char == '"':
            yield from read_string(source, sink)
        else:
            yield from _read_scalar(source, sink)

        while closers and (char := (yield from _next_token(source, sink))) == closers[-1]:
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
            yield
        elif text[at] == '"':
            _pass_on(source, sink, '"')
            return
        elif text[at] == "\\":
            raise Malformed
        else:
            # A raw newline or tab has one reading, but clients reject it unescaped.
            source.at += 1
            sink(json.dumps(text[at])[1:-1])


def read_text(source: Source) -> Reading[str]:
    """Read a string and decode it."""
    parts: list[str] = []
    yield from read_string(source, parts.append)
    return _decode("".join(parts))


def read_name(source: Source, limit: int) -> Reading[str]:
    """Read a short string with no quote or markup in it, and decode it.

    A name that the model left open thus cannot swallow the markers that follow.
    """
    yield from read_punctuation(source, discard, '"')
    name = yield from source.run(_NAME_CHARACTERS, limit)
    yield from read_punctuation(source, discard, '"')
    return _decode(f'"{name}"')


def _decode(string: str) -> str:
    try:
        text: str = json.loads(string)
        text.encode()  # raises for half a surrogate pair, which no server can send
    except ValueError:
        raise Malformed from None
    return text


def read_punctuation(source: Source, sink: Sink, allowed: str) -> Reading[str]:
    char = yield from source.next_char()
    if char not in allowed:
        raise Malformed
    _pass_on(source, sink, char)
    return char


def checked_object(text: str) -> str:
    """`text` as a JSON object, if that is all that it holds."""
    source = Source()
    source.push(text.strip())
    source.ended = True
    parts: list[str] = []
    try:
        next(read_value(source, parts.append), None)
    except Cut:
        raise Malformed from None
    if parts[0] != "{" or not source.exhausted:
        raise Malformed
    return "".join(parts)


def _read_key(source: Source, sink: Sink) -> Reading[None]:
    yield from _next_token(source, sink)
    yield from read_string(source, sink)
    yield from _next_token(source, sink)
    yield from read_punctuation(source, sink, ":")


def _read_scalar(source: Source, sink: Sink) -> Reading[None]:
    scalar = yield from source.run(_SCALAR_CHARACTERS, MAX_SCALAR)
    if source.exhausted:
        raise Cut
    if not _SCALAR.fullmatch(scalar):
        raise Malformed
    sink(scalar)


def _next_token(source: Source, sink: Sink) -> Reading[str]:
    """Pass whitespace on, and return the character after it, left unread."""
    while (char := (yield from source.next_char())) in " \t\r\n":
        space = _SPACE.match(source.text, source.at)
        assert space is not None
        _pass_on(source, sink, space[0])
    return char


def _pass_on(source: Source, sink: Sink, text: str) -> None:
    source.at += len(text)
    sink(text)
