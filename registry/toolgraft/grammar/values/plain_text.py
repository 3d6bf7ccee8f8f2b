"""A value that is written as plain text, whatever its type. The tool's schema decides that.

state       on                                       goes to
---------   --------------------------------------   -------------------------------------
undecided   text that fits none of the other types   string: it streams from here on
            `MAX_UNDECIDED` characters that fit      typed: it streams, and must go on fitting
            its end                                  typed if all of it fits, or else string
"""

from collections.abc import Set
from decimal import Decimal, InvalidOperation

from toolgraft.grammar._parts import Part, one_of
from toolgraft.grammar._source import Malformed, Reading, Sink, Source, Subreader, TooDeep
from toolgraft.grammar._strict_tools import Node, StrictTool
from toolgraft.grammar.values.python import JsonOrPython
from toolgraft.grammar.values.strings import quote

MAX_UNDECIDED = 2**16
JSON_STRING = "JSON string"  # a type for a value that is known to be JSON: quotes are markup
_ONLY_STRING = frozenset({"string"})
_NOTATION = JsonOrPython()
render_json = _NOTATION.render
_WORDS = {"boolean": ("true", "false", "True", "False"), "null": ("null", "None")}
_TYPE_BY_FIRST = {
    "{": "object",
    "[": "array",
    "(": "array",
    '"': JSON_STRING,
    **dict.fromkeys("tfTF", "boolean"),
    **dict.fromkeys("nN", "null"),
    **dict.fromkeys("-0123456789", "number"),
}


class PlainText:
    """`types` are those that the schema allows, and `strings` those that it lists by value."""

    def __init__(self, sink: Sink, types: Set[str], strings: Set[str], depth: int) -> None:
        self._sink, self._types, self._strings, self._depth = sink, types, strings, depth
        self.last = ""  # the latest piece of the text
        self._quotes = 0  # in the converted text, without escaped ones
        self._held: list[str] | None = None
        self._held_length = 0
        self._converted: list[str] = []
        self._reader: Subreader | None = None
        if not types <= _ONLY_STRING:
            self._held, self._reader = [], Subreader(self._read)
        else:
            sink('"')

    @property
    def is_in_a_json_string(self) -> bool:
        """Whether the text so far is JSON of an allowed type, and ends inside a string."""
        if self._reader is None or self._reader.failure:
            return False
        # An opening quote stays unread until it is clear that it is not one of Python's three.
        return self._quotes % 2 == 1 or self._reader.unread == '"'

    def feed(self, text: str) -> None:
        self.last = text or self.last
        if self._reader is None:
            self._sink(quote(text)[1:-1])
        elif self._held is None:
            self._reader.feed(text)
            self._send_converted()
        else:
            # The decision falls at one exact length, wherever the text was split.
            room = MAX_UNDECIDED - self._held_length
            self._held.append(text[:room])
            self._held_length += len(self._held[-1])
            self._reader.feed(self._held[-1])
            if self._reader.failure not in (None, TooDeep):
                self._sink(quote("".join(self._held))[:-1])
                self._reader = None
            if len(text) >= room:
                self._held = None
                self.feed(text[room:])

    def close(self) -> None:
        if self._reader is None:
            self._sink('"')
            return
        self._reader.feed("", last=True)
        text = None if self._held is None else "".join(self._held)
        if self._reader.failure is None and text not in self._strings:
            self._send_converted()
        elif text is None or self._reader.failure is TooDeep:
            raise Malformed
        else:
            self._sink(quote(text))

    def _convert(self, text: str) -> None:
        self._converted.append(text)
        if '"' in text:
            self._quotes += text.replace("\\\\", "").replace('\\"', "").count('"')

    def _send_converted(self) -> None:
        if self._converted:
            self._sink("".join(self._converted))
            self._converted.clear()

    def _read(self, source: Source) -> Reading[None]:
        yield from source.space()
        kind = _TYPE_BY_FIRST.get((yield from source.next_char()))
        integers_only = kind == "number" and kind not in self._types
        if ("integer" if integers_only else kind) not in self._types:
            raise Malformed
        if kind in ("object", "array", JSON_STRING):
            yield from _NOTATION.read(source, self._convert, self._depth)
        else:
            self._converted.append((yield from _NOTATION.read_scalar(source, may_end=True)))
        yield from source.space()
        if not source.exhausted or (integers_only and not _is_integer(self._converted[0])):
            raise Malformed


def _is_integer(number: str) -> bool:
    try:
        return Decimal(number) == Decimal(number).to_integral_value()
    except InvalidOperation:  # an exponent past all bounds
        return False


def render_plain(value: object) -> str:
    return value if isinstance(value, str) else render_json(value)


def typed_text(tool: StrictTool, kind: str, node: Node) -> Part:
    """The decoding grammar of a value that is no string. Templates may spell it as Python does."""
    if "enum" in node and kind not in ("object", "array"):
        return one_of(
            dict.fromkeys(each for v in node["enum"] for each in (render_plain(v), str(v)))
        )
    return one_of(_WORDS[kind]) if kind in _WORDS else tool.json(node)
