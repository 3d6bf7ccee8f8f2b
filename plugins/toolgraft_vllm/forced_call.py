"""Reads a call that vLLM forced as bare JSON, in place of the format's own markup.

vLLM's readers for this differ by release, and lose text that comes in large steps.
"""

import re
from functools import partial
from typing import Any

from toolgraft import CallStart, Content, Event
from toolgraft.adapter import forced_list
from toolgraft.grammar import Hold, NameThenObject, Stream, Tags, ToolCallDetector
from toolgraft_vllm.protocol import is_forced, named_tool, offered_tools

# For a named tool the model writes only the arguments, so we write what goes before them.
_NAMED = ToolCallDetector(format="named", call=Tags("<call>"), body=NameThenObject(head="{name}>"))
_NAMED_HEAD = "<call>named>"


def is_forced_as_json(request: Any) -> bool:
    constraint = getattr(request, "structured_outputs", None)
    return is_forced(request) and getattr(constraint, "structural_tag", None) is None


class ForcedCall:
    """A second stage. Text that does not begin as the JSON must is read as the format's own."""

    def __init__(
        self,
        before: "Stream | ForcedCall",
        stream_class: type[Stream],
        native: ToolCallDetector,
        request: Any,
        hold: Hold,
        prior_calls: int,
    ) -> None:
        self._before = before
        self._native = native
        self._name = named_tool(request)
        self._prior_calls = prior_calls
        self._new_stream = partial(
            stream_class, None, tools=offered_tools(request), hold=hold, prior_calls=prior_calls
        )
        self._start = ""
        self._stream: Stream | None = None
        self._is_json = False

    def feed(self, delta: str) -> list[Event]:
        return self._read(self._before.feed(delta))

    def finish(self, truncated: bool) -> list[Event]:
        events = self._read(self._before.finish(truncated))
        if self._stream is None:
            events += self._begin()
        assert self._stream is not None
        return events + self._named(self._stream.finish(truncated))

    def _read(self, first_stage: list[Event]) -> list[Event]:
        events: list[Event] = []
        for event in first_stage:
            if not isinstance(event, Content):
                events.append(event)
            elif self._stream is not None:
                events += self._named(self._stream.feed(event.text))
            else:
                self._start = (self._start + event.text).lstrip()
                if self._start.removeprefix("[").lstrip():
                    events += self._begin()
        return events

    def _begin(self) -> list[Event]:
        start = self._start
        # Mistral's parser forces a list for a named tool too.
        is_list = bool(re.match(r"\[\s*\{", start))
        self._is_json = is_list or bool(self._name and start.startswith("{"))
        if not self._is_json:
            self._stream = self._new_stream(self._native)
        elif not is_list:
            self._stream, start = self._new_stream(_NAMED), _NAMED_HEAD + start
        else:
            self._stream = self._new_stream(forced_list(self._native))
        return self._named(self._stream.feed(start))

    def _named(self, events: list[Event]) -> list[Event]:
        return list(map(self._as_native, events)) if self._is_json else events

    def _as_native(self, event: Event) -> Event:
        if isinstance(event, CallStart):
            name = self._name or event.name
            return CallStart(
                event.index, self._native.ids.new(name, self._prior_calls + event.index), name
            )
        if isinstance(event, Content):
            return Content(event.text.removeprefix(_NAMED_HEAD))
        return event
