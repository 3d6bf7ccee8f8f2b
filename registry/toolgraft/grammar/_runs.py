"""Reads a run of calls, from an opening marker to where ordinary text resumes.

between calls, on                it
------------------------------   ----------------------------------------------------------
a call's opener                  reads the call; one that fails ends the run
a section's opener or closer     goes on; a doubled or missing one does no harm
a damaged opener, or none        reads the call, which must then name an offered tool
a stray closer, after a call     drops it
text, with more of the section   drops a few words, and passes more on as content
anything else                    ends the run; what no call has used goes back as text

Reading never rewinds: after a malformed call, it goes on at the character that did not fit. What
it then reads is text or, with `invalid_calls="call"`, the rest of that call's arguments.
"""

import re

from toolgraft.grammar._calls import Calls
from toolgraft.grammar._lookahead import Ahead, decide, look_ahead
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import MAX_GAP
from toolgraft.grammar._recovery import Kind, Recovery
from toolgraft.grammar._source import Cut, Malformed, Reading, Source, discard
from toolgraft.grammar._syntax import Syntax

_AFTER_A_MENTION = Markers(" `\"'*.,:)")
_NOISE = re.compile(r"[^{(]{0,24}")  # with a bracket, it may be a call that must not vanish


class RunReader:
    def __init__(self, calls: Calls, text_syntax: Syntax, may_be_drafts: bool = True) -> None:
        assert text_syntax.calls is not None
        self.calls, self.source, self.writer = calls, calls.source, calls.writer
        self.text_syntax, self.syntax = text_syntax, text_syntax.calls
        self.may_be_drafts = may_be_drafts  # calls in reasoning wait to see whether it closes
        self.markup_end = 0  # the position after the last call and its closers
        self.is_closed = False  # the run had a closer
        self.was_cut = False  # the output ended inside a call, or before the first
        self.broke_off = False  # a call was malformed, and the rest of it may still come
        self.has_seen_a_name = False  # in such a call
        self._recovery = Recovery(calls, self.syntax, text_syntax.text_closer)
        self._first = 0

    @property
    def _has_calls(self) -> bool:
        return self.calls.number > self._first

    def read(
        self, header: str = "", mention: bool = False, repaired: bool = False
    ) -> Reading[None]:
        """`header` is markup before the run, already read. A `mention` is in mid-sentence."""
        self._begin(header, repaired)
        yield from self.source.span(self.syntax.framing, MAX_GAP)
        yield from self._read_run(header, mention)

    def read_unopened(
        self, header: str = "", name: str | None = None, repaired: bool = False
    ) -> Reading[None]:
        """Read a call that no marker opens: one after a message's header, or a bare one."""
        self._begin(header, repaired)
        if (yield from self._read_call("", name=name)) and not header:
            yield from self._read_run(header, mention=False)
        self.source.stop_recording()

    def _begin(self, header: str, repaired: bool) -> None:
        self.source.record(header)
        self.source.repaired, self._first = repaired, self.calls.number
        self.calls.in_section = self.is_closed = False

    def _read_run(self, header: str, mention: bool) -> Reading[None]:
        source, calls, syntax = self.source, self.calls, self.syntax
        start = source.position
        while True:
            gap = yield from source.space()
            found = yield from source.match(syntax.between_calls)
            marker, has_calls = found[0] if found else "", self._has_calls
            if marker in syntax.call_openers:
                if not (yield from self._read_call(marker, mention)):
                    break
            elif marker in syntax.section.openers:
                source.skip(marker)
                source.repaired |= calls.in_section and not has_calls
                calls.in_section = True
            elif (has_calls and marker in syntax.strays.closers) or (
                calls.in_section and marker in syntax.section.closers
            ):
                source.skip(marker)
                self._end_markup()
                self.is_closed = True
                calls.in_section &= marker not in syntax.section.closers
            elif not source.exhausted and (
                damage := (yield from decide(source, self._find_damage))
            ):
                at, (kind, source.at) = source.at, damage
                source.repaired |= kind != "stray"
                if kind == "stray":
                    self._end_markup()
                elif kind == "section":
                    calls.in_section = True
                elif not (yield from self._read_call("", is_unopened=source.at == at)):
                    break
            elif marker or not (calls.in_section and (yield from self._read_filler(mention))):
                if source.position - len(gap) == start and not (header or has_calls):
                    source.at += 1  # it only began like an opener, and the scan must move on
                self._end(bool(header), mention)
                break
        source.stop_recording()

    def _find_damage(self, ahead: Ahead) -> tuple[Kind, int] | None:
        return self._recovery.find_damage(ahead, self._has_calls)

    def _read_filler(self, mention: bool) -> Reading[bool]:
        """Read past text inside a section, if more of the section follows."""
        source, syntax, has_calls = self.source, self.syntax, self._has_calls

        def measure(copy: Source) -> Reading[int]:
            marker = yield from copy.until(syntax.between_calls, discard, MAX_GAP)
            is_closer = has_calls and marker in syntax.section.closers
            return copy.position if is_closer or marker in syntax.call_openers else 0

        if source.exhausted or (mention and not has_calls):
            return False
        filler = source.peek((yield from look_ahead(source, measure)))
        if _NOISE.fullmatch(filler):
            source.skip(filler)
        elif has_calls:
            self._markup(source.drain())
            source.skip(filler)
            self.writer.text(source.drain())
        else:
            return False
        return bool(filler)

    def _read_call(
        self, opener: str, mention: bool = False, name: str | None = None, is_unopened: bool = False
    ) -> Reading[bool]:
        """False if it was malformed or unfinished, which ends the run."""
        source, calls, syntax = self.source, self.calls, self.syntax
        detector, had_calls = syntax.detector, self._has_calls
        calls.bare = opener in detector.bare and not source.repaired
        calls.begin()
        source.skip(opener)
        is_marked = bool(opener or source.repaired) and not calls.bare
        needs_closer = is_marked and bool(detector.call.closers)
        # Reading a held call in one go is several times as fast. Prose should not wait for that.
        if (needs_closer or name is not None) and not (source.repaired or mention):
            may_be_prose = opener and not (calls.in_section or had_calls)
            if not (may_be_prose and (yield from source.match(_AFTER_A_MENTION))):
                yield from source.gather(syntax.call_endings, max(0, calls.silent - len(opener)))
        try:
            if name is not None:
                calls.name(name)
            body, start = detector.body, syntax.body_start
            is_usual = not is_marked or start.whole.match(source.text, source.at)
            if not (is_usual or (yield from source.match(start))):
                body = yield from self._recovery.other_body(opener)
            yield from body.read(source, calls)
            if calls.has_name:  # otherwise the body has completed its calls by itself
                if is_unopened and body is detector.body and needs_closer:
                    yield from source.expect(syntax.closer)  # one of the two must be there
                if needs_closer:
                    yield from self._read_closer()
                calls.complete()
        except (Cut, Malformed) as failure:
            is_truncated = isinstance(failure, Cut) and source.truncated
            if calls.returns_invalid and not is_truncated and self._is_attempt(mention):
                return (yield from self._read_invalid(str(failure)))
            if calls.has_name:
                self.has_seen_a_name = True
                self.writer.outcomes["cut" if is_truncated else "invalid"] += 1
            is_call = calls.has_name or (self._has_calls and not had_calls)
            self.broke_off |= isinstance(failure, Malformed) and (calls.has_name or not mention)
            self.was_cut = isinstance(failure, Cut)
            raw = calls.give_up()
            is_empty = self._has_calls and self.was_cut and raw.strip() in (opener, ",")
            if is_empty or (is_truncated and (is_call or not (calls.bare or mention))):
                self._markup(raw)  # the one case in which a call is left out
            elif is_call:
                self.writer.send(raw)  # a stream may have sent it as a call, and must agree
            else:
                self.writer.text(raw)
            return False
        calls.end()
        if calls.bare or "```" in opener or not syntax.call_openers:
            self.is_closed = bool((yield from source.take(syntax.optional_closer)))
        self._end_markup()
        return True

    def _is_attempt(self, mention: bool) -> bool:
        """Whether a malformed call is surely one, and to a tool that the client knows."""
        call, calls = self.calls.current, self.calls
        has_arguments = len(call.sent + "".join(call.arguments)) > len("{")
        return call.name in calls.tools.parameters and (
            has_arguments or not (calls.bare or mention)
        )

    def _read_invalid(self, taken: str) -> Reading[bool]:
        """The rest of a malformed call goes into its arguments. True if its closer was found."""
        source, syntax, call = self.source, self.syntax, self.calls.current
        call.invalidate()
        call.arguments.append(taken)
        closers = syntax.detector.call.closers if syntax.call_openers else ()
        while marker := (yield from source.until(syntax.after_malformed, call.arguments.append)):
            # With a closer left over further on, this marker is part of a sample in a value.
            skip = len(marker) if marker in closers else 0
            if not (syntax.nested and (yield from syntax.nested.closes_later(source, skip))):
                break
            call.arguments.append(source.skip(marker))
        source.skip(marker if marker and marker in closers else "")
        # Only a dry run asks, and it holds all of the call.
        looks_ended = not closers and "".join(call.arguments[1:]).rstrip().endswith(("}", "]"))
        self.is_closed = marker in closers or source.at_limit or looks_ended
        self.calls.complete()
        self.calls.end()
        return marker in closers or marker in syntax.section.closers

    def _read_closer(self) -> Reading[None]:
        found = yield from self.source.match(self.syntax.after_body)
        if found and found["closer"]:
            self.source.skip(found[0])
            self.is_closed = True
        else:
            self.source.repaired = True
            if not (found or (yield from self._recovery.is_complete_without_closer())):
                raise Malformed

    def _end(self, has_header: bool, mention: bool) -> None:
        source, in_section = self.source, self.calls.in_section
        # Once the output has ended, at most one lookahead is unread, so this copy is short.
        rest = source.text[source.at :] if source.ended else None
        is_cut = rest is not None and (not rest or self.syntax.between_calls.is_partial(rest))
        self.was_cut = is_cut and (in_section or has_header)
        if is_cut and (self._has_calls or (source.truncated and self.was_cut and not mention)):
            source.at = len(source.text)
            self._markup(source.drain())
        else:
            self.broke_off |= in_section and not mention
            self.writer.text(source.drain())

    def _end_markup(self) -> None:
        self._markup(self.source.drain())
        self.markup_end = self.source.position

    def _markup(self, raw: str) -> None:
        if not self.writer.in_reasoning:
            self.writer.markup(raw)
