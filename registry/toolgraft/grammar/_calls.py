"""Keeps calls back until they are complete, long, or known not to be drafts.

The source records the text of calls as it is read. Each stretch of it then goes one of two ways:
it is *markup*, because it held a real call or an unfinished one, or it is *text* after all, and
goes back to the reasoning or content that it interrupted.
"""

import re

from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._source import Malformed, Source
from toolgraft.grammar._tools import Tools
from toolgraft.grammar._writer import Call, Writer

MAX_DRAFT = 256
"""A longer call is never a draft."""
MAX_DRAFTS = 16
"""Nor is a longer run of calls."""


class Calls:
    """The calls of one response. A body's reader fills in `current`."""

    def __init__(
        self,
        source: Source,
        writer: Writer,
        detector: ToolCallDetector,
        tools: Tools,
        hold: float,
        prior_calls: int,
    ) -> None:
        self.detector = detector
        self.tools = tools
        self.current = Call()
        self.bare = False
        """No marker vouches for the current call."""
        self.in_section = False
        self.silent = int(min(hold, MAX_DRAFT))
        """Nothing is sent of an incomplete call that is shorter than this."""
        self._source = source
        self._writer = writer
        self._hold = hold
        self._real_calls = prior_calls
        self._start: int | None = None
        self._joined: list[Call] = []
        self._joined_sent = 0
        self._drafts: list[Call] = []
        self._draft_text = ""

    @property
    def number(self) -> int:
        """How many calls the conversation had before the current one."""
        return self._real_calls + len(self._drafts) + len(self._joined)

    @property
    def has_drafts(self) -> bool:
        return bool(self._drafts)

    @property
    def has_name(self) -> bool:
        return self.current.name is not None or bool(self._joined)

    @property
    def is_holding(self) -> bool:
        """Whether a call is being read, none of which has been sent."""
        return self._start is not None and self.current.index is None

    def begin(self) -> None:
        self.current, self._start = Call(), self._source.position

    def name(self, name: str) -> None:
        """The name lets the call stream, so a reader gives it only once it is certain."""
        if not (name and name.isprintable()) or (self.bare and name not in self.tools.parameters):
            raise Malformed
        self.current.name = name
        if not self.current.id:
            self.current.id = self.detector.ids.new(name, self.number)

    def native_id(self, written: str) -> None:
        if re.fullmatch(self.detector.ids.well_formed, written):
            self.current.id = written

    def join(self) -> None:
        """Go on to another call. The current one stands or falls with it."""
        self._joined.append(self.current)
        self.current = Call()

    def complete(self) -> None:
        """The current call is whole. Reading may go on to another."""
        assert self._start is not None
        length = self._source.position - self._start
        self._drafts += *self._joined, self.current
        self._joined, self._joined_sent = [], 0
        self._draft_text += self._source.drain()
        if not self._may_be_draft(length):
            self.accept_drafts()
        self.begin()

    def end(self) -> None:
        self.current, self._start = Call(), None

    def release(self) -> None:
        """Send what is known of the current call, if it has run past the hold.

        This runs after each delta, and again before a call is given up. So whether a failed call
        has streamed depends on its length alone, and not on where the text was split.
        """
        if self._start is None:
            return
        length = self._source.position - self._start
        if self._may_be_draft(length):
            return
        self.accept_drafts()
        if not self.has_name:
            return
        self._writer.end_reasoning()
        if length >= self._hold:
            self._writer.markup(self._source.drain())
            for call in self._joined[self._joined_sent :]:
                self._writer.call(call)
            self._joined_sent = len(self._joined)
            if self.current.name is not None:
                self._writer.call(self.current)

    def give_up(self) -> str:
        """Drop the current call, and return its text unless that has streamed."""
        self.release()
        self.accept_drafts()  # what followed them was another call, not reasoning
        self._joined, self._joined_sent = [], 0
        self.end()
        return self._source.drain()

    def as_markup(self, raw: str) -> None:
        if self._drafts:
            self._draft_text += raw
        elif not self._writer.in_reasoning:
            self._writer.markup(raw)

    def as_text(self, raw: str) -> None:
        """The drafts before it were text too."""
        self._writer.text(self._draft_text + raw)
        self._drafts, self._draft_text = [], ""

    def accept_drafts(self) -> None:
        if self._drafts:
            self._writer.end_reasoning()
            self._writer.markup(self._draft_text)
            for call in self._drafts:
                self._writer.end_call(call)
            self._real_calls += len(self._drafts)
            self._drafts, self._draft_text = [], ""

    def _may_be_draft(self, length: int) -> bool:
        return (
            self._writer.in_reasoning
            and self.detector.drafts
            and length <= MAX_DRAFT
            and len(self._drafts) <= MAX_DRAFTS
        )
