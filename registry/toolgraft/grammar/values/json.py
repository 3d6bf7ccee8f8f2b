"""A JSON reader that checks the grammar and passes the text on as it arrives.

It loops over "a value, then any closers, then a comma", with a stack of the open brackets. It
repairs the mistakes that leave every value certain: Python's quotes and constants, bare keys, a
comma too many or too few, raw control characters, and backslashes that escape nothing.
"""

import json
import re

from toolgraft.grammar._patterns import MAX_GAP, chars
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
from toolgraft.grammar.values.strings import ESCAPE, PLAIN, quote, read_string

MAX_DEPTH = 256
MAX_SCALAR = 4096

_SPACE = re.compile(r"[ \t\r\n]*")
_QUOTES = "\"'"
_BARE_KEY = re.compile(r"\w*")
_KEY_AND_COLON = '"' + chars(r"[\w-]", 1, 64) + '":'
WORDS = {"True": "true", "False": "false", "None": "null"}
_NAME_CHARACTERS = {mark: re.compile(rf'[^{mark}"<\x00-\x1f]*') for mark in _QUOTES}
_SCALAR_CHARACTERS = re.compile(r"[-+.0-9A-Za-z]*")
SCALAR = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_STRING = rf'"{PLAIN}*(?:{ESCAPE}{PLAIN}*)*"'
_MEMBER = _SPACE.pattern.join(["", _STRING, ":", f"(?:{_STRING}|{SCALAR.pattern})", ""])
# Most arguments are a short, flat object. If all of it has arrived, it is read in one step.
_FLAT_OBJECT, _MAX_FLAT = re.compile(rf"\{{{_MEMBER}(?:,{_MEMBER})*\}}"), 512
_CLOSERS = {"{": "}", "[": "]"}


def read_value(source: Source, sink: Sink, depth: int = 0) -> Reading[None]:
    """Read one JSON value of any kind, which is `depth` levels deep."""
    flat = _FLAT_OBJECT.match(source.text, source.at, source.at + _MAX_FLAT)
    if flat and depth < MAX_DEPTH:
        sink(source.skip(flat[0]))
        return
    closers: list[str] = []
    while True:
        char = yield from next_token(source, sink)
        if char in _CLOSERS:
            if depth + len(closers) == MAX_DEPTH:
                raise TooDeep
            sink(source.skip(char))
            closers.append(_CLOSERS[char])
            if (yield from next_token(source, sink)) != closers[-1]:
                if char == "{":
                    yield from _read_key(source, sink)
                continue
        elif char in _QUOTES:
            yield from read_string(source, sink)
        else:
            yield from read_scalar(source, sink)

        while closers and not (yield from _read_comma(source, sink, closers[-1])):
            sink(source.skip(closers.pop()))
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
        space = yield from source.span(_SPACE, MAX_GAP)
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

    A name that the model left open therefore cannot swallow the markers that follow.
    """
    mark = yield from read_punctuation(source, discard, _QUOTES)
    source.repaired |= mark == "'"
    name = yield from source.span(_NAME_CHARACTERS[mark], limit)
    yield from read_punctuation(source, discard, mark)
    try:
        text: str = json.loads(f'"{name}"') if "\\" in name else name
        text.encode()  # raises for half a surrogate pair, which no server can send
    except ValueError:
        raise Malformed from None
    return text


def read_punctuation(source: Source, sink: Sink, allowed: str) -> Reading[str]:
    char = yield from source.next_char()
    if char not in allowed:
        raise Malformed
    sink(source.skip(char))
    return char


def _read_key(source: Source, sink: Sink) -> Reading[None]:
    if (yield from next_token(source, sink)) in _QUOTES:
        yield from read_string(source, sink)
    else:
        sink(quote((yield from read_bare_key(source))))
    yield from next_token(source, sink)
    yield from read_punctuation(source, sink, ":")


def read_bare_key(source: Source) -> Reading[str]:
    key = yield from source.span(_BARE_KEY, 64)
    if not key.isidentifier():
        raise Malformed(key)
    source.repaired = True
    return key


def read_scalar(source: Source, sink: Sink, may_end: bool = False) -> Reading[None]:
    """`may_end` says that the output may end with it, unless that is truncated."""
    scalar = yield from source.span(_SCALAR_CHARACTERS, MAX_SCALAR)
    if source.exhausted and (source.truncated or not may_end):
        raise Cut
    if scalar in WORDS:
        scalar, source.repaired = WORDS[scalar], True
    if not SCALAR.fullmatch(scalar):
        raise Malformed(scalar)
    sink(scalar)


def next_token(source: Source, sink: Sink) -> Reading[str]:
    """Pass whitespace on, and return the character after it, left unread."""
    while (char := (yield from source.next_char())) in " \t\r\n":
        space = _SPACE.match(source.text, source.at)
        assert space is not None
        sink(source.skip(space[0]))
    return char
