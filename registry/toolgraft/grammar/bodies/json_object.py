"""Calls written as one JSON object: {"name": ..., "arguments": {...}}."""

import re
from dataclasses import dataclass

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._patterns import SPACE, Pattern, literal, sequence
from toolgraft.grammar._source import Malformed, Reading, Sink, Source, discard
from toolgraft.grammar._templates import MAX_NAME
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.values.json import (
    quote,
    read_encoded_object,
    read_name,
    read_punctuation,
    read_value,
)

_START = sequence(SPACE, literal("{"))
_USUAL_KEY = re.compile(r'"([a-z_]{1,32})": ?(?=\S)')


@dataclass(frozen=True, eq=False, kw_only=True)
class JsonObject(CallBody):
    """The name and the arguments are members of one object, in either order."""

    name_keys: tuple[str, ...] = ("name",)
    argument_keys: tuple[str, ...] = ("arguments", "parameters")
    id_key: str | None = None
    """The member that holds a native id."""
    gap: str = ""
    """The whitespace that the template writes around the object."""

    def start(self, detector: ToolCallDetector) -> Pattern:
        return _START

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        call, has_arguments, has_strays = calls.current, False, False
        yield from _punctuation(source, "{")
        while True:
            key = yield from _read_key(source)
            if key in self.name_keys:
                name = yield from read_name(source, MAX_NAME)
                if call.name:
                    raise Malformed
                calls.name(name)
            elif key in self.argument_keys:
                if has_arguments:
                    raise Malformed
                has_arguments = True
                yield from _read_arguments(source, call.arguments.append)
            elif key == self.id_key and (yield from source.next_char()) == '"':
                calls.native_id((yield from read_name(source, MAX_NAME)))
            else:
                has_strays |= key not in ("id", "type", self.id_key)
                if has_strays and calls.bare and call.name is None:
                    raise Malformed  # an answer in JSON, which should not be held back
                yield from read_value(source, discard)
            yield from source.space()
            if (yield from read_punctuation(source, discard, ",}")) == "}":
                break
            yield from source.space()
        # Stray members may be the arguments, written flat; calling without them would lose them.
        if call.name is None or (has_strays and not has_arguments):
            raise Malformed
        if not has_arguments:
            call.arguments.append("{}")

    def render(self, call: ToolCall, number: int) -> str:
        members = {self.id_key: quote(call.id)} if self.id_key and call.id else {}
        members |= {self.name_keys[0]: quote(call.name), self.argument_keys[0]: call.arguments}
        text = ", ".join(f"{quote(key)}: {value}" for key, value in members.items())
        return f"{self.gap}{{{text}}}{self.gap}"


def _read_key(source: Source) -> Reading[str]:
    if usual := _USUAL_KEY.match(source.text, source.at):
        source.skip(usual[0])
        return usual[1]
    key = yield from read_name(source, MAX_NAME)
    yield from _punctuation(source, ":")
    return key


def _read_arguments(source: Source, sink: Sink) -> Reading[None]:
    first = yield from source.next_char()
    if first == "{":
        yield from read_value(source, sink)
    elif first == '"':
        yield from read_encoded_object(source, sink)
    elif first == "n":  # no other JSON value than null begins so
        yield from read_value(source, discard)
        sink("{}")
    else:
        raise Malformed


def _punctuation(source: Source, char: str) -> Reading[None]:
    yield from source.space()
    yield from read_punctuation(source, discard, char)
    yield from source.space()
