"""Turns the machine's decisions into events."""

import re
from collections import Counter

from toolgraft._events import CallArguments, CallEnd, CallStart, Content, Event, Reasoning
from toolgraft.grammar._markdown import CodeTracker

MAX_BLANK = 4096  # whitespace that is held to see whether any text follows it
MAX_RECENT = 512
_TAIL = 256
_NOT_A_BRACKET = re.compile(r"[^\[\]{}]+")


class Call:
    def __init__(self) -> None:
        self.name: str | None = None
        self.id = ""
        self.arguments: list[str] = []  # JSON text that has not been sent yet
        self.index: int | None = None  # its place in the response, once any of it has been sent
        self.sent = ""  # the JSON text that has been, or what is still open in it
        self.is_repaired = self.is_streaming = self.is_invalid = False

    def invalidate(self) -> None:
        """End the arguments so that no JSON parser accepts them.

        Lenient parsers complete JSON that is only cut short, but refuse a mismatched bracket.
        """
        unsent = "".join(self.arguments)
        if not _still_open(self.sent + unsent):
            unsent = unsent.removesuffix("}") if unsent else "{"
        still_open = _still_open(self.sent + unsent)
        quote, wrong = '"' * still_open.endswith('"'), "]}"[still_open.rstrip('"').endswith("[")]
        self.arguments[:], self.is_invalid = [unsent + quote + wrong], True


def _still_open(json_start: str) -> str:
    """The brackets that are open at the end of this text, and then the quote of an open string."""
    parts = json_start.replace("\\\\", "").replace('\\"', "").split('"')
    brackets, quote = _NOT_A_BRACKET.sub("", "".join(parts[::2])), '"' * (len(parts) % 2 == 0)
    while "{}" in brackets or "[]" in brackets:
        brackets = brackets.replace("{}", "").replace("[]", "")
    return brackets + quote


class Writer:
    """Whitespace alone does not count as reasoning, nor as content next to calls."""

    def __init__(self, framing: str) -> None:
        self.events: list[Event] = []
        self.in_reasoning = self.hands_on = self.first_was_repaired = False
        # Set while `text` would only add to `recent` and make this event, so `Stream.feed` can.
        self.passes_as: type[Reasoning] | type[Content] | None = None
        self._framing = framing + "\r" if framing == "\n" else framing
        self._blank: str | None = ""  # None once this stretch of text is more than whitespace
        self._has_content = False
        self._calls_started = 0
        self.outcomes: Counter[str] = Counter()  # of calls: valid, repaired, invalid or cut
        # Code matters only at a call's opener, so text is collected and scanned in batches.
        self._code, self.recent, self._tail = CodeTracker(), "", ""

    @property
    def has_answered(self) -> bool:
        return self._has_content or self._calls_started > 0

    def text(self, text: str) -> None:
        """Reasoning or content, whichever is being read."""
        self.recent = recent = self.recent + text
        if len(recent) > MAX_RECENT:
            self.catch_up()
        self.send(text)

    def send(self, text: str) -> None:
        """Like `text`, but a later call is not judged to be quoted because of it."""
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
        """The backticks or tildes that are open after this framing, and the end of the text."""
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
        """No code block and no sentence continues past this point."""
        self._code, self.recent, self._tail = CodeTracker(), "", ""

    def markup(self, text: str) -> None:
        """The raw text of calls and their markers, which only a first stage passes on."""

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
        # A client may run a call as soon as its JSON is complete, so a final brace must wait.
        if text[-1:] == "}":
            arguments.append("}")
            text = text[:-1]
        call.sent = sent = call.sent + text
        if len(sent) > MAX_RECENT:  # in batches, so that a token costs little and memory is flat
            call.sent = "" if call.is_invalid else _still_open(sent) + " "
        return [CallArguments(call.index, text)] if text else []  # type: ignore[arg-type]

    def end_call(self, call: Call) -> None:
        self.start_call(call)
        assert call.index is not None
        self.recent += "\n"  # no sentence or inline code continues past a call
        self.first_was_repaired |= call.is_repaired and call.index == 0
        if call.arguments:
            self.events.append(CallArguments(call.index, "".join(call.arguments)))
        self.events.append(CallEnd(call.index, call.is_repaired, call.is_invalid))
        self.outcomes[
            "invalid" if call.is_invalid else "repaired" if call.is_repaired else "valid"
        ] += 1

    def finish(self) -> None:
        if self._blank and not self.in_reasoning and not self._calls_started:
            self.events.append(Content(self._blank))


class VerbatimWriter(Writer):
    """For the first of two stages: everything but reasoning becomes content, calls included."""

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
