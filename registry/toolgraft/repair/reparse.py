"""What a saved message should have been, had the right parser read it."""

import json
import re
from itertools import islice
from typing import NamedTuple

from toolgraft._events import Message, ToolCall
from toolgraft._registry import Format
from toolgraft.grammar import Stream, Thinking, ToolList
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._tags import NO_TAGS
from toolgraft.repair.mentions import is_mention

MAX_ROUNDS = 8
MAX_MENTIONS = 64


class Turn(NamedTuple):
    reasoning: str
    content: str
    calls: tuple[ToolCall, ...]


class Context(NamedTuple):
    tools: ToolList
    prior_calls: int
    truncated: bool


class _Closers(NamedTuple):
    passed: int
    """Where the closers that are only mentioned end."""
    is_closed: bool
    """Whether a real one follows."""


class Reparser:
    def __init__(self, format: Format) -> None:
        self._format = format
        reasoning, calls = format.reasoning, format.tool_calls
        tags = reasoning.any_tags if reasoning and not reasoning.channels else NO_TAGS
        self._is_reserved = bool(reasoning and reasoning.reserved)
        self._openers = tags.openers
        self._framing = reasoning.framing if reasoning else ""
        # A closer that is a phrase shows nothing without its opener.
        ends = [closer for closer in tags.closers if not closer[0].isalpha()]
        if reasoning and reasoning.reserved:
            ends += (opener for each in reasoning.answer for opener in each.openers)
        self._tags = Markers([*tags.openers, *ends]).whole
        self._call_opener = Markers(calls.openers if calls else ()).whole
        self._has_bare_calls = bool(calls and "" in calls.bare)
        self._has_drafts = bool(calls and calls.drafts)
        markers = [*(reasoning.markers if reasoning else ()), *(calls.markers if calls else ())]
        self.has_marker = Markers([*markers, *(calls.openers if calls else ())]).whole.search

    def may_change(self, reasoning: str, content: str, tools: ToolList) -> bool:
        """A quick test that most right messages fail."""
        is_marked = self.has_marker(content) or self.has_marker(reasoning)
        return bool(is_marked or (self._has_bare_calls and tools))

    def settled(self, turn: Turn, context: Context) -> Turn:
        """Only a result that we would leave alone is given out, so a second run changes nothing."""
        current = turn
        for _ in range(MAX_ROUNDS):
            mended = self._mend_content(self._mend_reasoning(current, context), context)
            if mended == current or not self.may_change(*mended[:2], context.tools):
                return mended
            current = mended
        return turn

    def _mend_reasoning(self, turn: Turn, context: Context) -> Turn:
        """Take out the calls, or the answer, that reasoning swallowed."""
        text = turn.reasoning
        if not self.has_marker(text) or (turn.calls and self._has_drafts):
            return turn
        passed, is_closed = self._closers_in(text)
        found = self._parse_reasoning(text, passed, turn, context)
        # A reply that went on to answer or call had swallowed only calls that end its reasoning.
        if turn.content.strip() or turn.calls:
            is_swallowed = bool(found.tool_calls) and not found.content
        else:
            is_swallowed = bool(found.tool_calls) or is_closed
        if not is_swallowed:
            return turn
        calls = self._joined(turn.calls, found.tool_calls, context)
        return Turn(found.reasoning or "", found.content or turn.content, calls)

    def _mend_content(self, turn: Turn, context: Context) -> Turn:
        text = turn.content
        if not self.may_change("", text, context.tools):
            return turn
        found = self._parse_content(turn, context)
        content, reasoning = found.content or "", turn.reasoning
        if not (found.reasoning or found.tool_calls or context.truncated):
            dropped = text.removeprefix(content).strip()
            if not dropped or (content and self._call_opener.fullmatch(dropped)):
                return turn  # an answer that ends by naming a marker
        if found.reasoning and found.reasoning.strip() != reasoning.strip():
            reasoning = (
                f"{reasoning}\n\n{found.reasoning}" if reasoning.strip() else found.reasoning
            )
        return Turn(reasoning, content, self._joined(turn.calls, found.tool_calls, context))

    def _parse_content(self, turn: Turn, context: Context) -> Message:
        """Reasoning was open if the text closes it, and the message has none apart already."""
        text, known = turn.content, turn.reasoning.strip()
        first = self._tags.search(text)
        if first is None:
            return self._parse(text, "auto", turn, context)
        (passed, is_closed), head = self._closers_in(text), text[: first.start()].strip()
        if not head and first[0] in self._openers:
            is_prose = not (is_closed or context.truncated) and self._is_mention(first)
            if passed and is_closed:
                opened = text[first.end() :].lstrip(self._framing)
                return self._parse_reasoning(
                    opened, passed - len(text) + len(opened), turn, context
                )
            return self._parse(text, "off" if is_prose else "auto", turn, context)
        if not is_closed or (known and head not in ("", known)):
            return self._parse(text, "off", turn, context)
        if self._has_bare_calls or self._call_opener.search(text, 0, first.start()):
            as_answer = self._parse(text, "off", turn, context)
            if as_answer.tool_calls and self._is_in_arguments(as_answer):
                return as_answer
        return self._parse_reasoning(text, passed, turn, context)

    def _is_in_arguments(self, message: Message) -> bool:
        is_inside = any(self._tags.search(call.arguments) for call in message.tool_calls)
        return is_inside and not self._closers_in(message.content or "").is_closed

    def _closers_in(self, text: str) -> _Closers:
        passed, is_paired = 0, False
        for tag in islice(self._tags.finditer(text), MAX_MENTIONS):
            if tag[0] in self._openers:
                is_paired |= bool(text[: tag.start()].strip()) and not self._is_mention(tag)
            elif is_paired or self._is_mention(tag):
                is_paired = False
                # Whether it is inside a call is for the parser to say.
                if not self._call_opener.search(text, 0, tag.start()):
                    passed = tag.end()
            else:
                return _Closers(passed, True)
        return _Closers(passed, False)

    def _is_mention(self, tag: re.Match[str]) -> bool:
        return not self._is_reserved and is_mention(tag)

    def _parse_reasoning(self, text: str, passed: int, turn: Turn, context: Context) -> Message:
        """The parser would stop at a closer that is only mentioned, so it starts after those."""
        found = self._parse(text[passed:], "open", turn, context)
        if not passed:
            return found
        return Message(text[:passed] + (found.reasoning or ""), found.content, found.tool_calls)

    def _parse(self, text: str, thinking: Thinking, turn: Turn, context: Context) -> Message:
        stream = Stream(
            self._format.reasoning,
            self._format.tool_calls,
            tools=context.tools,
            thinking=thinking,
            hold="whole",
            prior_calls=context.prior_calls + len(turn.calls),
        )
        return Message.from_events(stream.feed(text) + stream.finish(context.truncated))

    def _joined(
        self, known: tuple[ToolCall, ...], found: list[ToolCall], context: Context
    ) -> tuple[ToolCall, ...]:
        """Some servers both report a call and leave its markup. It is still one call."""
        if not (known and found and self._format.tool_calls):
            return (*known, *found)
        calls, unmatched = list(known), [_meaning(call) for call in known]
        for call in found:
            if (meaning := _meaning(call)) in unmatched:
                unmatched.remove(meaning)
                continue
            number, taken = context.prior_calls + len(calls), {each.id for each in calls}
            while call.id in taken:
                new_id = self._format.tool_calls.ids.new(call.name, number)
                call, number = ToolCall(new_id, call.name, call.arguments), number + 1
            calls.append(call)
        return tuple(calls)


def _meaning(call: ToolCall) -> tuple[str, object]:
    try:
        return call.name, json.loads(call.arguments)
    except (ValueError, RecursionError):
        return call.name, call.arguments
