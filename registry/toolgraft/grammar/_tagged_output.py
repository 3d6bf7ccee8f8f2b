"""Reads an output whose reasoning stands between tags.

state       on                  goes to
---------   -----------------   -----------------------------------------------------
start       reasoning opener    reasoning (also without one, if the prompt opened it)
            anything else       content
reasoning   reasoning closer    content
            call opener         calls, then content; or more reasoning, if they were quoted
content     call opener         calls, then content

Reserved tags count in every state. Tags around the answer count where it begins and ends.
"""

from toolgraft.grammar._detectors import Thinking
from toolgraft.grammar._markers import NO_MARKERS
from toolgraft.grammar._patterns import MAX_GAP
from toolgraft.grammar._quoting import Quoting
from toolgraft.grammar._runs import RunReader
from toolgraft.grammar._source import Reading, Source
from toolgraft.grammar._syntax import Syntax
from toolgraft.grammar._writer import VerbatimWriter, Writer


class TaggedOutput:
    def __init__(
        self, source: Source, writer: Writer, syntax: Syntax, runs: RunReader | None
    ) -> None:
        self._source = source
        self._writer = writer
        self._syntax = syntax
        self._calls = Quoting(source, writer, runs, syntax) if runs else None
        # A first stage need not find calls in content, if it has nothing to remove around them.
        self._may_hand_on = isinstance(writer, VerbatimWriter) and not syntax.content_has_markup
        self._markers = NO_MARKERS
        self._reasoning_ends: tuple[str, ...] = ()

    def read(self, thinking: Thinking) -> Reading[None]:
        source, writer, syntax = self._source, self._writer, self._syntax
        yield from self._read_start(thinking)
        while marker := (yield from source.until(self._markers, writer.text)):
            if marker in syntax.reasoning_openers:
                source.skip(marker)
                yield from self._begin_reasoning(marker)
            elif marker in syntax.reasoning_closers or marker in syntax.answer_openers:
                source.skip(marker)
                yield from self._end_reasoning()
            elif marker in syntax.answer_closers:
                if not (yield from source.take(syntax.answer_end)):
                    source.skip(marker)
                    writer.text(marker)
            else:
                # Where a call ends the reasoning, its closer may still follow, and is markup.
                assert self._calls is not None
                yield from self._calls.read_run(marker, self._reasoning_ends)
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
        elif (yield from source.take(syntax.opener_word)):
            yield from self._end_reasoning()
        elif thinking == "open":
            yield from self._begin_reasoning(None)
        else:
            yield from self._begin_answer()

    def _begin_reasoning(self, opener: str | None) -> Reading[None]:
        self._writer.begin_reasoning()
        self._markers = self._syntax.in_reasoning[opener]
        self._reasoning_ends = self._syntax.reasoning_ends[opener]
        yield from self._source.run(self._syntax.reasoning_framing, MAX_GAP)

    def _end_reasoning(self) -> Reading[None]:
        source, syntax = self._source, self._syntax
        while (yield from source.take(syntax.closer_again)):
            pass
        yield from source.run(syntax.reasoning_framing, MAX_GAP)
        yield from self._begin_answer()

    def _begin_answer(self) -> Reading[None]:
        source, syntax = self._source, self._syntax
        self._writer.end_reasoning()
        if self._may_hand_on:
            self._markers, self._writer.hands_on = NO_MARKERS, True
            return
        self._markers = syntax.in_content
        if syntax.answer_openers and (yield from source.take(syntax.answer_opener)):
            yield from source.run(syntax.reasoning_framing, MAX_GAP)
        if self._calls:
            yield from self._calls.read_start_of_answer()
