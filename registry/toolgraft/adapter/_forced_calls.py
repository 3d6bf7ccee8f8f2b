"""Parses the calls that an engine forces as bare JSON, for a required or named `tool_choice`.

An engine that has no grammar for a format constrains the model to a JSON schema instead: an array
of calls, or only the arguments if the request names the tool. The engines' own parsers for this
JSON differ by release, and lose text that arrives in large deltas.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from toolgraft._events import CallStart, Content, Event
from toolgraft.grammar import JsonList, NameThenObject, Stream, Tags, ToolCallDetector

# For a named tool the model writes only the arguments, so we supply the text before them.
_NAMED = ToolCallDetector(format="named", call=Tags("<call>"), body=NameThenObject(head="{name}>"))
_NAMED_HEAD = "<call>named>"


@cache
def forced_list(native: ToolCallDetector) -> ToolCallDetector:
    """A detector for a bare array of calls. It gives them ids in the model's own style."""
    return ToolCallDetector(
        format=native.format, call=Tags(), body=JsonList(), bare=("",), ids=native.ids
    )


class ForcedCallStream:
    """For an engine that does not say which form it forced: the first characters decide.

    It parses the content that `first_stage` leaves. Text that starts as neither an array of calls
    nor the arguments of `tool_name` is parsed in the model's own format. `options` are `Stream`'s.
    """

    def __init__(
        self,
        first_stage: Stream,
        stream_class: Callable[..., Stream],
        native: ToolCallDetector,
        tool_name: str | None,
        **options: Any,
    ) -> None:
        self._first_stage, self._native, self._tool_name = first_stage, native, tool_name
        self._prior_calls: int = options.get("prior_calls", 0)
        self._new_stream: Callable[..., Stream] = partial(stream_class, None, **options)
        self._start = ""
        self._stream: Stream | None = None
        self._is_json = False

    def feed(self, delta: str) -> list[Event]:
        return self._parse(self._first_stage.feed(delta))

    def finish(self, truncated: bool) -> list[Event]:
        events = self._parse(self._first_stage.finish(truncated))
        if self._stream is None:
            events += self._choose_form()
        assert self._stream is not None
        return events + self._as_native(self._stream.finish(truncated))

    def _parse(self, first_stage: list[Event]) -> list[Event]:
        events: list[Event] = []
        for event in first_stage:
            if not isinstance(event, Content):
                events.append(event)
            elif self._stream is not None:
                events += self._as_native(self._stream.feed(event.text))
            else:
                self._start = (self._start + event.text).lstrip()
                # A lone "[" decides nothing, because some formats' markers start with it too.
                if self._start.removeprefix("[").lstrip():
                    events += self._choose_form()
        return events

    def _choose_form(self) -> list[Event]:
        start = self._start
        # Some stock parsers force an array even for a named tool.
        is_list = bool(re.match(r"\[\s*\{", start))
        self._is_json = is_list or bool(self._tool_name and start.startswith("{"))
        if not self._is_json:
            self._stream = self._new_stream(self._native)
        elif not is_list:
            self._stream, start = self._new_stream(_NAMED), _NAMED_HEAD + start
        else:
            self._stream = self._new_stream(forced_list(self._native))
        return self._as_native(self._stream.feed(start))

    def _as_native(self, events: list[Event]) -> list[Event]:
        return list(map(self._native_event, events)) if self._is_json else events

    def _native_event(self, event: Event) -> Event:
        if isinstance(event, CallStart):
            name = self._tool_name or event.name
            id = self._native.ids.new(name, self._prior_calls + event.index)
            return CallStart(event.index, id, name)
        if isinstance(event, Content):  # arguments that did not parse come back with our prefix
            return Content(event.text.removeprefix(_NAMED_HEAD))
        return event
