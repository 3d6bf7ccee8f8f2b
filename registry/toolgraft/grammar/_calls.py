"""Reads a run of calls, from an opening marker to where ordinary text resumes.

The source records the run as it is read. Each stretch of it then goes one of two ways: it is
*markup*, because it held a real call or an unfinished one, or it is *text* after all, and goes
back to the reasoning or content that it interrupted. Reading never rewinds: after a malformed
call it goes on at the character that did not fit.
"""

import re

from toolgraft.grammar._call import Call
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._source import MAX_GAP, Cut, Malformed, Reading, Source
from toolgraft.grammar._syntax import Syntax
from toolgraft.grammar._tools import Tools
from toolgraft.grammar._writer import Writer

MAX_DRAFT = 256
"""A longer call is never a draft."""
MAX_DRAFTS = 16
"""Nor is a longer run of calls."""

# After a marker at the very end, this much is the end of a sentence, not the start of a call.
_PROSE_ENDING = re.compile(r"(?:\s+\w[\w-]*)?\.?\s*")


class CallsReader:
    def __init__(
        self,
        source: Source,
        writer: Writer,
        detector: ToolCallDetector,
        syntax: Syntax,
        tools: Tools,
        hold: float,
        prior_calls: int,
    ) -> None:
        self._source = source
        self._writer = writer
        self._detector = detector
        self._syntax = syntax
        self._tools = tools
        self._hold = hold
        self._real_calls = prior_calls
        self._call: Call | None = None
        self._drafts: list[tuple[Call, str]] = []

    def read(self) -> Reading[None]:
        source = self._source
        source.record()
        yield from source.run(self._syntax.call_framing, MAX_GAP)
        in_section = yield from source.take(self._syntax.section_opener)
        calls = 0
        marker, gap = yield from self._read_gap(in_section)
        while marker == self._detector.call.open:
            in_prose = bool(gap.strip()) or not (in_section or calls)
            if not (yield from self._read_call(in_prose)):
                break
            calls += 1
            marker, gap = yield from self._read_gap(in_section)
        else:
            self._end_run(marker, gap, calls)
        source.stop_recording()

    def release(self) -> None:
        """Send what is known of the current call, if it has run past the hold.

        This runs after each delta, and again before a call is given up. So whether a failed call
        has streamed depends on its length alone, and not on where the text was split.
        """
        call = self._call
        if call is None:
            return
        length = self._source.position - call.start
        if self._may_be_draft(length):
            return
        self._accept_drafts()
        if call.name is None:
            return
        self._writer.end_reasoning()
        if length >= self._hold:
            self._writer.markup(self._source.drain())
            self._writer.call(call)

    def _read_gap(self, in_section: bool) -> Reading[tuple[str | None, str]]:
        """The next marker, left unread, and the whitespace or filler before it."""
        source, markers = self._source, self._syntax.between_calls
        if not in_section:
            space = yield from source.space()
            return (yield from source.peek(markers)), space
        filler: list[str] = []
        marker = yield from source.until(markers, filler.append, MAX_GAP)
        return marker, "".join(filler)

    def _read_call(self, in_prose: bool) -> Reading[bool]:
        """Read one call. False if it was malformed or unfinished, which ends the run."""
        source, tags = self._source, self._detector.call
        call = self._call = Call(source.position, self._real_calls + len(self._drafts))
        source.skip(tags.open)
        try:
            yield from self._detector.body.read(source, call, self._tools)
            yield from source.space()
            # The next call, or the end of the section, also shows that this call is complete.
            if (yield from source.expect(self._syntax.after_body)) == tags.close:
                source.skip(tags.close)
        except (Cut, Malformed) as failure:
            self.release()
            self._give_up(call, isinstance(failure, Cut), in_prose)
            return False
        finally:
            self._call = None
        self._drafts.append((call, source.drain()))
        if not self._may_be_draft(source.position - call.start):
            self._accept_drafts()
        return True

    def _give_up(self, call: Call, cut: bool, in_prose: bool) -> None:
        self._accept_drafts()  # what followed them was another call, not reasoning
        raw = self._source.drain()
        if call.index is not None:
            return
        after_opener = raw.partition(self._detector.call.open)[2]
        if cut and not (in_prose and _PROSE_ENDING.fullmatch(after_opener)):
            self._writer.markup(raw)
        else:
            self._give_back(raw)

    def _end_run(self, marker: str | None, gap: str, calls: int) -> None:
        source, syntax = self._source, self._syntax
        closed = marker in syntax.section_closers and (calls > 0 or not gap.strip())
        cut = source.exhausted and (not gap.strip() or syntax.between_calls.is_half(gap.lstrip()))
        if cut or marker is not None:
            self._accept_drafts()
        if closed:
            source.skip(marker or "")
        raw = source.drain()
        if not (closed or cut):
            self._give_back(raw)
        elif not self._writer.in_reasoning:
            self._writer.markup(raw)

    def _may_be_draft(self, length: int) -> bool:
        return (
            self._detector.drafts
            and self._writer.in_reasoning
            and length <= MAX_DRAFT
            and len(self._drafts) <= MAX_DRAFTS
        )

    def _accept_drafts(self) -> None:
        for call, raw in self._drafts:
            self._writer.end_reasoning()
            self._writer.markup(raw)
            self._writer.end_call(call)
            self._real_calls += 1
        self._drafts.clear()

    def _give_back(self, raw: str) -> None:
        self._writer.text("".join(draft for _, draft in self._drafts) + raw)
        self._drafts.clear()
