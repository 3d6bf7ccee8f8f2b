"""Parses one choice of a raw completion, with the stream that a grafted server would use."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from toolgraft import CallArguments, CallEnd, CallStart, Event, Reasoning, Stream
from toolgraft._registry import Format
from toolgraft.adapter import ServedStream, is_cut, settings
from toolgraft.grammar import DEFAULT_HOLD, Thinking
from toolgraft_tools.proxy.raw_routes import RawRoutes
from toolgraft_tools.proxy.request import ChatRequest, Json

JSON_TYPES = ("json_object", "json_schema")
_CONTROL_STRING = re.compile(r"<[|｜]\S+[|｜]>")
_CONTROL_TOKEN = re.compile(r"<\S+>|\[\S+\]")


@dataclass(frozen=True)
class Reading:
    """What the choices of one response have in common."""

    request: ChatRequest
    routes: RawRoutes
    format: Format
    thinking: Thinking
    stop_tokens: dict[int, str]
    """The text of each token that the client asked to stop at."""

    def new_stream(self, start: str) -> Stream:
        """`start` is the first text of the output."""
        request, format, thinking = self.request, self.format, self.thinking
        # Unless the upstream has a reasoning parser, its grammar leaves no room for reasoning.
        is_json = request.response_type in JSON_TYPES and start.lstrip().startswith(("{", "["))
        options: Json = {"tools": request.tools}
        options["thinking"] = "off" if thinking == "open" and is_json else thinking
        if request.wants_calls:
            options["prior_calls"] = request.prior_calls
            options["hold"] = settings().hold if request.streams else "whole"
        elif format.reasoning:
            options |= {"verbatim": True, "hold": DEFAULT_HOLD if request.streams else "whole"}
        else:
            return Stream(None, None)
        return ServedStream(format.reasoning, format.tool_calls, **options)

    def is_cut(self, raw: Json) -> bool:
        """With no tokenizer here, a control token is known by its shape."""
        stop, shape = self.routes.stop_of(self.request, raw), _CONTROL_STRING
        if isinstance(stop, int):  # unless the client asked for it, it ends the model's turn
            stop, shape = self.stop_tokens.get(stop), _CONTROL_TOKEN
        known = _ControlToken(stop) if stop and shape.fullmatch(stop) else None
        return is_cut(raw["finish_reason"], stop, self.format.tool_calls, known)


@dataclass(frozen=True)
class _ControlToken:
    """As much of a tokenizer as `is_cut` asks for."""

    text: str

    def get_added_vocab(self) -> dict[str, int]:
        return {self.text: 0}


class Choice:
    def __init__(self, reading: Reading) -> None:
        request = reading.request
        self.reason: str | None = None
        """Its `finish_reason`, once it has finished."""
        self.feed: Callable[[str], list[Event]] = self._feed_first
        self._reading, self._start, self._has_call = reading, "", False
        self._stream: Stream | None = None
        self._hides_reasoning = not request.flag("include_reasoning", True)
        self._has_one_call = not request.flag("parallel_tool_calls", True)

    def _feed_first(self, text: str) -> list[Event]:
        self._start += text
        return self._begin() if self._start.strip() else []

    def _begin(self) -> list[Event]:
        stream = self._stream = self._reading.new_stream(self._start)
        is_filtered = self._hides_reasoning or self._has_one_call
        self.feed = (lambda text: self._wanted(stream.feed(text))) if is_filtered else stream.feed
        return self.feed(self._start)

    def note_calls(self, events: list[Event]) -> None:
        """The reply calls this for events other than plain text, to keep `feed` cheap."""
        self._has_call |= any(type(event) is CallEnd for event in events)

    def finish(self, raw: Json) -> list[Event]:
        """`raw` is the upstream's last choice. Its text is parsed too."""
        reading, reason = self._reading, raw["finish_reason"]
        events = self.feed(raw["text"])
        if self._stream is None:
            events += self._begin()
        assert self._stream is not None
        events += self._wanted(self._stream.finish(reading.is_cut(raw)))
        self.note_calls(events)
        if reason == "stop" and self._has_call:
            is_named = reading.request.named_tool is not None
            reason = reading.routes.named_call_reason if is_named else "tool_calls"
        self.reason = reason
        return events

    def _wanted(self, events: list[Event]) -> list[Event]:
        def is_wanted(event: Event) -> bool:
            if isinstance(event, CallStart | CallArguments | CallEnd):
                return not (self._has_one_call and event.index)
            return not (self._hides_reasoning and isinstance(event, Reasoning))

        return list(filter(is_wanted, events))
