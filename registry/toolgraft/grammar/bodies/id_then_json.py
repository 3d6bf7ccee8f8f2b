"""Calls written as an id that contains the name, a separator, and JSON arguments.

the id is                              the call
------------------------------------   -----------------------------------------------------
well-formed                            keeps it
damaged, but matches one tool's name   is to that tool, with a new id
only a counter, or another API's id    is to the one tool that accepts its arguments, if any
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._damage import nearest
from toolgraft.grammar._lookahead import Ahead, decide
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._markup import CallMarkup
from toolgraft.grammar._parts import NUMBER, Part, by_name, sequence
from toolgraft.grammar._patterns import SPACE, Pattern, chars, literal
from toolgraft.grammar._source import Malformed, Reading, Source
from toolgraft.grammar._strict_tools import StrictTool
from toolgraft.grammar._templates import MAX_NAME
from toolgraft.grammar._tools import Tools
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.values.json import read_arguments

_ID_CHARACTER = r"[\w.:/-]"
_ID_CHARACTERS = re.compile(_ID_CHARACTER + "*")
_COUNTED = re.compile(r"(.+):[0-9]+")
# A bare counter, or another system's id that the model copied from the conversation.
_NAMELESS = re.compile(r"[0-9]+|(?:call|toolu|tool_call|chatcmpl-tool)[_-]?[A-Za-z]*[0-9][\w-]*")
_PUNCTUATION = re.compile(r"[\W_]")


@dataclass(frozen=True, eq=False, kw_only=True)
class IdThenJson(CallBody):
    """The id is `PREFIX` `NAME:N`, where N counts the conversation's calls."""

    prefix: str
    separator: str

    @property
    def markers(self) -> tuple[str, ...]:
        return (self.separator,)

    @cached_property
    def _separator(self) -> Markers:
        return Markers(self.markers)

    @cached_property
    def _usual(self) -> re.Pattern[str]:
        """A well-formed id and separator. If all of that has arrived, it is read in one step."""
        prefix, separator = re.escape(self.prefix), re.escape(self.separator)
        return re.compile(rf"({prefix}([\w.-]{{1,128}}):[0-9]{{1,9}}){separator}(?=\{{)")

    @cached_property
    def _start(self) -> Pattern:
        return SPACE + chars(_ID_CHARACTER, 1, MAX_NAME) + SPACE + literal(self.separator, "{")

    def start(self, detector: CallMarkup) -> Pattern:
        return self._start

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        call, tools = calls.current, calls.tools
        if usual := self._usual.match(source.text, source.at):
            source.skip(usual[0])
            call.id = usual[1]
            calls.name(usual[2])
            yield from read_arguments(source, call.arguments.append)
            return
        yield from source.space()
        written = yield from source.span(_ID_CHARACTERS, MAX_NAME)
        yield from source.space()
        counted = _COUNTED.fullmatch(written)
        separator = yield from source.take(self._separator)
        yield from source.space()
        end = None
        if (yield from source.next_char()) == self.separator[0]:
            end = yield from decide(source, self._past_damaged_separator)
        # Without the counter or the separator, any word after a marker would be a call.
        is_partial = self._separator.is_partial(source.text, source.at)
        if not (separator or end) and (is_partial or not counted):
            yield from source.expect(self._separator)
        source.at = end or source.at

        name: str | None
        if counted and written.startswith(self.prefix):
            name, call.id = counted[1].removeprefix(self.prefix), written
        else:
            name = self._name_in(counted[1] if counted else written.rstrip(":"), not counted, tools)
        if name == "":
            raise Malformed
        has_arguments = (yield from source.next_char()) in '{"'
        if not has_arguments:  # then a marker must follow; other text may be the arguments
            yield from source.expect(_after_no_arguments(calls.markup))
        if name is not None:
            calls.name(name)
        if has_arguments:
            yield from read_arguments(source, call.arguments.append)
        else:
            call.arguments.append("{}")
        if name is None:
            calls.name(_only_fit("".join(call.arguments), tools))
        source.repaired |= bool(end) or not separator or call.id != written

    def _past_damaged_separator(self, ahead: Ahead) -> int | None:
        """It may also be doubled."""
        ends = (ahead.past_space(each.end) for each in nearest(ahead, self.markers, ahead.start))
        return next((end for end in ends if ahead.char(end) == "{"), None)

    def render(self, call: ToolCall, number: int) -> str:
        is_native = re.fullmatch(re.escape(self.prefix + call.name) + ":[0-9]+", call.id)
        written = call.id if is_native else f"{self.prefix}{call.name}:{number}"
        return written + self.separator + call.arguments

    def grammar(self, tools: Sequence[StrictTool], parallel: bool) -> list[Part]:
        between = sequence(":", NUMBER, self.separator)
        named = {tool.name: sequence(between, tool.json_arguments()) for tool in tools}
        return [self.prefix, by_name(named)]

    def _name_in(self, written: str, counter_missing: bool, tools: Tools) -> str | None:
        """The tool that a damaged id names. None if only the arguments can tell."""
        name = written.removeprefix(self.prefix)
        if not name or name in tools.parameters:
            return name
        letters = _letters(written).removeprefix(_letters(self.prefix))
        # Final digits are the counter only in an id that has lost its punctuation.
        run_together = counter_missing and name == written and letters != _letters(written)
        counter = "0123456789" if run_together else ""
        starts = {tool: _letters(tool) for tool in tools.parameters}
        rests = {tool: letters[len(s) :] for tool, s in starts.items() if letters.startswith(s)}
        fits = [tool for tool, rest in rests.items() if not rest.strip(counter)]
        if len(fits) > 1:
            raise Malformed
        if fits:
            return fits[0]
        return None if _NAMELESS.fullmatch(name) else name


@cache
def _after_no_arguments(detector: CallMarkup) -> Markers:
    return Markers([*detector.call.markers, *detector.outer.closers])


def _letters(text: str) -> str:
    return _PUNCTUATION.sub("", text)


def _only_fit(arguments: str, tools: Tools) -> str:
    # Integers stay text here: Python refuses to convert very long ones.
    fits = tools.accepting(json.loads(arguments, parse_int=str).keys())
    if len(fits) != 1:
        raise Malformed
    return fits[0]
