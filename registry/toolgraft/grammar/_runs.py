"""Reads a run of calls, from an opening marker to where ordinary text resumes.

Reading never rewinds: after a malformed call it goes on at the character that did not fit.
"""

import re

from toolgraft.grammar._calls import Calls
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import MAX_GAP
from toolgraft.grammar._source import Cut, Malformed, Reading, Source
from toolgraft.grammar._syntax import Syntax
from toolgraft.grammar._writer import Writer

# After a marker at the very end, this much is the end of a sentence, not the start of a call.
_PROSE_ENDING = re.compile(r"(?: +\w[\w-]*)?\.?\s*")
_BEFORE_A_MENTION = (" ", "`", '"', "'")
_AFTER_A_MENTION = Markers(" `\"'*.,:)")


class RunReader:
    def __init__(self, source: Source, writer: Writer, calls: Calls, syntax: Syntax) -> None:
        self.calls = calls
        self._source = source
        self._writer = writer
        self._syntax = syntax

    def read(self, header: str = "") -> Reading[None]:
        """`header` is markup that led up to the run, and has been read."""
        source, calls, section = self._source, self.calls, self._syntax.section
        source.record(header)
        yield from source.run(self._syntax.call_framing, MAX_GAP)
        calls.in_section, has_calls = False, False
        while True:
            marker, gap = yield from self._read_gap()
            if marker in self._syntax.call_openers:
                in_prose = bool(gap.strip()) or not (calls.in_section or has_calls)
                if not (yield from self._read_call(marker, in_prose)):
                    break
                has_calls = True
            elif marker in section.openers and not calls.in_section:
                source.skip(marker)
                calls.in_section, has_calls = True, False
            elif marker in section.closers and (has_calls or not gap.strip()):
                source.skip(marker)
                if not has_calls:
                    calls.accept_drafts()
                calls.as_markup(source.drain())
                if not calls.has_drafts:
                    break
                calls.in_section, has_calls = False, False
            else:
                if not (header or has_calls or calls.in_section or calls.has_drafts):
                    source.skip(marker)  # a closer that only begins like the opener
                self._end(marker, gap, has_calls)
                break
        source.stop_recording()

    def read_unopened(self, header: str = "", name: str | None = None) -> Reading[None]:
        """Read a call that no marker opens: one after a message's header, or a bare one."""
        self._source.record(header)
        self.calls.in_section = False
        yield from self._read_call("", in_prose=False, name=name)
        self._source.stop_recording()

    def _read_gap(self) -> Reading[tuple[str, str]]:
        """The next marker, left unread, and the whitespace or filler before it."""
        source, markers = self._source, self._syntax.between_calls
        if not self.calls.in_section:
            space = yield from source.space()
            found = yield from source.match(markers)
            return found[0] if found else "", space
        filler: list[str] = []
        marker = yield from source.until(markers, filler.append, MAX_GAP)
        return marker or "", "".join(filler)

    def _read_call(self, opener: str, in_prose: bool, name: str | None = None) -> Reading[bool]:
        """False if it was malformed or unfinished, which ends the run."""
        source, calls = self._source, self.calls
        calls.bare = opener in calls.detector.bare
        calls.begin()
        source.skip(opener)
        number = calls.number
        has_closer = bool(opener and calls.detector.call.closers) and not calls.bare
        # Reading a held call in one go is several times as fast. Prose should not wait for that.
        if has_closer and not (in_prose and (yield from self._may_be_mention())):
            yield from source.gather(self._syntax.call_endings, max(0, calls.silent - len(opener)))
        try:
            if name is not None:
                calls.name(name)
            yield from calls.detector.body.read(source, calls)
            yield from self._read_closer(needed=has_closer)
        except (Cut, Malformed) as failure:
            is_call = calls.has_name or calls.number > number
            raw = calls.give_up()
            unfinished = isinstance(failure, Cut) and (
                is_call or not (calls.bare or (in_prose and self._is_mention(raw, opener)))
            )
            (calls.as_markup if unfinished else calls.as_text)(raw)
            return False
        calls.end()
        calls.as_markup(source.drain())
        return True

    def _read_closer(self, needed: bool) -> Reading[None]:
        source, calls = self._source, self.calls
        if calls.has_name and needed:
            yield from source.space()
            # The next call, or the end of the section, also shows that this call is complete.
            marker = (yield from source.expect(self._syntax.after_body))[0]
            source.skip(marker if marker in calls.detector.call.closers else "")
            calls.complete()
            return
        if calls.has_name:
            calls.complete()
        yield from source.take(self._syntax.optional_closer)

    def _end(self, marker: str, gap: str, has_calls: bool) -> None:
        source, calls = self._source, self.calls
        # Once the output has ended, no more than a pattern's length is unread.
        rest = gap.lstrip() + source.text[source.at :] if source.ended else None
        cut = rest is not None and (not rest or self._syntax.between_calls.is_half(rest))
        if cut:
            source.at = len(source.text)
        if cut or marker:
            calls.accept_drafts()
        raw = source.drain()
        opened_alone = calls.in_section and not has_calls and calls.detector.drafts
        if cut and not (opened_alone and not rest and self._follows_words()):
            calls.as_markup(raw)
        else:
            calls.as_text(raw)

    def _may_be_mention(self) -> Reading[bool]:
        return self._follows_words() or bool((yield from self._source.match(_AFTER_A_MENTION)))

    def _is_mention(self, raw: str, opener: str) -> bool:
        """Whether an opener near the end of the output is part of a sentence."""
        before, _, after = raw.partition(opener)
        follows_words = before.endswith(" ") if before else self._follows_words()
        return bool(_PROSE_ENDING.fullmatch(after)) and (follows_words or "." in after)

    def _follows_words(self) -> bool:
        return self._writer.last_text.endswith(_BEFORE_A_MENTION) and not self._source.truncated
