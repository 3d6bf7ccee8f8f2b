"""Turns what the machine has decided into events."""

from toolgraft._events import CallArguments, CallEnd, CallStart, Content, Event, Reasoning

MAX_BLANK = 4096
"""The longest run of whitespace that is kept back to see whether any text follows it."""


class Call:
    def __init__(self) -> None:
        self.name: str | None = None
        self.id = ""
        self.arguments: list[str] = []
        """JSON text that has not been sent yet."""
        self.index: int | None = None
        """Its place in the response, once any of it has been sent."""


class Writer:
    """Whitespace alone is no reasoning, and no content beside calls."""

    def __init__(self, framing: str) -> None:
        self.events: list[Event] = []
        self.in_reasoning = False
        self.last_text = ""
        self.hands_on = False
        self._framing = framing
        self._blank: str | None = ""  # None once this stretch of text is more than whitespace
        self._has_content = False
        self._calls_started = 0

    def text(self, text: str) -> None:
        """Reasoning or content, whichever is under way."""
        self.last_text = text
        if self._blank is not None:
            if self._calls_started and not self._has_content and not self._blank:
                text = text.lstrip(self._framing)
            text = self._blank + text
            if len(text) <= MAX_BLANK and not text.strip():
                self._blank = text
                return
            self._blank = None
            self._has_content |= not self.in_reasoning
        if text:
            self.events.append(Reasoning(text) if self.in_reasoning else Content(text))

    def begin_reasoning(self) -> None:
        if not self.in_reasoning:
            self.in_reasoning, self._blank = True, ""

    def end_reasoning(self) -> None:
        if self.in_reasoning:
            self.in_reasoning, self._blank = False, ""

    def markup(self, text: str) -> None:
        """The raw text of calls, with what wraps them."""

    def call(self, call: Call) -> None:
        """Send as much of a call as is known."""
        if call.index is None:
            assert call.name is not None
            call.index = self._calls_started
            self._calls_started += 1
            self._blank = ""
            self.events.append(CallStart(call.index, call.id, call.name))
        if call.arguments:
            self.events.append(CallArguments(call.index, "".join(call.arguments)))
            call.arguments.clear()

    def more_of(self, call: Call, raw: str) -> list[Event]:
        """The events for the next piece of a call that is streaming."""
        if not call.arguments:
            return []
        assert call.index is not None
        event = CallArguments(call.index, "".join(call.arguments))
        call.arguments.clear()
        return [event]

    def end_call(self, call: Call) -> None:
        self.call(call)
        assert call.index is not None
        self.events.append(CallEnd(call.index))

    def finish(self) -> None:
        if self._blank and not self.in_reasoning and not self._calls_started:
            self.events.append(Content(self._blank))


class VerbatimWriter(Writer):
    """For the first of two stages: all but reasoning goes on as content, calls as written."""

    def text(self, text: str) -> None:
        if self.in_reasoning:
            super().text(text)
        else:
            self.last_text = text
            self.markup(text)

    def markup(self, text: str) -> None:
        if text:
            self.events.append(Content(text))

    def call(self, call: Call) -> None:
        call.index = 0
        call.arguments.clear()

    def more_of(self, call: Call, raw: str) -> list[Event]:
        call.arguments.clear()
        return [Content(raw)]

    def end_call(self, call: Call) -> None:
        pass
