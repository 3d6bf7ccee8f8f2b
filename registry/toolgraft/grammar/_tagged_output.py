"""Reads an output whose reasoning stands between tags.

state       on                  goes to
---------   -----------------   -----------------------------------------------------
start       reasoning opener    reasoning (also without one, if the prompt opened it)
            anything else       content
reasoning   reasoning closer    content
            call opener         calls, then content if one was real, else reasoning
content     call opener         calls, then content

Reserved tags count in every state. Tags around the answer count where it begins and ends.
"""

from toolgraft.grammar._detectors import Thinking
from toolgraft.grammar._markers import NO_MARKERS
from toolgraft.grammar._patterns import MAX_GAP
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
        self._runs = runs
        # A first stage need not find calls in content, if it has nothing to remove around them.
        self._may_hand_on = isinstance(writer, VerbatimWriter) and not syntax.content_has_markup
        self._markers = NO_MARKERS

    def read(self, thinking: Thinking) -> Reading[None]:
        source, writer, syntax = self._source, self._writer, self._syntax
        yield from self._read_start(thinking)
        while marker := (yield from source.until(self._markers, writer.text)):
            if marker in syntax.reasoning_openers:
                source.skip(marker)
                yield from self._begin_reasoning(marker)
            elif marker in syntax.reasoning_closers or marker in syntax.answer_openers:
                source.skip(marker)
                yield from source.run(syntax.reasoning_framing, MAX_GAP)
                yield from self._begin_answer()
            elif marker in syntax.answer_closers:
                if not (yield from source.take(syntax.answer_end)):
                    source.skip(marker)
                    writer.text(marker)
            else:
                # Where a call ends the reasoning, its closer may still follow, and is markup.
                assert self._runs is not None
                yield from self._runs.read()
        writer.finish()

    def _read_start(self, thinking: Thinking) -> Reading[None]:
        source, syntax = self._source, self._syntax
        if thinking == "off":
            yield from self._begin_answer()
        elif tag := (yield from source.take(syntax.first_tag)):
            if tag[0].lstrip() in syntax.reasoning_openers:
                yield from self._begin_reasoning(tag[0].lstrip())
            else:
                yield from source.run(syntax.reasoning_framing, MAX_GAP)
                yield from self._begin_answer()
        elif thinking == "open":
            yield from self._begin_reasoning(None)
        else:
            yield from self._begin_answer()

    def _begin_reasoning(self, opener: str | None) -> Reading[None]:
        self._writer.begin_reasoning()
        self._markers = self._syntax.in_reasoning[opener]
        yield from self._source.run(self._syntax.reasoning_framing, MAX_GAP)

    def _begin_answer(self) -> Reading[None]:
        source, syntax, runs = self._source, self._syntax, self._runs
        self._writer.end_reasoning()
        if self._may_hand_on:
            self._markers, self._writer.hands_on = NO_MARKERS, True
            return
        self._markers = syntax.in_content
        if syntax.answer_openers and (yield from source.take(syntax.answer_opener)):
            yield from source.run(syntax.reasoning_framing, MAX_GAP)
        if runs and syntax.bare_call and (yield from source.match(syntax.bare_call)):
            yield from runs.read_unopened()
