"""Calls written as an id that holds the name, a separator, and JSON arguments."""

import json
import re
from dataclasses import dataclass
from functools import cached_property

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._source import Malformed, Reading, Source
from toolgraft.grammar._templates import MAX_NAME
from toolgraft.grammar._tools import Tools
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.values.json import read_value

_ID_CHARACTERS = re.compile(r"[\w.:/-]*")
_COUNTED = re.compile(r"(.+):[0-9]+")
# A bare counter, or another system's id that the model copied from the conversation.
_NAMELESS = re.compile(r"[0-9]+|(?:call|toolu|tool_call|chatcmpl-tool)[_-]?[A-Za-z]*[0-9][\w-]*")
_PUNCTUATION = re.compile(r"[\W_]")


@dataclass(frozen=True, eq=False, kw_only=True)
class IdThenJson(CallBody):
    """The id is `PREFIX` `NAME:N`, where N counts the conversation's calls.

    A damaged id gives way to a new one where it, or else the arguments, can mean only one tool.
    """

    prefix: str
    separator: str

    @property
    def markers(self) -> tuple[str, ...]:
        return (self.separator,)

    @cached_property
    def _separator(self) -> Markers:
        return Markers(self.markers)

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        call, tools = calls.current, calls.tools
        yield from source.space()
        written = yield from source.run(_ID_CHARACTERS, MAX_NAME)
        yield from source.space()
        counted = _COUNTED.fullmatch(written)
        separator = yield from source.take(self._separator)
        # Without the counter or the separator, any word after a marker would be a call.
        if separator is None and (not counted or self._separator.is_half(source.text, source.at)):
            yield from source.expect(self._separator)
        yield from source.space()

        name: str | None
        if counted and written.startswith(self.prefix):
            name, call.id = counted[1].removeprefix(self.prefix), written
        else:
            name = self._name_in(counted[1] if counted else written.rstrip(":"), not counted, tools)
        if name == "":
            raise Malformed
        if (yield from source.next_char()) == "{":
            if name is not None:
                calls.name(name)
            yield from read_value(source, call.arguments.append)
        else:
            call.arguments.append("{}")
        if call.name is None:
            calls.name(name or _only_fit("".join(call.arguments), tools))

    def render(self, call: ToolCall, number: int) -> str:
        is_native = re.fullmatch(re.escape(self.prefix + call.name) + ":[0-9]+", call.id)
        written = call.id if is_native else f"{self.prefix}{call.name}:{number}"
        return written + self.separator + call.arguments

    def _name_in(self, written: str, counter_missing: bool, tools: Tools) -> str | None:
        """The tool that a damaged id names. None if only the arguments can tell."""
        name = written.removeprefix(self.prefix)
        if not name or name in tools.parameters:
            return name
        letters = _letters(written).removeprefix(_letters(self.prefix))
        # Final digits are the counter only in an id that has lost its punctuation.
        run_together = counter_missing and name == written and letters != _letters(written)
        counter = "0123456789" if run_together else ""
        fits = [
            tool
            for tool in tools.parameters
            if letters.startswith(_letters(tool))
            and not letters[len(_letters(tool)) :].strip(counter)
        ]
        if len(fits) > 1:
            raise Malformed
        if fits:
            return fits[0]
        return None if _NAMELESS.fullmatch(name) else name


def _letters(text: str) -> str:
    return _PUNCTUATION.sub("", text)


def _only_fit(arguments: str, tools: Tools) -> str:
    # Integers stay text here: Python refuses to convert very long ones.
    fits = tools.accepting(json.loads(arguments, parse_int=str).keys())
    if len(fits) != 1:
        raise Malformed
    return fits[0]
