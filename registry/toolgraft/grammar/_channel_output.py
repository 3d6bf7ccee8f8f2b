"""Reads an output that is a series of messages, each a header and a body.

state    on                            goes to
------   ---------------------------   ----------------------------------------------------
header   its end                       a body of reasoning, content or calls, as it says
         anything else                 a body of content: text outside messages is content
body     a closer, then header or end  header
         any other closer              stays, and the closer is text
         a header with no closer       header, unless it is quoted (`_quoting.py`)

Reasoning also ends where JSON follows its closer, since an engine's grammar may begin right there.
"""

import re

from toolgraft.grammar._detectors import Thinking
from toolgraft.grammar._headers import Header, compile_headers
from toolgraft.grammar._lookahead import decide
from toolgraft.grammar._quoting import Quoting
from toolgraft.grammar._runs import RunReader
from toolgraft.grammar._source import Reading, Sink, Source, discard
from toolgraft.grammar._syntax import Syntax
from toolgraft.grammar._writer import Writer


class ChannelOutput:
    def __init__(self, source: Source, writer: Writer, syntax: Syntax, runs: RunReader | None):
        assert syntax.channels is not None
        self._source, self._writer, self._syntax, self._runs = source, writer, syntax, runs
        self._channels, self._headers = syntax.channels, compile_headers(syntax.channels)
        self._quoting = Quoting(runs) if runs else None
        self._reads_reasoning = False  # a dry run reads only calls
        self._body: Sink = writer.text  # where the current message's text goes
        self._closer: Sink = discard
        self._end = self._headers.message_end

    def read(self, thinking: Thinking) -> Reading[None]:
        source, headers = self._source, self._headers
        self._reads_reasoning = self._syntax.has_reasoning
        if thinking == "open":
            self._begin_reasoning()
        yield from self._read_header()
        yield from self._read_fenced_answer()
        while marker := (yield from source.until(headers.in_message, self._body)):
            start = source.position
            if (yield from self._read_closer(marker)):
                self._begin(self._writer.text)
                yield from self._read_header()
                yield from self._read_fenced_answer()
            elif marker not in headers.closers and not (yield from self._is_quoted(marker)):
                yield from self._read_header()
            if source.position == start:  # it was text; an opener may begin inside a damaged one
                is_intact = marker in self._syntax.intact_markers
                self._body(source.skip(marker if is_intact else marker[0]))
        self._writer.finish()

    def _read_fenced_answer(self) -> Reading[None]:
        writer = self._writer
        is_answer = self._body is not discard and not (writer.in_reasoning or writer.has_answered)
        if self._quoting and is_answer:
            yield from self._quoting.read_fenced_answer(self._read_message)

    def _read_closer(self, marker: str) -> Reading[bool]:
        source, headers = self._source, self._headers
        if not (yield from source.take(self._end)):
            if marker in self._syntax.intact_markers and marker not in headers.closers:
                return False
            if (end := (yield from decide(source, headers.past_damaged_closer))) is None:
                return False
            marker, source.at = source.text[source.at : end], end
        self._closer(marker)
        return True

    def _read_message(self, runs: RunReader) -> Reading[None]:
        if runs is self._runs:
            return self._read_header()
        return ChannelOutput(runs.source, runs.writer, self._syntax, runs)._read_header()  # dry run

    def _is_quoted(self, marker: str) -> Reading[bool]:
        if self._quoting is None or self._body is discard:
            return False
        place = self._quoting.place_of(marker, self._headers.closers)
        if (yield from self._quoting.passes_as_text(marker, place, self._read_message)):
            return True
        # The recipient has already been sent as text, so the rest of its header is text too.
        last_word = "".join(place.before.split()[-1:])
        is_recipient = "<" not in last_word and re.match(self._channels.is_call, last_word + "<")
        if not is_recipient or self._headers.has_start(marker):
            return False
        self._body((yield from self._headers.read(self._source, None)).written)
        return True

    def _read_header(self) -> Reading[None]:
        call_start = self._runs.syntax.call_in_message if self._runs else None
        header = yield from self._headers.read(self._source, call_start)
        if header.is_complete:
            yield from self._open_message(header)
        elif header.written:
            self._body(header.written)

    def _open_message(self, header: Header) -> Reading[None]:
        channels, writer, runs, meant = self._channels, self._writer, self._runs, header.meant
        call = re.search(channels.is_call, meant)
        name = call.groupdict().get("name") if call else None
        offered = runs is not None and name in runs.calls.tools.parameters
        if channels.is_internal and re.search(channels.is_internal, meant) and not offered:
            self._begin(discard)
        elif not call and re.search(channels.is_reasoning, meant):
            if self._reads_reasoning:
                self._begin(writer.text)
                self._begin_reasoning()
            else:
                self._keep_as_written(header)
        elif runs and (call or (yield from self._source.match(runs.syntax.opener_in_message))):
            yield from self._read_calls(runs, header, name)
        elif call:
            self._keep_as_written(header)
        else:
            self._begin(writer.text)

    def _read_calls(self, runs: RunReader, header: Header, name: str | None) -> Reading[None]:
        writer = self._writer
        self._begin(writer.text, writer.markup)
        is_repaired, tools = header.is_repaired, runs.calls.tools
        if name and name not in tools.parameters:
            # With a marker missing, the header's next word runs into the name.
            shorter = (name.removesuffix(word) for word in sorted(self._headers.words))
            if meant := next(filter(tools.meant_by, shorter), None):
                name, is_repaired = meant, True
        # A second stage gets no closers, so only this shows it where the header begins.
        if writer.has_answered and not self._headers.has_start(header.written):
            writer.markup(self._channels.start + " " * header.written.startswith("to="))
        if runs.calls.markup.call.openers:
            yield from runs.read(header.written, repaired=is_repaired)
        else:
            yield from runs.read_unopened(header.written, name, is_repaired)

    def _keep_as_written(self, header: Header) -> None:
        """For a kind of message that this stream has no detector for."""
        self._begin(self._writer.text, self._writer.text)
        self._writer.text(header.written)

    def _begin(self, body: Sink, closer: Sink = discard) -> None:
        self._writer.end_reasoning()
        self._writer.begin_text()
        self._body, self._closer, self._end = body, closer, self._headers.message_end

    def _begin_reasoning(self) -> None:
        self._writer.begin_reasoning()
        self._end = self._headers.reasoning_end
