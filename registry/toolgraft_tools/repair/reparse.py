"""What a saved message should have been, had the right parser read it."""

import json

from toolgraft._events import ToolCall
from toolgraft._registry import Format
from toolgraft.grammar import ToolList
from toolgraft.grammar._damage import lookalikes
from toolgraft.grammar._markers import Markers
from toolgraft_tools.repair.channel_formats import Channelled
from toolgraft_tools.repair.tag_formats import Tagged
from toolgraft_tools.repair.turn import Context, Turn

MAX_ROUNDS = 8


class Reparser:
    def __init__(self, format: Format) -> None:
        self._format = format
        reasoning, calls = format.reasoning, format.tool_calls
        detectors = [detector for detector in (reasoning, calls) if detector]
        channels = next(filter(None, (detector.channels for detector in detectors)), None)
        self._parts = Channelled(format, channels) if channels else Tagged(format)
        self._has_bare_calls = bool(calls and "" in calls.bare)
        markers = [marker for detector in detectors for marker in detector.markers]
        self.has_marker = Markers([*markers, *(calls.openers if calls else ())]).whole.search
        self._has_damaged_opener = lookalikes(calls.openers if calls else ()).whole.search

    def may_change(self, reasoning: str, content: str, tools: ToolList) -> bool:
        """A quick test that most right messages fail."""
        is_marked = self.has_marker(content) or self.has_marker(reasoning)
        may_call = (self._has_bare_calls and tools) or self._has_damaged_opener(content)
        return bool(is_marked or may_call)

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
        # A reply that went on to call had only drafted the calls in its reasoning.
        if turn.calls or not self.has_marker(turn.reasoning):
            return turn
        found = self._parts.of_reasoning(turn.reasoning, context, not turn.content.strip())
        return found._replace(content=found.content or turn.content)

    def _mend_content(self, turn: Turn, context: Context) -> Turn:
        if not self.may_change("", turn.content, context.tools):
            return turn
        reasoning, known = turn.reasoning, turn.reasoning.strip()
        later = context._replace(prior_calls=context.prior_calls + len(turn.calls))
        found = self._parts.of_content(turn.content, known, later)
        if found.reasoning and found.reasoning.strip() != known:
            reasoning = f"{reasoning}\n\n{found.reasoning}" if known else found.reasoning
        return Turn(reasoning, found.content, self._joined(turn.calls, found.calls, context))

    def _joined(
        self, known: tuple[ToolCall, ...], found: tuple[ToolCall, ...], context: Context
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
