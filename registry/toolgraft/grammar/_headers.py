"""Reads the header of a message, in a format whose output is a series of messages.

A header is a few parts in any order, and then its end marker. Where that fails, `_repair` tries
again with damaged markers and up to two unknown words. If that fails too, the header is text.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from toolgraft.grammar._damage import CUT, REST_OF_A_TAG, Candidate, initials, lookalikes, nearest
from toolgraft.grammar._lookahead import Ahead, decide
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._markup import Channels
from toolgraft.grammar._patterns import SPACE, Pattern, chars, literal
from toolgraft.grammar._source import Reading, Source
from toolgraft.grammar._templates import markers_in, pattern_of, spellings

MAX_HEADER_PARTS = 8
_MAX_SCRAPS = 2
_SCRAP = chars(r"[^\s<{]", 1, 64)
# Text that begins in any other way is an answer with no header, and should not have to wait.
_MAY_BE_DAMAGED = SPACE + chars("[a-z<]")


class Header(NamedTuple):
    written: str
    meant: str  # with its markers corrected
    is_complete: bool
    is_repaired: bool = False


class Headers:
    def __init__(self, channels: Channels) -> None:
        self._channels = channels
        parts, end = pattern_of(channels.header_parts), pattern_of(channels.header_end)
        self._part = SPACE + (end.named("end") | parts)
        self._ends = markers_in(channels.header_end)
        self._end_again = Markers(self._ends)
        self._markers = sorted(set(markers_in(channels.header_parts, channels.header_end)))
        self._any_marker = Markers(self._markers)
        self._start = markers_in(channels.start)
        usual = " ".join((channels.start, channels.call_header, channels.content_header))
        # The words that follow markers in a header, such as roles and channel names.
        self.words = set(re.findall(r"(?<=>) ?(\w+)", usual + channels.is_reasoning))
        self.closers = spellings(channels.close)
        self._closer = literal(*self.closers)
        self._more = SPACE + (self._closer | parts | end)
        self.message_end = self._closer + self._more.or_cut.lookahead
        self.reasoning_end = self._closer + (self._more | "{" | "[").or_cut.lookahead
        markers = channels.markers
        self.in_message = Markers(markers, lookalikes(markers), initials(markers))

    def has_start(self, header: str) -> bool:
        return header.lstrip().startswith(self._start)

    def read(self, source: Source, call_start: Pattern | None) -> Reading[Header]:
        """`call_start` is how the body of a call begins, where calls are read."""
        text = ""
        for _ in range(MAX_HEADER_PARTS):
            part = yield from source.match(self._part)
            if part is None:
                break
            if text and self.has_start(part[0]) and not self._any_marker.whole.search(text):
                return Header(text, text, False)  # content that only begins like a header
            text += source.skip(part[0])
            if part["end"]:
                if (again := (yield from source.match(self._end_again))) and again[0] in part[0]:
                    source.skip(again[0])
                return Header(text, text, True)
        else:
            return Header(text, text, False)
        if text or (yield from source.match(_MAY_BE_DAMAGED)):
            found = yield from decide(source, lambda ahead: self._repair(ahead, text, call_start))
            if found:
                meant, end = found
                written, source.at = text + source.text[source.at : end], end
                return Header(written if meant else "", meant, bool(meant), True)
        is_markup = source.truncated or self._any_marker.whole.search(text)
        if text and is_markup and self._part.is_partial(source.text, source.at):
            source.at = len(source.text)  # the output ended inside the header
            return Header("", "", False)
        return Header(text, text, False)

    def _repair(self, ahead: Ahead, header: str, call: Pattern | None) -> tuple[str, int] | None:
        """The header that was meant, and its end. It is "" if no message follows it."""
        at, scraps, begins_as_text = ahead.start, 0, False
        for _ in range(MAX_HEADER_PARTS):
            start = ahead.past_space(at)
            is_call = re.search(self._channels.is_call, header + " ") is not None
            if part := ahead.match(self._part, at):
                header, at, is_end = header + part[0], part.end(), bool(part["end"])
            elif is_call and call and ahead.match(call, at):  # the end marker is missing
                return header + self._ends[0], at
            elif ahead.match(self._closer, at):
                words = re.findall(r"\w+", self._any_marker.whole.sub(" ", header))
                is_empty = not begins_as_text and set(words) <= self.words
                return ("", at) if scraps and is_empty else None
            elif found := self._damaged_marker(ahead, start, self._markers):
                header, at, is_end = header + found.marker, found.end, found.marker in self._ends
            elif (
                scraps < _MAX_SCRAPS
                and (start == at or is_call or not header)
                and (scrap := ahead.match(_SCRAP, start))
            ):
                begins_as_text |= not header
                header, at, is_end = header + ahead.text[at : scrap.end()], scrap.end(), False
                scraps += 1
            else:
                return None
            if is_end:
                is_call = re.search(self._channels.is_call, header) is not None
                return (header, at) if is_call or not begins_as_text else None
        return None

    def past_damaged_closer(self, ahead: Ahead) -> int | None:
        """Where the next header begins, after a damaged closer or with a damaged start."""
        at = ahead.start
        if closer := ahead.match(self._closer, at):
            at = closer.end()
        elif found := self._damaged_marker(ahead, at, self.closers):
            at = found.end
            if not ahead.char(at) and found.cost == CUT:
                return None
        else:
            return None
        if not ahead.char(at) or ahead.match(self._more, at):
            return at
        if found := self._damaged_marker(ahead, at, self._markers):
            if found.marker not in self._start:
                return at
            at = found.end
        role = self._channels.start.removeprefix(self._start[0] if self._start else "")
        at += len(role) if ahead.in_common(role, at) == len(role) else 0
        return at if ahead.match(self._more, at) else None

    def _damaged_marker(self, ahead: Ahead, at: int, markers: Sequence[str]) -> Candidate | None:
        if ahead.match(self.in_message, at):
            return None
        for found in nearest(ahead, markers, at):
            is_cut = found.cost == CUT and not ahead.match(REST_OF_A_TAG, found.end)
            if found.cost < CUT or (is_cut and found.end - at >= len(found.marker) // 2):
                return found
        return None


compile_headers = cache(Headers)
