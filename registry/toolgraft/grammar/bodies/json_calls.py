"""Calls written as JSON objects, {"name": ..., "arguments": {...}}, alone or in a list.

in the object, on the key     it
---------------------------   --------------------------------------------------------------
of the name                   names the call, which may then stream
of the arguments              passes the object on as it arrives
"function"                    reads the same keys one level down, as in the API's messages
of a tool's parameter         takes it as an argument whose enclosing object is missing
anything else                 skips it, but refuses the call if that may lose an argument
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._markup import CallMarkup
from toolgraft.grammar._parts import (
    JSON_SPACE,
    WORD,
    Part,
    by_name,
    one_of,
    optional,
    repeated,
    sequence,
)
from toolgraft.grammar._patterns import END, SPACE, Pattern, literal
from toolgraft.grammar._source import Cut, Malformed, Reading, Source, discard
from toolgraft.grammar._strict_tools import StrictTool
from toolgraft.grammar._templates import MAX_NAME
from toolgraft.grammar.bodies.body import EMPTY_LIST, CallBody
from toolgraft.grammar.values import json
from toolgraft.grammar.values.strings import escape, quote

_START, _OBJECT = SPACE + "{", literal("{").lookahead
_LIST_START = SPACE + (literal("[").named("array") | "") + SPACE + _OBJECT
_LIST_START_OR_EMPTY = _LIST_START | EMPTY_LIST
_SEPARATOR = SPACE + literal(",", ";", "") + SPACE
_NEXT_IN_ARRAY = _SEPARATOR + (_OBJECT.named("more") | "]" | END)
_NEXT_IN_ROW = _SEPARATOR + (_OBJECT.named("more") | END)
_OTHER_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_USUAL_KEY = re.compile(r'"([a-z_]{1,32})": ?(?=\S)')


@dataclass(frozen=True, eq=False, kw_only=True)
class JsonObject(CallBody):
    """The name and the arguments are members of one object, in either order."""

    name_keys: tuple[str, ...] = ("name",)
    argument_keys: tuple[str, ...] = ("arguments", "parameters")
    id_key: str | None = None
    """The member that holds a native id."""
    gap: str = ""
    """The whitespace that the chat template writes around the object."""

    def start(self, detector: CallMarkup) -> Pattern:
        return _START

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        members = _Members(self, source, calls)
        yield from _punctuation(source, "{")
        try:
            while (yield from members.read_one()):
                pass
        except Cut:
            # Where a format has closers, a missing brace and closer mean a cut.
            if source.truncated or calls.markup.call.closers or not members.lacks_only_its_brace:
                raise
            source.repaired = True
        members.finish()

    def render(self, call: ToolCall, number: int) -> str:
        members = {self.id_key: quote(call.id)} if self.id_key and call.id else {}
        members |= {self.name_keys[0]: quote(call.name), self.argument_keys[0]: call.arguments}
        text = ", ".join(f"{quote(key)}: {value}" for key, value in members.items())
        return f"{self.gap}{{{text}}}{self.gap}"

    def grammar(self, tools: Sequence[StrictTool], parallel: bool) -> list[Part]:
        def key(*keys: str) -> list[Part]:
            return [JSON_SPACE, one_of(quote(each) + ":" for each in keys), JSON_SPACE]

        between = sequence('",', *key(*self.argument_keys))
        named = {escape(t.name): sequence(between, t.json_arguments()) for t in tools}
        members = [*key(*self.name_keys), '"', by_name(named)]
        if self.id_key:
            id = [*key(self.id_key), '"', WORD, '"']
            members = [optional(*id, ","), *members, optional(",", *id)]
        return [JSON_SPACE, "{", *members, JSON_SPACE, "}"]


@dataclass(frozen=True, eq=False, kw_only=True)
class JsonList(CallBody):
    """An array, or objects in a row. Each call is complete at its own closing brace."""

    item: CallBody = field(default_factory=JsonObject)
    array: bool = True
    """Which of the two the chat template writes."""
    separator: str = "; "
    """What the chat template writes between objects in a row."""
    gap: str = ""
    """The whitespace that the chat template writes around them all."""

    @property
    def endings(self) -> tuple[str, ...]:
        return ("}", *self.item.endings)

    def start(self, detector: CallMarkup) -> Pattern:
        return _LIST_START_OR_EMPTY

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        if not calls.bare and (yield from source.take(EMPTY_LIST)):
            return
        is_array = (yield from source.expect(_LIST_START, take=True))["array"]
        while True:
            yield from self.item.read(source, calls)
            calls.complete()
            after = yield from source.take(_NEXT_IN_ARRAY if is_array else _NEXT_IN_ROW)
            if after is None or after["more"] is None:
                return

    def render(self, call: ToolCall, number: int) -> str:
        return self.item.render(call, number)

    def render_all(self, calls: Sequence[ToolCall]) -> list[str]:
        items = super().render_all(calls)
        text = f"[{', '.join(items)}]" if self.array else self.separator.join(items)
        return [self.gap + text + self.gap]

    def grammar(self, tools: Sequence[StrictTool], parallel: bool) -> list[Part]:
        *item, end = self.item.grammar(tools, False)
        if self.array:
            spaced = item if item[0] == JSON_SPACE else [JSON_SPACE, *item]
            return [JSON_SPACE, "[", repeated([*spaced, end, JSON_SPACE], "," * parallel, "]")]
        # A row has no closer of its own, so the last object's brace serves as one.
        separator = f"{end}{self.separator}" * parallel
        bare = [each for n, each in enumerate(item) if n or each != JSON_SPACE]
        return [repeated(bare, separator, end)] if isinstance(end, str) else [*item, end]


class _Members:
    def __init__(self, body: JsonObject, source: Source, calls: Calls) -> None:
        self._body, self._source, self._calls = body, source, calls
        self._has_arguments = self._has_strays = self._is_flat = self._is_inner = False
        self.lacks_only_its_brace = False

    def read_one(self) -> Reading[bool]:
        """False after the last."""
        body, source, calls = self._body, self._source, self._calls
        key = yield from _read_key(source)
        if key in body.name_keys and not calls.has_name:
            calls.name((yield from json.read_name(source, MAX_NAME)))
        elif key in body.argument_keys and not (self._has_arguments or self._is_flat):
            yield from json.read_arguments(source, calls.current.arguments.append)
            self._has_arguments = True
        elif key == "function" and not (calls.has_name or calls.bare or self._is_inner):
            self._is_inner = source.repaired = True
            yield from _punctuation(source, "{")
            while (yield from self.read_one()):
                pass
        elif key == body.id_key and (yield from source.next_char()) == '"':
            calls.native_id((yield from json.read_name(source, MAX_NAME)))
        else:
            yield from self._read_other(key)
        return (yield from self._read_comma())

    def _read_other(self, key: str) -> Reading[None]:
        body, source, calls = self._body, self._source, self._calls
        sink, is_label = calls.current.arguments.append, key in ("id", "type", body.id_key)
        has_any = self._has_arguments or self._is_flat
        if key in body.name_keys or key in body.argument_keys:
            raise Malformed  # it is there twice
        if key in calls.schema.declared and not (is_label and self._has_arguments):
            # After the arguments, a brace came too early. Which one, is unknown.
            if self._has_arguments or calls.bare:
                raise Malformed
            sink(f"{', ' if self._is_flat else '{'}{quote(key)}: ")
            self._is_flat = source.repaired = True
            yield from json.read_value(source, sink, depth=1)
        elif key in _OTHER_ARGUMENT_KEYS and not (has_any or calls.bare):
            source.repaired = True
            yield from json.read_arguments(source, sink)
            self._has_arguments = True
        else:
            self._has_strays |= not is_label
            if self._has_strays and calls.bare and not calls.has_name:
                raise Malformed  # an answer in JSON, which should not be held back
            yield from json.read_value(source, discard)

    def _read_comma(self) -> Reading[bool]:
        source, calls = self._source, self._calls
        self.lacks_only_its_brace = calls.has_name and self._has_arguments and not calls.bare
        yield from source.space()
        char = yield from source.next_char()
        if char == ",":
            self.lacks_only_its_brace = False
            source.skip(char)
            yield from source.space()
            if (char := (yield from source.next_char())) != "}":
                return True
            source.repaired = True
        if char == "}":
            source.skip(char)
        elif self.lacks_only_its_brace and char in "<]":
            source.repaired = True
        else:
            raise Malformed
        return False

    def finish(self) -> None:
        # Stray members may be arguments too; a call without them would be wrong.
        # Next to damage, they may also be a tool's definition, quoted from the prompt.
        is_doubtful = self._source.repaired or not self._has_arguments
        if not self._calls.has_name or (self._has_strays and is_doubtful):
            raise Malformed
        if not self._has_arguments:
            self._calls.current.arguments.append("}" if self._is_flat else "{}")


def _read_key(source: Source) -> Reading[str]:
    if usual := _USUAL_KEY.match(source.text, source.at):
        source.skip(usual[0])
        return usual[1]
    is_quoted = (yield from source.next_char()) in "\"'"
    key = yield from (json.read_name(source, MAX_NAME) if is_quoted else json.read_bare_key(source))
    yield from _punctuation(source, ":")
    return key


def _punctuation(source: Source, char: str) -> Reading[None]:
    yield from source.space()
    yield from json.read_punctuation(source, discard, char)
    yield from source.space()
