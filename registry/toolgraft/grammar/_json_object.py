"""Calls written as one JSON object: {"name": ..., "arguments": {...}}."""

from dataclasses import dataclass

from toolgraft.grammar._call import MAX_NAME, Call
from toolgraft.grammar._json import (
    checked_object,
    read_name,
    read_punctuation,
    read_text,
    read_value,
)
from toolgraft.grammar._source import Malformed, Reading, Source, discard
from toolgraft.grammar._tools import Tools


@dataclass(frozen=True)
class JsonObject:
    """The name and the arguments are members of one object, in either order."""

    name_key: str = "name"
    argument_keys: tuple[str, ...] = ("arguments", "parameters")

    @property
    def markers(self) -> tuple[str, ...]:
        return ()

    def read(self, source: Source, call: Call, tools: Tools) -> Reading[None]:
        has_arguments = has_strays = False
        yield from _punctuation(source, "{")
        while True:
            key = yield from read_name(source, MAX_NAME)
            yield from _punctuation(source, ":")
            if key == self.name_key:
                name = yield from read_name(source, MAX_NAME)
                if call.name or not (name and name.isprintable()):
                    raise Malformed
                call.name = name
            elif key in self.argument_keys:
                if has_arguments:
                    raise Malformed
                has_arguments = True
                yield from _read_arguments(source, call)
            else:
                has_strays |= key not in ("id", "type")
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


def _read_arguments(source: Source, call: Call) -> Reading[None]:
    first = yield from source.next_char()
    if first == "{":
        yield from read_value(source, call.arguments.append)
    elif first == '"':  # encoded twice, as on OpenAI's wire
        call.arguments.append(checked_object((yield from read_text(source)) or "{}"))
    elif first == "n":  # no other JSON value than null begins so
        yield from read_value(source, discard)
        call.arguments.append("{}")
    else:
        raise Malformed


def _punctuation(source: Source, char: str) -> Reading[None]:
    yield from source.space()
    yield from read_punctuation(source, discard, char)
    yield from source.space()
