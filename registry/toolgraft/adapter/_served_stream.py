"""The stream that a server parses a response with. It applies the settings, and reports on it."""

import json
from functools import partial
from typing import Any

from toolgraft._events import CallArguments, CallEnd, CallStart, Event
from toolgraft._registry import installed
from toolgraft.adapter._background import in_background
from toolgraft.adapter._capture import save_case
from toolgraft.adapter._history import INVALID_KEY
from toolgraft.adapter._metrics import count_calls, counter
from toolgraft.adapter._safe_stream import SafeStream
from toolgraft.adapter._settings import settings
from toolgraft.grammar import ReasoningDetector, ToolCallDetector
from toolgraft.grammar._tools import Schema


class ServedStream(SafeStream):
    """Everything is counted in `finish`, so metrics add nothing to `feed`.

    An engine may parse one response in two stages, or twice. `counts_response` and `counts_calls`
    say what this stream counts. `needs_objects` is for an API whose arguments are JSON objects.
    """

    def __init__(
        self,
        reasoning: ReasoningDetector | None,
        calls: ToolCallDetector | None,
        *,
        counts_response: bool = True,
        counts_calls: bool = True,
        needs_objects: bool = False,
        **options: Any,
    ) -> None:
        is_last_stage = calls is not None and not options.get("verbatim")
        self._format = next(
            (each.format for each in (calls if is_last_stage else None, reasoning) if each), ""
        )
        self._counts = counts_response and bool(self._format), counts_calls and is_last_stage
        self._fed: list[str] | None = None
        # A forced call may have a detector of its own, whose text would not replay.
        if (
            settings().capture
            and self._counts[1]
            and calls is installed().tool_calls.get(self._format)
        ):
            self._fed, options["tools"] = [], list(options.get("tools", ()))
            self._case = {
                "thinking": options.get("thinking", "auto") if reasoning else "off",
                "tools": options["tools"],
                "prior_calls": options.get("prior_calls", 0),
            }
        super().__init__(reasoning, calls, invalid_calls=settings().invalid_calls, **options)
        self._tools = self._calls.tools if self._calls and needs_objects else None
        if self._fed is not None or self._tools:
            vars(self)["feed"] = self._feed_and_note

    def _feed_and_note(self, delta: str) -> list[Event]:
        if self._fed is not None:
            self._fed.append(delta)
        return self._for_the_api(SafeStream.feed(self, delta))

    def finish(self, truncated: bool = False) -> list[Event]:
        events, outcomes = super().finish(truncated), self._writer.outcomes
        (counts_response, counts_calls), self._counts = self._counts, (False, False)
        if counts_response:
            counter("responses", self._format).inc()
        if counts_calls:
            count_calls(self._format, outcomes)
            label = next((each for each in ("invalid", "repaired") if each in outcomes), None)
            if label and self._fed and (folder := settings().capture):
                text = "".join(self._fed)
                in_background(
                    partial(save_case, folder, label, self._format, text, truncated, **self._case)
                )
        return self._for_the_api(events)

    def _for_the_api(self, events: list[Event]) -> list[Event]:
        """An invalid call none of which has been sent gets an object as its arguments."""
        if self._tools and len(events) >= 3:
            for start, arguments, end in zip(events, events[1:], events[2:], strict=False):
                match start, arguments, end:
                    case CallStart(name=name), CallArguments() as text, CallEnd(invalid=True):
                        text.text = _refused_object(text.text, self._tools.schema(name))
        return events


def _refused_object(arguments: str, schema: Schema) -> str:
    """It shows the model its mistake, and fails the tool's schema if any object can."""
    refused: dict[str, object] = {INVALID_KEY: arguments}
    if not schema.required:
        no_object = (key for key in schema.keys if {"object"}.isdisjoint(schema.member(key).types))
        refused |= {key: {INVALID_KEY: True} for key in no_object}
    return json.dumps(refused, ensure_ascii=False)
