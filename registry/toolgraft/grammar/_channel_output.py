"""Reads an output that is a series of messages. Text outside any message is content.

A closer ends a message only if a header or the end of the output follows. Otherwise it is text.
Reasoning also ends where JSON follows its closer, since an engine's grammar may begin right there.
"""

import re
from functools import cache

from toolgraft.grammar._detectors import Channels, Thinking
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import SPACE, either, followed_by, literal, named, or_cut, sequence
from toolgraft.grammar._runs import RunReader
from toolgraft.grammar._source import Reading, Sink, Source, discard
from toolgraft.grammar._tags import spellings
from toolgraft.grammar._templates import Template
from toolgraft.grammar._writer import Writer

MAX_HEADER_PARTS = 8


class _Grammar:
    def __init__(self, channels: Channels) -> None:
        parts, end = Template(channels.header_parts), Template(channels.header_end)
        self.header_part = sequence(SPACE, either(named("end", end.pattern), parts.pattern))
        self.closers = spellings(channels.close)
        closer = literal(self.closers)
        more = sequence(SPACE, either(closer, parts.pattern, end.pattern))
        self.message_end = sequence(closer, followed_by(or_cut(more)))
        self.reasoning_end = sequence(
            closer, followed_by(or_cut(either(more, literal(("{", "[")))))
        )
        self.in_message = Markers(channels.markers)


_grammar = cache(_Grammar)


class ChannelOutput:
    def __init__(
        self,
        source: Source,
        writer: Writer,
        channels: Channels,
        runs: RunReader | None,
        reads_reasoning: bool,
    ) -> None:
        self._source = source
        self._writer = writer
        self._channels = channels
        self._grammar = _grammar(channels)
        self._runs = runs
        self._reads_reasoning = reads_reasoning
        self._body: Sink = writer.text
        self._closer: Sink = discard
        self._end = self._grammar.message_end

    def read(self, thinking: Thinking) -> Reading[None]:
        source, grammar = self._source, self._grammar
        if thinking == "open":
            self._begin_reasoning()
        yield from self._read_header()
        while marker := (yield from source.until(grammar.in_message, self._body)):
            if marker not in grammar.closers:
                yield from self._read_header()
            elif (yield from source.take(self._end)):
                self._closer(marker)
                self._begin(self._writer.text)
                yield from self._read_header()
            else:
                source.skip(marker)
                self._body(marker)
        self._writer.finish()

    def _read_header(self) -> Reading[None]:
        source, part_pattern, header = self._source, self._grammar.header_part, ""
        for _ in range(MAX_HEADER_PARTS):
            part = yield from source.take(part_pattern)
            if part is None:
                break
            header += part[0]
            if part["end"]:
                yield from self._open_message(header)
                return
        if header and part is None and part_pattern.is_half(source.text, source.at):
            source.at = len(source.text)  # the output was cut here
        elif header:
            self._body(header)

    def _open_message(self, header: str) -> Reading[None]:
        channels, writer, runs = self._channels, self._writer, self._runs
        call = re.search(channels.is_call, header)
        name = call.groupdict().get("name") if call else None
        offered = runs is not None and name in runs.calls.tools.parameters
        if channels.is_internal and re.search(channels.is_internal, header) and not offered:
            self._begin(discard)
        elif call and runs:
            self._begin(writer.text, writer.markup)
            if runs.calls.detector.call.openers:
                yield from runs.read(header)
            else:
                yield from runs.read_unopened(header, name)
        elif not (call or re.search(channels.is_reasoning, header)):
            self._begin(writer.text)
        elif not call and self._reads_reasoning:
            self._begin(writer.text)
            self._begin_reasoning()
        else:  # no detector for it was asked for, so it stays as it was written
            self._begin(writer.text, writer.text)
            writer.text(header)

    def _begin(self, body: Sink, closer: Sink = discard) -> None:
        self._writer.end_reasoning()
        self._body, self._closer, self._end = body, closer, self._grammar.message_end

    def _begin_reasoning(self) -> None:
        self._writer.begin_reasoning()
        self._end = self._grammar.reasoning_end
