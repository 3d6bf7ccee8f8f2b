"""Finds the calls that a text makes, and leaves those that it shows.

The parser gets one call at a time, from its opener on. So it never judges prose, and the text that
stays is cut from the original.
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
from toolgraft_tools.repair.quoted_spans import Quotations, fences_in
from toolgraft_tools.repair.turn import MAX_MARKERS, PROBE, Context, parse

_SPACE = re.compile(r"\s*")
_STUB = re.compile(r"(?:\S{1,256}|<[^<>\n]{1,64}>)\s*")


class Run(NamedTuple):
    """Calls with no text between them."""

    start: int
    end: int
    calls: tuple[ToolCall, ...]
    is_unfinished: bool = False
    """Whether the text from `end` on is a call that never ends, and that no token limit cut."""


class CallFinder:
    def __init__(self, format: Format) -> None:
        detector = format.tool_calls
        self._format = format
        self.opener = Markers(detector.openers if detector else ()).whole
        self._fences = fences_in(format)
        self._bare = detector.bare if detector else ()
        self._framing = detector.framing if detector else ""
        answer = detector.answer if detector else ()
        self._answer_openers = tuple(opener for tags in answer for opener in tags.openers)
        self._answer_closers = tuple(closer for tags in answer for closer in tags.closers)
        self._cuts = lru_cache(maxsize=1)(self._find_cuts)
        # A section's opener and that of its first call are one beginning.
        self._beginning = re.compile(rf"(?:(?:{self.opener.pattern})\s*){{1,4}}")
        damaged = lookalikes(detector.openers if detector else ()).whole
        self._start = re.compile(rf"{self._beginning.pattern}|(?P<damaged>{damaged.pattern})")

    def taken_out(
        self, text: str, context: Context, *, only_last: bool = False, is_wary: bool = False
    ) -> tuple[str, tuple[ToolCall, ...]]:
        """The text without the calls that it makes, and those. `is_wary`: none after a lead-in."""
        may_call = self._start.search(text) or "" in self._bare
        runs = self._runs(text, context) if may_call else []
        if not (runs and self._are_made(text, runs, context.tools, only_last, is_wary)):
            return text, ()
        parts, at = [], 0
        for run in runs:
            part = text[at : run.start].rstrip(self._framing)
            if closer := next(filter(part.rstrip().endswith, self._answer_closers), None):
                part = part.rstrip().removesuffix(closer).rstrip(self._framing)
            parts.append(part)
            at = run.end
            if opener := next(
                filter(text[at : at + 256].lstrip().startswith, self._answer_openers), None
            ):
                at = text.index(opener, at) + len(opener)
        parts = [part for part in (*parts, text[at:]) if part.strip()]
        if parts and not text[: runs[0].start].strip():
            parts[0] = parts[0].lstrip(self._framing)
        return "".join(parts), tuple(call for run in runs for call in run.calls)

    def _runs(self, text: str, context: Context) -> list[Run]:
        runs: list[Run] = []
        at, run = 0, None
        if "" in self._bare and context.tools:
            run = self.run_at(text, 0, context)
        quotations = Quotations(text, self._fences)
        for _ in range(MAX_MARKERS):
            if run and run.end > run.start:
                runs.append(run)
                context = context._replace(prior_calls=context.prior_calls + len(run.calls))
                at, quotations = run.end, Quotations(text, self._fences, run.end)
            if (run and run.is_unfinished) or not (opener := self._start.search(text, at)):
                return runs
            start, at, run = opener.start(), opener.end(), None
            if opener["damaged"]:
                at = start + 1
                if boundaries.before(text, start).is_break and not quotations.cover(start, at):
                    run = self.run_at(text, start, context)
                    run = run if run.calls else None  # only a call shows that it was an opener
            elif not quotations.cover(start, start + 1):
                run = self.run_at(text, start, context)
                left = boundaries.before(text, start)
                if run.end == start and left.is_break and not boundaries.after(text, at).goes_on:
                    return runs  # a malformed call, whose values may hold anything
        return []

    def _are_made(
        self, text: str, runs: list[Run], tools: ToolList, only_last: bool, is_wary: bool
    ) -> bool:
        """All or none: beside a sample, another call is likely one too."""
        offered = set(map(_name, tools))
        is_followed = not runs[-1].is_unfinished and bool(text[runs[-1].end :].strip())
        if only_last and (is_followed or len(runs) > 1):
            return False
        start = 0
        for run in runs:
            left, right = self._before(text, run.start, start), boundaries.after(text, run.end)
            is_offered = bool(run.calls) and all(call.name in offered for call in run.calls)
            if run is runs[-1] and not is_followed:
                if left.is_break:
                    is_made = is_offered or not (
                        offered and run.calls and text[: run.start].strip()
                    )
                elif is_wary or text.startswith(tuple(filter(None, self._bare)), run.start):
                    is_made = False
                elif offered:
                    is_made = is_offered and self._may_lead_to_call(left)
                else:
                    is_made = bool(run.calls) and self._is_glued(left)
            else:
                is_vouched_for = is_offered or not is_followed or right == (Kind.WHOLE, "")
                is_paragraph = left.gap == right.gap == "\n\n" and left.kind is not Kind.NOTHING
                is_made = left.is_break and is_vouched_for and not (right.goes_on or is_paragraph)
            if not is_made or self._beginning.fullmatch(text, run.start, run.end):
                return False
            start = run.end
        return True

    def _before(self, text: str, at: int, start: int) -> Side:
        is_closed = text[start:at].rstrip().endswith(self._answer_closers)
        return Side(Kind.WHOLE, "") if is_closed else boundaries.before(text, at, start)

    def _may_lead_to_call(self, left: Side) -> bool:
        return (
            left.kind is Kind.COLON
            or "\n" in left.gap
            or (not left.gap and left.kind is not Kind.OTHER)
        )

    def _is_glued(self, left: Side) -> bool:
        """As a model does, and no writer."""
        return left == (Kind.WORD, "") or (left == (Kind.COLON, "") and not self._framing)

    def run_at(self, text: str, start: int, context: Context) -> Run:
        """It is empty if no call begins there."""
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
                return Run(start, end, tuple(calls), piece.is_unfinished or is_broken)
            at = following.end()

    def _find_cuts(self, text: str) -> list[int]:
        return [*(each.start() for each in self._beginning.finditer(text)), len(text)]

    def _piece(self, text: str, start: int, cuts: list[int], context: Context) -> Run:
        """The call at `start`, read up to the first opener that is not inside its arguments."""

        @cache
        def read(index: int, truncated: bool) -> Message:
            piece = text[start : cuts[index]] + PROBE
            return parse(self._format, piece, context._replace(truncated=truncated))

        def ended(index: int) -> Message | None:
            """The parser mends some damage only when it knows that no more text will come."""
            found = read(index, False)
            return found if found.tool_calls and _has_probe(found) else None

        def probed(index: int) -> Message:
            return (index == last and not context.truncated and ended(index)) or read(index, True)

        def is_over(index: int) -> bool:
            found = probed(index)
            # After a mere tag or name, the next opener may be part of the same damaged call.
            is_opened = index == first < last and self._start.match(text, start)
            is_stub = is_opened and _STUB.fullmatch(text, start, cuts[index])
            return _has_probe(found) and bool(found.tool_calls or not is_stub)

        first, last, reach = bisect_right(cuts, start), len(cuts) - 1, 0
        if first > last:
            return Run(start, start, ())
        while first + reach < last and not is_over(first + reach):
            reach = 2 * reach + 1
        index = bisect_left(range(last), True, first, min(first + reach, last), key=is_over)
        found = (index < last and ended(index)) or probed(index)
        if index == last and (context.truncated or not (is_over(last) and found.tool_calls)):
            # The end of the output may stand in for a closer.
            whole = parse(self._format, text[start:], context)
            if not whole.content and (whole.tool_calls or context.truncated):
                return Run(start, len(text), tuple(whole.tool_calls))
        if not is_over(index):
            return Run(start, start, (), is_unfinished=True)
        rest = (found.content or "")[:-1]
        if not (found.tool_calls and text.endswith(rest, start, cuts[index])):
            return Run(start, start, ())
        end = start + len(text[start : cuts[index] - len(rest)].rstrip())
        return Run(start, end, tuple(found.tool_calls))


def _has_probe(message: Message) -> bool:
    return (message.content or "").endswith(PROBE)


def _name(tool: object) -> object:
    function = tool.get("function", tool) if isinstance(tool, dict) else None
    return str(function.get("name")) if isinstance(function, dict) else None
