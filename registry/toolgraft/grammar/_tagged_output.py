"""Reads an output whose reasoning is between tags.

state       on                  goes to
---------   -----------------   -------------------------------------------------------
start       reasoning opener    reasoning (also without one, if the prompt opened it)
            anything else       content
reasoning   reasoning closer    content
            call opener         calls, then content; or more reasoning, if they were quoted
content     call opener         calls, then content

Reserved tags count in every state. Tags around the answer count only where it begins and ends.
"""

from toolgraft.grammar._damage import CUT, nearest
from toolgraft.grammar._detectors import Thinking
from toolgraft.grammar._lookahead import Ahead, decide, is_mention
from toolgraft.grammar._markers import NO_MARKERS
from toolgraft.grammar._patterns import MAX_GAP
from toolgraft.grammar._quoting import Quoting
from toolgraft.grammar._runs import RunReader
from toolgraft.grammar._source import Reading, Source
from toolgraft.grammar._syntax import Syntax
from toolgraft.grammar._writer import VerbatimWriter, Writer


class TaggedOutput:
    def __init__(self, source: Source, writer: Writer, syntax: Syntax, runs: RunReader | None):
        self._source, self._writer, self._syntax = source, writer, syntax
        self._runs, self._calls = runs, Quoting(runs) if runs else None
        # A first stage need not find calls in content, if it has nothing to remove around them.
        self._may_hand_on = isinstance(writer, VerbatimWriter) and not syntax.content_has_markup
        self._markers = NO_MARKERS
        self._reasoning_ends: tuple[str, ...] = ()

    def read(self, thinking: Thinking) -> Reading[None]:
        source, writer, syntax = self._source, self._writer, self._syntax
        yield from self._read_start(thinking)
        while marker := (yield from source.until(self._markers, writer.text)):
            if marker in syntax.reasoning_openers:
                yield from self._begin_reasoning(source.skip(marker))
            elif marker in syntax.reasoning_closers or marker in syntax.answer_openers:
                source.skip(marker)
                yield from self._end_reasoning()
            elif marker in syntax.answer_closers:
                if not (yield from source.take(syntax.answer_end)):
                    writer.text(source.skip(marker))
            elif (yield from self._take_damaged_closer(marker)):
                yield from self._end_reasoning()
            elif self._calls:
                # Where a call ends the reasoning, its closer may still follow, and is markup.
                yield from self._calls.read_run(marker, self._reasoning_ends)
            else:
                writer.text(source.skip(marker[0]))
        writer.finish()

    def _read_start(self, thinking: Thinking) -> Reading[None]:
        source, syntax = self._source, self._syntax
        if thinking == "off":
            yield from self._begin_answer()
        elif tag := (yield from source.take(syntax.first_tag)):
            if tag[0].lstrip() in syntax.reasoning_openers:
                yield from self._begin_reasoning(tag[0].lstrip())
            else:
                yield from self._end_reasoning()
        elif (word := (yield from source.match(syntax.opener_word))) and (
            yield from syntax.reasoning_nesting.closes_later(source)
        ):
            source.skip(word[0])
            yield from self._begin_reasoning(None)
        elif thinking == "open":
            yield from self._begin_reasoning(None)
        else:
            yield from self._begin_answer()

    def _begin_reasoning(self, opener: str | None) -> Reading[None]:
        self._writer.begin_reasoning()
        self._markers, self._reasoning_ends = self._syntax.in_reasoning[opener]
        if opener:  # it may be doubled
            yield from self._source.take(self._syntax.reasoning_opener)
        yield from self._source.span(self._syntax.reasoning_framing, MAX_GAP)

    def _take_damaged_closer(self, marker: str) -> Reading[bool]:
        """It counts if it ends its line or a tag follows, and no intact closer comes later."""
        source, writer, tag = self._source, self._writer, marker.lstrip("\r\n")

        def judge(ahead: Ahead) -> int | None:
            at = ahead.start + len(marker) - len(tag)
            for cost, end, closer in nearest(ahead, self._reasoning_ends, at):
                is_near = cost < CUT or ahead.in_common(closer, at) >= len(closer) - 1
                is_opener = ahead.match(self._syntax.reasoning_opener, at)  # one typo away
                if is_near and not is_opener and ahead.char(end) in ("\r", "\n", tag[0]):
                    return end - ahead.start
            return None

        if not writer.in_reasoning or tag in self._syntax.intact_markers:
            return False
        length = yield from decide(source, judge)
        if length is None or is_mention(writer.surroundings(marker.removesuffix(tag))[1]):
            return False
        if (yield from self._syntax.reasoning_nesting.closes_later(source, length)) is not False:
            return False
        source.at += length
        return True

    def _end_reasoning(self) -> Reading[None]:
        source, syntax = self._source, self._syntax
        while (yield from source.take(syntax.reasoning_closer)):
            pass
        yield from source.span(syntax.reasoning_framing, MAX_GAP)
        yield from self._begin_answer()

    def _begin_answer(self) -> Reading[None]:
        source, syntax = self._source, self._syntax
        self._writer.end_reasoning()
        if self._runs and not self._runs.has_seen_a_name:
            self._runs.broke_off = False  # markers that the reasoning only named enclose nothing
        if self._may_hand_on:
            self._markers, self._writer.hands_on = NO_MARKERS, True
            return
        self._markers = syntax.in_content
        if syntax.answer_openers and (yield from source.take(syntax.answer_opener)):
            yield from source.span(syntax.reasoning_framing, MAX_GAP)
        if self._calls and not self._writer.has_answered:
            yield from self._calls.read_start_of_answer()
