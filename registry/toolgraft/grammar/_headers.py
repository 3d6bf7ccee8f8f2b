"""Reads the header of a message, in a format whose output is a series of them."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from toolgraft.grammar._ahead import Ahead, decide
from toolgraft.grammar._detectors import Channels
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import (
    SPACE,
    Pattern,
    either,
    followed_by,
    literal,
    named,
    or_cut,
    repeated,
    sequence,
)
from toolgraft.grammar._slips import CUT, REST_OF_A_TAG, Slip, initials, lookalikes, nearest
from toolgraft.grammar._source import Reading, Source
from toolgraft.grammar._tags import spellings
from toolgraft.grammar._templates import Template, markers_in

MAX_HEADER_PARTS = 8
_MAX_SCRAPS = 2
_SCRAP = repeated(r"[^\s<{]", 1, 64)
# Text that begins otherwise is an answer with no header, and should not have to wait.
_MAY_BE_DAMAGED = sequence(SPACE, repeated("[a-z<]", 1, 1))


class Header(NamedTuple):
    written: str
    meant: str
    is_complete: bool
    is_repaired: bool = False


class Headers:
    def __init__(self, channels: Channels) -> None:
        self._channels = channels
        parts, end = Template(channels.header_parts), Template(channels.header_end)
        self._part = sequence(SPACE, either(named("end", end.pattern), parts.pattern))
        self._ends = markers_in(channels.header_end)
        self._end_again = Markers(self._ends)
        self._markers = sorted(set(markers_in(channels.header_parts, channels.header_end)))
        self._any_marker = Markers(self._markers)
        self._start = markers_in(channels.start)
        usual = " ".join((channels.start, channels.call_header, channels.content_header))
        self.words = set(re.findall(r"(?<=>) ?(\w+)", usual + channels.is_reasoning))
        """Those that headers have after their markers."""
        self.closers = spellings(channels.close)
        self._closer = literal(self.closers)
        self._more = sequence(SPACE, either(self._closer, parts.pattern, end.pattern))
        self.message_end = sequence(self._closer, followed_by(or_cut(self._more)))
        self.reasoning_end = sequence(
            self._closer, followed_by(or_cut(either(self._more, literal(("{", "[")))))
        )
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
            source.skip(part[0])
            text += part[0]
            if part["end"]:
                if (again := (yield from source.match(self._end_again))) and again[0] in part[0]:
                    source.skip(again[0])
                return Header(text, text, True)
        else:
            return Header(text, text, False)
        if text or (yield from source.match(_MAY_BE_DAMAGED)):
            found = yield from decide(source, lambda ahead: self._mend(ahead, text, call_start))
            if found:
                written = text + source.text[source.at : found.end]
                source.at = found.end
                return Header(
                    written if found.marker else "", found.marker, bool(found.marker), True
                )
        is_markup = source.truncated or self._any_marker.whole.search(text)
        if text and is_markup and self._part.is_half(source.text, source.at):
            source.at = len(source.text)  # the output was cut here
            return Header("", "", False)
        return Header(text, text, False)

    def _mend(self, ahead: Ahead, header: str, call_start: Pattern | None) -> Slip | None:
        """The rest of a damaged header. One that leads to no message at all stands for nothing."""
        at, scraps, begins_as_text = ahead.start, 0, False
        for _ in range(MAX_HEADER_PARTS):
            start = ahead.past_space(at)
            is_call = re.search(self._channels.is_call, header + " ") is not None
            if part := ahead.match(self._part, at):
                header, at, is_end = header + part[0], part.end(), bool(part["end"])
            elif is_call and call_start and ahead.match(call_start, at):
                return Slip(CUT, at, header + self._ends[0])
            elif ahead.match(self._closer, at):
                words = re.findall(r"\w+", self._any_marker.whole.sub(" ", header))
                says_nothing = not begins_as_text and set(words) <= self.words
                return Slip(CUT, at, "") if scraps and says_nothing else None
            elif slip := self._damaged_marker(ahead, start, self._markers):
                header, at, is_end = header + slip.marker, slip.end, slip.marker in self._ends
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
                return Slip(CUT, at, header) if is_call or not begins_as_text else None
        return None

    def past_damaged_closer(self, ahead: Ahead) -> int | None:
        """Where the next header begins, after a damaged closer or with a damaged start."""
        at = ahead.start
        if closer := ahead.match(self._closer, at):
            at = closer.end()
        elif slip := self._damaged_marker(ahead, at, self.closers):
            at = slip.end
            if not ahead.char(at) and slip.cost == CUT:
                return None
        else:
            return None
        if not ahead.char(at) or ahead.match(self._more, at):
            return at
        if slip := self._damaged_marker(ahead, at, self._markers):
            at = slip.end if slip.marker in self._start else at
            if slip.marker not in self._start:
                return at
        role = self._channels.start.removeprefix(self._start[0] if self._start else "")
        at += len(role) if ahead.in_common(role, at) == len(role) else 0
        return at if ahead.match(self._more, at) else None

    def _damaged_marker(self, ahead: Ahead, at: int, markers: Sequence[str]) -> Slip | None:
        if ahead.match(self.in_message, at):
            return None
        slips = nearest(ahead, markers, at)
        for slip in slips:
            is_cut = slip.cost == CUT and not ahead.match(REST_OF_A_TAG, slip.end)
            if slip.cost < CUT or (is_cut and slip.end - at >= len(slip.marker) // 2):
                return slip
        return None


compile_headers = cache(Headers)
