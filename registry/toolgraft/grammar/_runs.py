"""Reads a run of calls, from an opening marker to where ordinary text resumes.

between calls, on              it
----------------------------   ------------------------------------------------------------
a call's opener                reads the call; one that fails ends the run
a section's opener or closer   goes on; a doubled or missing one does no harm
a damaged opener, or none      reads the call, which must then name an offered tool
debris, after a call           drops it
anything else                  ends the run; what no call has used goes back as text

Reading never rewinds: after a malformed call it goes on at the character that did not fit.
"""

import re

from toolgraft.grammar._ahead import look_ahead
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._joints import Joints
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import MAX_GAP
from toolgraft.grammar._source import Cut, Malformed, Reading, Source, discard
from toolgraft.grammar._syntax import Syntax
from toolgraft.grammar._writer import Writer

_AFTER_A_MENTION = Markers(" `\"'*.,:)")
_NOISE = re.compile(r"[^{(]{0,24}")


class RunReader:
    def __init__(self, source: Source, writer: Writer, calls: Calls, syntax: Syntax) -> None:
        self.calls = calls
        self.may_be_drafts = True
        """Whether calls in reasoning wait to see if it closes."""
        self.markup_end = 0
        """The position after the last call, with its closers."""
        self.is_closed = False
        """Whether the run had a closer."""
        self.was_cut = False
        """The output ended inside a call, or before the first."""
        self.broke_off = False
        """A call was malformed, and the rest of it may still come."""
        self._source = source
        self._writer = writer
        self._syntax = syntax
        self._joints = Joints(source, calls, syntax)
        self._first = 0

    @property
    def _has_calls(self) -> bool:
        return self.calls.number > self._first

    def read(
        self, header: str = "", is_mention: bool = False, is_repaired: bool = False
    ) -> Reading[None]:
        """`header` is markup that led up to the run, and has been read."""
        self._begin(header, is_repaired)
        yield from self._source.run(self._syntax.call_framing, MAX_GAP)
        yield from self._read_run(header, is_mention)

    def read_unopened(
        self, header: str = "", name: str | None = None, is_repaired: bool = False
    ) -> Reading[None]:
        """Read a call that no marker opens: one after a message's header, or a bare one."""
        self._begin(header, is_repaired)
        if (yield from self._read_call("", name=name)) and not header:
            yield from self._read_run(header, is_mention=False)
        self._source.stop_recording()

    def _begin(self, header: str, is_repaired: bool) -> None:
        self._source.record(header)
        self._source.repaired = is_repaired
        self.calls.in_section = self.is_closed = False
        self._first = self.calls.number

    def _read_run(self, header: str, is_mention: bool) -> Reading[None]:
        source, calls, syntax = self._source, self.calls, self._syntax
        start = source.position
        while True:
            gap = yield from source.space()
            found = yield from source.match(syntax.between_calls)
            marker = found[0] if found else ""
            if marker in syntax.call_openers:
                may_be_prose = not (calls.in_section or self._has_calls)
                if not (yield from self._read_call(marker, is_mention, may_be_prose)):
                    break
            elif marker in syntax.section.openers:
                source.skip(marker)
                source.repaired |= calls.in_section and not self._has_calls
                calls.in_section = True
            elif (self._has_calls and marker in syntax.debris.closers) or (
                calls.in_section and marker in syntax.section.closers
            ):
                source.skip(marker)
                self._as_markup()
                self.is_closed = True
                calls.in_section &= marker not in syntax.section.closers
            elif damage := (yield from self._joints.find_damage(self._has_calls)):
                at, source.at = source.at, damage.end
                if damage.kind == "debris":
                    self._as_markup()
                    continue
                source.repaired = True
                if damage.kind == "section":
                    calls.in_section = True
                elif not (yield from self._read_call("", is_unopened=damage.end == at)):
                    break
            elif marker or not (calls.in_section and (yield from self._read_filler(is_mention))):
                if source.position - len(gap) == start and not (header or self._has_calls):
                    source.at += 1  # it only began like an opener
                self._end(bool(header), is_mention)
                break
        source.stop_recording()

    def _read_filler(self, is_mention: bool) -> Reading[bool]:
        """Read past text inside a section, if more of that follows. A few words are noise."""
        source, syntax = self._source, self._syntax

        def measure(copy: Source) -> Reading[int]:
            marker = yield from copy.until(syntax.between_calls, discard, MAX_GAP)
            goes_on = marker in syntax.call_openers or (
                self._has_calls and marker in syntax.section.closers
            )
            return copy.position if goes_on else 0

        if source.exhausted or (is_mention and not self._has_calls):
            return False
        length = yield from look_ahead(source, measure)
        filler = source.text[source.at : source.at + length]
        if _NOISE.fullmatch(filler):
            source.skip(filler)
        elif self._has_calls:
            self._markup(source.drain())
            source.skip(filler)
            self._writer.text(source.drain())
        else:
            return False
        return length > 0

    def _read_call(
        self,
        opener: str,
        is_mention: bool = False,
        may_be_prose: bool = False,
        name: str | None = None,
        is_unopened: bool = False,
    ) -> Reading[bool]:
        """False if it was malformed or unfinished, which ends the run."""
        source, calls = self._source, self.calls
        detector, had_calls = calls.detector, self._has_calls
        calls.bare = opener in detector.bare and not source.repaired
        calls.begin()
        source.skip(opener)
        is_marked = bool(opener or source.repaired) and not calls.bare
        has_closer = is_marked and bool(detector.call.closers)
        # Reading a held call in one go is several times as fast. Prose should not wait for that.
        gathers = (has_closer or name is not None) and not (source.repaired or is_mention)
        if gathers and not (may_be_prose and (yield from source.match(_AFTER_A_MENTION))):
            yield from source.gather(self._syntax.call_endings, max(0, calls.silent - len(opener)))
        try:
            if name is not None:
                calls.name(name)
            body = detector.body
            start = body.start(detector)
            is_usual = not is_marked or start.whole.match(source.text, source.at)
            if not (is_usual or (yield from source.match(start))):
                body = yield from self._joints.other_body(opener)
            yield from body.read(source, calls)
            if calls.has_name:
                if is_unopened and body is detector.body and has_closer:
                    yield from source.expect(self._syntax.closer)
                yield from self._read_closer(has_closer)
        except (Cut, Malformed) as failure:
            is_call = calls.has_name or (self._has_calls and not had_calls)
            self.broke_off |= isinstance(failure, Malformed) and (calls.has_name or not is_mention)
            self.was_cut = isinstance(failure, Cut)
            raw = calls.give_up()
            is_cut = self.was_cut and source.truncated
            is_idle = self._has_calls and self.was_cut and raw.strip() in (opener, ",")
            if is_idle or (is_cut and (is_call or not (calls.bare or is_mention))):
                self._markup(raw)
            elif is_call:
                self._writer.send(raw)  # a stream may have sent it as a call, and must agree
            else:
                self._writer.text(raw)
            return False
        calls.end()
        if calls.bare or "```" in opener or not self._syntax.call_openers:
            self.is_closed = bool((yield from source.take(self._syntax.optional_closer)))
        self._as_markup()
        return True

    def _read_closer(self, needed: bool) -> Reading[None]:
        source, calls = self._source, self.calls
        if needed:
            found = yield from source.match(self._syntax.after_body)
            if found and found["closer"]:
                source.skip(found[0])
                self.is_closed = True
            else:
                source.repaired = True
                if not (found or (yield from self._joints.is_complete_without_closer())):
                    raise Malformed
        calls.complete()

    def _end(self, has_header: bool, is_mention: bool) -> None:
        source, calls = self._source, self.calls
        # Once the output has ended, no more than a look ahead is unread.
        rest = source.text[source.at :] if source.ended else None
        cut = rest is not None and (not rest or self._syntax.between_calls.is_half(rest))
        self.was_cut = cut and (calls.in_section or has_header)
        if cut and (self._has_calls or (source.truncated and self.was_cut and not is_mention)):
            source.at = len(source.text)
            self._markup(source.drain())
        else:
            self.broke_off |= calls.in_section and not is_mention
            self._writer.text(source.drain())

    def _as_markup(self) -> None:
        self._markup(self._source.drain())
        self.markup_end = self._source.position

    def _markup(self, raw: str) -> None:
        if not self._writer.in_reasoning:
            self._writer.markup(raw)
