"""Extracts the real tool calls from a text, and leaves examples of calls in place.

The parser is given one call at a time, starting at its opener. It therefore never sees the prose,
and the remaining text is sliced from the original.
"""

import re
from bisect import bisect_left, bisect_right
from functools import cache, lru_cache
from typing import NamedTuple

from toolgraft._events import Message, ToolCall
from toolgraft._registry import Format
from toolgraft.grammar import ToolList
from toolgraft.grammar._damage import lookalikes
from toolgraft.grammar._markers import Markers
from toolgraft_tools.repair import boundaries
from toolgraft_tools.repair.boundaries import Kind, Side
from toolgraft_tools.repair.quoted_spans import QuotedSpans, fences_in
from toolgraft_tools.repair.turn import MAX_MARKERS, SENTINEL, Context, parse, without_closer

_SPACE = re.compile(r"\s*")
_STUB = re.compile(r"(?:\S{1,256}|<[^<>\n]{1,64}>)\s*")


class CallRun(NamedTuple):
    """Calls with no text between them."""

    start: int
    end: int
    calls: tuple[ToolCall, ...]
    is_unfinished: bool = False
    """Whether an unterminated call starts at `end`, in a response that was not truncated."""


class CallFinder:
    def __init__(self, format: Format) -> None:
        detector = format.tool_calls
        self._format = format
        self.opener = Markers(detector.openers if detector else ()).whole
        self.fences = fences_in(format)
        self._bare = detector.bare if detector else ()
        self._framing = detector.framing if detector else ""
        answer = detector.answer if detector else ()
        self._answer_openers = tuple(opener for tags in answer for opener in tags.openers)
        self._answer_closers = tuple(closer for tags in answer for closer in tags.closers)
        self._cuts = lru_cache(maxsize=1)(self._find_cuts)
        # A section's opener and the opener of its first call count as one beginning.
        self._beginning = re.compile(rf"(?:(?:{self.opener.pattern})\s*){{1,4}}")
        damaged = lookalikes(detector.openers if detector else ()).whole
        self._start = re.compile(rf"{self._beginning.pattern}|(?P<damaged>{damaged.pattern})")

    def extract(
        self, text: str, context: Context, *, only_last: bool = False, strict: bool = False
    ) -> tuple[str, tuple[ToolCall, ...]]:
        """Return the text without its real calls, and those calls.

        With `only_last`, the calls must end the text. With `strict`, a call after a lead-in such as
        "Let me check:" is not accepted.
        """
        may_call = self._start.search(text) or "" in self._bare
        runs = self._runs(text, context) if may_call else []
        if not (runs and self._are_real(text, runs, context.tools, only_last, strict)):
            return text, ()
        parts, at = [], 0
        for run in runs:
            part = text[at : run.start].rstrip(self._framing)
            parts.append(without_closer(part, self._answer_closers, self._framing))
            at = run.end
            following = text[at : at + 256].lstrip()
            if opener := next(filter(following.startswith, self._answer_openers), None):
                at = text.index(opener, at) + len(opener)
        parts = [part for part in (*parts, text[at:]) if part.strip()]
        if parts and not text[: runs[0].start].strip():
            parts[0] = parts[0].lstrip(self._framing)
        return "".join(parts), tuple(call for run in runs for call in run.calls)

    def _runs(self, text: str, context: Context) -> list[CallRun]:
        """Find every unquoted run of calls. A text with too many openers has none."""
        runs: list[CallRun] = []
        at, run = 0, None
        if "" in self._bare and context.tools:
            run = self.run_at(text, 0, context)
        quoted = QuotedSpans(text, self.fences)
        for _ in range(MAX_MARKERS):
            if run and run.end > run.start:
                runs.append(run)
                context = context._replace(prior_calls=context.prior_calls + len(run.calls))
                at, quoted = run.end, QuotedSpans(text, self.fences, run.end)
            if (run and run.is_unfinished) or not (opener := self._start.search(text, at)):
                return runs
            start, at, run = opener.start(), opener.end(), None
            if opener["damaged"]:
                at = start + 1
                if boundaries.before(text, start).is_break and not quoted.covers(start, at):
                    run = self.run_at(text, start, context)
                    run = run if run.calls else None  # only a call proves it was an opener
            elif not quoted.covers(start, start + 1):
                run = self.run_at(text, start, context)
                left = boundaries.before(text, start)
                if run.end == start and left.is_break and not boundaries.after(text, at).continues:
                    return runs  # a malformed call, whose values may hold anything
        return []

    def _are_real(
        self, text: str, runs: list[CallRun], tools: ToolList, only_last: bool, strict: bool
    ) -> bool:
        """Decide for all runs together: a call next to an example is probably an example too."""
        offered = set(map(_name, tools))
        is_followed = not runs[-1].is_unfinished and bool(text[runs[-1].end :].strip())
        if only_last and (is_followed or len(runs) > 1):
            return False
        start = 0
        for run in runs:
            left, right = self._before(text, run.start, start), boundaries.after(text, run.end)
            is_offered = bool(run.calls) and all(call.name in offered for call in run.calls)
            # Calls that end the text need less evidence than calls with text after them.
            if run is runs[-1] and not is_followed:
                if left.is_break:
                    is_real = is_offered or not (
                        offered and run.calls and text[: run.start].strip()
                    )
                elif strict or text.startswith(tuple(filter(None, self._bare)), run.start):
                    is_real = False
                elif offered:
                    is_real = is_offered and self._may_lead_to_call(left)
                else:
                    is_real = bool(run.calls) and self._is_attached(left)
            else:
                is_confirmed = is_offered or not is_followed or right == (Kind.SENTENCE, "")
                is_paragraph = left.gap == right.gap == "\n\n" and left.kind is not Kind.NOTHING
                is_real = left.is_break and is_confirmed and not (right.continues or is_paragraph)
            if not is_real or self._beginning.fullmatch(text, run.start, run.end):
                return False
            start = run.end
        return True

    def _before(self, text: str, at: int, start: int) -> Side:
        is_closed = text[start:at].rstrip().endswith(self._answer_closers)
        return Side(Kind.SENTENCE, "") if is_closed else boundaries.before(text, at, start)

    def _may_lead_to_call(self, left: Side) -> bool:
        return (
            left.kind is Kind.COLON
            or "\n" in left.gap
            or (not left.gap and left.kind is not Kind.OTHER)
        )

    def _is_attached(self, left: Side) -> bool:
        """Whether the call touches the text before it, which models do and writers do not."""
        return left == (Kind.WORD, "") or (left == (Kind.COLON, "") and not self._framing)

    def run_at(self, text: str, start: int, context: Context) -> CallRun:
        """Read the calls that begin at `start`. The run is empty if there are none."""
        cuts, end = self._cuts(text), start
        calls: list[ToolCall] = []
        at = start
        while True:
            here = context._replace(prior_calls=context.prior_calls + len(calls))
            piece = self._piece(text, at, cuts, here)
            calls += piece.calls
            end = piece.end if piece.end > at else end
            following = _SPACE.match(text, end)
            assert following
            may_follow = self.opener.match(text, following.end()) or (
                "" in self._bare and text.startswith(("[", "{"), following.end())
            )
            if piece.end == at or not may_follow:
                is_broken = piece.end == at and end > start  # its text stays, after the calls
                return CallRun(start, end, tuple(calls), piece.is_unfinished or is_broken)
            at = following.end()

    def _find_cuts(self, text: str) -> list[int]:
        return [*(each.start() for each in self._beginning.finditer(text)), len(text)]

    def _piece(self, text: str, start: int, cuts: list[int], context: Context) -> CallRun:
        """Read the call at `start`, up to the first opener that is not inside its arguments.

        `cuts` are the positions of all openers. The call is over at a cut if the parser returns the
        sentinel appended there. The first such cut is found by doubling and then bisecting, so a
        value with many openers is parsed only a logarithmic number of times.
        """

        @cache
        def read(index: int, truncated: bool) -> Message:
            piece = text[start : cuts[index]] + SENTINEL
            return parse(self._format, piece, context._replace(truncated=truncated))

        def ended(index: int) -> Message | None:
            """The parser repairs some damage only once it knows that the text has ended."""
            found = read(index, False)
            return found if found.tool_calls and _has_sentinel(found) else None

        def with_sentinel(index: int) -> Message:
            return (index == last and not context.truncated and ended(index)) or read(index, True)

        def is_over(index: int) -> bool:
            found = with_sentinel(index)
            # After just a tag or a name, the next opener may belong to the same damaged call.
            is_opened = index == first < last and self._start.match(text, start)
            is_stub = is_opened and _STUB.fullmatch(text, start, cuts[index])
            return _has_sentinel(found) and bool(found.tool_calls or not is_stub)

        first, last, reach = bisect_right(cuts, start), len(cuts) - 1, 0
        if first > last:
            return CallRun(start, start, ())
        while first + reach < last and not is_over(first + reach):
            reach = 2 * reach + 1
        index = bisect_left(range(last), True, first, min(first + reach, last), key=is_over)
        found = (index < last and ended(index)) or with_sentinel(index)
        if index == last and (context.truncated or not (is_over(last) and found.tool_calls)):
            # The end of the output may take the place of a missing closer.
            whole = parse(self._format, text[start:], context)
            if not (whole.content or whole.reasoning) and (whole.tool_calls or context.truncated):
                return CallRun(start, len(text), tuple(whole.tool_calls))
        if not is_over(index):
            return CallRun(start, start, (), is_unfinished=True)
        rest = (found.content or "")[:-1]
        # Reserved tags open reasoning anywhere. A run has no place for it, so that text must stay.
        if found.reasoning or not (found.tool_calls and text.endswith(rest, start, cuts[index])):
            return CallRun(start, start, ())
        end = start + len(text[start : cuts[index] - len(rest)].rstrip())
        return CallRun(start, end, tuple(found.tool_calls))


def _has_sentinel(message: Message) -> bool:
    return (message.content or "").endswith(SENTINEL)


def _name(tool: object) -> object:
    function = tool.get("function", tool) if isinstance(tool, dict) else None
    return str(function.get("name")) if isinstance(function, dict) else None
