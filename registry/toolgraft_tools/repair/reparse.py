"""Works out what a saved message would have been with the correct parser."""

import json

from toolgraft._events import ToolCall
from toolgraft._registry import Format
from toolgraft.grammar import ToolList
from toolgraft.grammar._damage import lookalikes
from toolgraft.grammar._markers import Markers
from toolgraft_tools.repair.channel_formats import ChannelSplitter
from toolgraft_tools.repair.tag_formats import TagSplitter
from toolgraft_tools.repair.turn import Context, Turn, all_markers

MAX_ROUNDS = 8


class Reparser:
    def __init__(self, format: Format) -> None:
        self._format = format
        calls = format.tool_calls
        detectors = filter(None, (format.reasoning, calls))
        channels = next(filter(None, (detector.channels for detector in detectors)), None)
        self._splitter = ChannelSplitter(format, channels) if channels else TagSplitter(format)
        self._has_bare_calls = bool(calls and "" in calls.bare)
        self.has_marker = Markers(all_markers(format)).whole.search
        self._has_damaged_opener = lookalikes(calls.openers if calls else ()).whole.search

    def may_change(self, reasoning: str, content: str, tools: ToolList) -> bool:
        """A cheap test that rules out most correctly parsed messages."""
        is_marked = self.has_marker(content) or self.has_marker(reasoning)
        may_call = (self._has_bare_calls and tools) or self._has_damaged_opener(content)
        return bool(is_marked or may_call)

    def reparse(self, turn: Turn, context: Context) -> Turn:
        """Repair until nothing changes, so that a second run has nothing to do.

        A message that still changes after `MAX_ROUNDS` is returned as it was.
        """
        current = turn
        for _ in range(MAX_ROUNDS):
            repaired = self._repair_content(self._repair_reasoning(current, context), context)
            if repaired == current or not self.may_change(*repaired[:2], context.tools):
                return repaired
            current = repaired
        return turn

    def _repair_reasoning(self, turn: Turn, context: Context) -> Turn:
        """Extract calls, or an answer, that ended up inside the reasoning."""
        # If the message has calls, those in its reasoning were only drafts.
        if turn.calls or not self.has_marker(turn.reasoning):
            return turn
        found = self._splitter.split_reasoning(turn.reasoning, context, not turn.content.strip())
        return found._replace(content=found.content or turn.content)

    def _repair_content(self, turn: Turn, context: Context) -> Turn:
        if not self.may_change("", turn.content, context.tools):
            return turn
        reasoning, known = turn.reasoning, turn.reasoning.strip()
        later = context._replace(prior_calls=context.prior_calls + len(turn.calls))
        found = self._splitter.split_content(turn.content, known, later)
        if found.reasoning and found.reasoning.strip() != known:
            reasoning = f"{reasoning}\n\n{found.reasoning}" if known else found.reasoning
        return Turn(reasoning, found.content, self._joined(turn.calls, found.calls, context))

    def _joined(
        self, known: tuple[ToolCall, ...], found: tuple[ToolCall, ...], context: Context
    ) -> tuple[ToolCall, ...]:
        """Merge the calls. Some servers both report a call and leave its markup; count it once."""
        if not (known and found and self._format.tool_calls):
            return (*known, *found)
        calls, unmatched = list(known), [_comparable(call) for call in known]
        for call in found:
            if (meaning := _comparable(call)) in unmatched:
                unmatched.remove(meaning)
                continue
            number, taken = context.prior_calls + len(calls), {each.id for each in calls}
            while call.id in taken:
                new_id = self._format.tool_calls.ids.new(call.name, number)
                call, number = ToolCall(new_id, call.name, call.arguments), number + 1
            calls.append(call)
        return tuple(calls)


def _comparable(call: ToolCall) -> tuple[str, object]:
    try:
        return call.name, json.loads(call.arguments)
    except (ValueError, RecursionError):
        return call.name, call.arguments
