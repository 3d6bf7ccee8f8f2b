"""Turns what the machine has decided into events."""

from toolgraft._events import CallArguments, CallEnd, CallStart, Content, Event, Reasoning
from toolgraft.grammar._code import Code

MAX_BLANK = 4096
"""The longest run of whitespace that is kept back to see whether any text follows it."""
MAX_RECENT = 512
_TAIL = 256


class Call:
    def __init__(self) -> None:
        self.name: str | None = None
        self.id = ""
        self.arguments: list[str] = []
        """JSON text that has not been sent yet."""
        self.index: int | None = None
        """Its place in the response, once any of it has been sent."""
        self.is_repaired = False
        self.is_streaming = False
        """Its arguments are sent as they come."""


class Writer:
    """Whitespace alone is no reasoning, and no content beside calls."""

    def __init__(self, framing: str) -> None:
        self.events: list[Event] = []
        self.in_reasoning = False
        self.hands_on = False
        self.first_was_repaired = False
        self.passes_as: type[Reasoning] | type[Content] | None = None
        """Set while `text` would only add to `recent` and make this event, as `feed` then does."""
        self._framing = framing + "\r" if framing == "\n" else framing
        self._blank: str | None = ""  # None once this stretch of text is more than whitespace
        self._has_content = False
        self._calls_started = 0
        # Code matters only at a call's opener, so text is collected and read in batches.
        self._code, self.recent, self._tail = Code(), "", ""

    @property
    def has_answered(self) -> bool:
        return self._has_content or self._calls_started > 0

    def text(self, text: str) -> None:
        """Reasoning or content, whichever is under way."""
        self.recent = recent = self.recent + text
        if len(recent) > MAX_RECENT:
            self.catch_up()
        self.send(text)

    def send(self, text: str) -> None:
        """The same, but it does not count as the surroundings of a later call."""
        if self._blank is not None:
            if self._calls_started and not self._has_content and not self._blank:
                text = text.lstrip(self._framing)
            text = self._blank + text
            if len(text) <= MAX_BLANK and not text.strip():
                self._blank = text
                return
            self._blank = None
            self._has_content |= not self.in_reasoning
            self.passes_as = Reasoning if self.in_reasoning else Content
        if text:
            self.events.append(Reasoning(text) if self.in_reasoning else Content(text))

    def surroundings(self, framing: str) -> tuple[str, str]:
        """The mark of the code that is open after this framing, and the end of the text."""
        if self.recent:
            self.catch_up()
        return self._code.open_mark(framing) if self._tail else "", self._tail + framing

    def catch_up(self) -> None:
        self._code.add(self.recent)
        self.recent, self._tail = "", (self._tail + self.recent[-_TAIL:])[-_TAIL:]

    def begin_reasoning(self) -> None:
        if not self.in_reasoning:
            self.in_reasoning, self._blank, self.passes_as = True, "", None
            self.begin_text()

    def end_reasoning(self) -> None:
        if self.in_reasoning:
            self.in_reasoning, self._blank, self.passes_as = False, "", None
            self.begin_text()

    def begin_text(self) -> None:
        """No code and no sentence goes on past this point."""
        self._code, self.recent, self._tail = Code(), "", ""

    def markup(self, text: str) -> None:
        """The raw text of calls, with what wraps them."""

    def start_call(self, call: Call) -> None:
        if call.index is None:
            assert call.name is not None
            call.index = self._calls_started
            self._calls_started += 1
            self._blank, self.passes_as = "", None
            self.events.append(CallStart(call.index, call.id, call.name))

    def more_of(self, call: Call, raw: str = "") -> list[Event]:
        """The events for the next piece of a call that is streaming."""
        arguments = call.arguments
        if len(arguments) == 1:
            text = arguments.pop()
        else:
            text = "".join(arguments)
            arguments.clear()
        # A client may run a call as soon as its JSON is whole, so a brace waits for what follows.
        if text[-1:] == "}":
            arguments.append("}")
            text = text[:-1]
        return [CallArguments(call.index, text)] if text else []  # type: ignore[arg-type]

    def end_call(self, call: Call) -> None:
        self.start_call(call)
        assert call.index is not None
        self.recent += "\n"  # no sentence and no inline code goes on past a call
        self.first_was_repaired |= call.is_repaired and call.index == 0
        if call.arguments:
            self.events.append(CallArguments(call.index, "".join(call.arguments)))
        self.events.append(CallEnd(call.index, call.is_repaired))

    def finish(self) -> None:
        if self._blank and not self.in_reasoning and not self._calls_started:
            self.events.append(Content(self._blank))


class VerbatimWriter(Writer):
    """For the first of two stages: all but reasoning goes on as content, calls as written."""

    def send(self, text: str) -> None:
        if self.in_reasoning:
            super().send(text)
            return
        if text.strip():
            self._has_content, self.passes_as = True, Content
        self.markup(text)

    def markup(self, text: str) -> None:
        if text:
            self.events.append(Content(text))

    def start_call(self, call: Call) -> None:
        call.index = 0
        self._calls_started += 1

    def more_of(self, call: Call, raw: str = "") -> list[Event]:
        call.arguments.clear()
        return [Content(raw)] if raw else []

    def end_call(self, call: Call) -> None:
        self.start_call(call)
        self.recent += "\n"
