"""Converts our events to the Responses API's output items and streaming events."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import uuid4

from openai.types import responses as api

from toolgraft import CallArguments, CallEnd, CallStart, Content, Event, Reasoning


class Items:
    def __init__(self, serving: Any) -> None:
        self.done: list[Any] = []
        self._vllm = sys.modules[type(serving).__module__]
        self._first: Reasoning | Content | CallStart | None = None
        self._id = ""
        self._pieces: list[str] = []

    def stream(self, events: Iterable[Event]) -> Iterator[Any]:
        for event in events:
            if isinstance(event, CallEnd):
                yield from self.close(call_ended=True)
                continue
            if not isinstance(event, CallArguments) and (
                isinstance(event, CallStart) or type(event) is not type(self._first)
            ):
                yield from self.close()
                yield from self._open(event)
            if not isinstance(event, CallStart):
                self._pieces.append(event.text)
                yield self._delta(event)

    def close(self, call_ended: bool = False) -> Iterator[Any]:
        first, text = self._first, "".join(self._pieces)
        if first is None:
            return
        if isinstance(first, Reasoning):
            yield self._event(api.ResponseReasoningTextDoneEvent, "reasoning_text.done", text=text)
        elif isinstance(first, Content):
            yield self._event(api.ResponseTextDoneEvent, "output_text.done", text=text, logprobs=[])
        elif call_ended:
            kind = api.ResponseFunctionCallArgumentsDoneEvent
            yield self._event(kind, "function_call_arguments.done", arguments=text, name=first.name)
        yield from self._part_event("done", text)
        is_cut = isinstance(first, CallStart) and not call_ended
        item = self._item("incomplete" if is_cut else "completed", text)
        yield self._event(api.ResponseOutputItemDoneEvent, "output_item.done", item=item)
        self.done.append(item)
        self._first, self._pieces = None, []

    def _open(self, first: Reasoning | Content | CallStart) -> Iterator[Any]:
        prefix = {Reasoning: "rs", Content: "msg", CallStart: "fc"}[type(first)]
        self._first, self._id = first, f"{prefix}_{uuid4().hex}"
        item = self._item("in_progress", "")
        yield self._event(api.ResponseOutputItemAddedEvent, "output_item.added", item=item)
        yield from self._part_event("added", "")

    def _delta(self, event: Reasoning | Content | CallArguments) -> Any:
        kind, name = {
            Reasoning: (api.ResponseReasoningTextDeltaEvent, "reasoning_text"),
            Content: (api.ResponseTextDeltaEvent, "output_text"),
            CallArguments: (api.ResponseFunctionCallArgumentsDeltaEvent, "function_call_arguments"),
        }[type(event)]
        return self._event(kind, f"{name}.delta", delta=event.text, logprobs=[])

    def _part_event(self, stage: str, text: str) -> Iterator[Any]:
        if isinstance(self._first, Content):
            kind = getattr(api, f"ResponseContentPart{stage.title()}Event")
            yield self._event(kind, f"content_part.{stage}", part=self._part(text))
        elif isinstance(self._first, Reasoning):
            kind = getattr(self._vllm, f"ResponseReasoningPart{stage.title()}Event", None)
            if kind:
                yield self._event(kind, f"reasoning_part.{stage}", part=self._part(text))

    def _part(self, text: str) -> Any:
        if isinstance(self._first, Reasoning):
            return {"type": "reasoning_text", "text": text}
        return {"type": "output_text", "text": text, "annotations": []}

    def _item(self, status: Any, text: str) -> Any:
        first, parts = self._first, [self._part(text)] if text else []
        if isinstance(first, CallStart):
            return api.ResponseFunctionToolCall(
                type="function_call",
                id=self._id,
                status=status,
                call_id=first.id,
                name=first.name,
                arguments=text,
            )
        if isinstance(first, Reasoning):
            return api.ResponseReasoningItem(
                type="reasoning", id=self._id, status=status, content=parts, summary=[]
            )
        return api.ResponseOutputMessage(
            type="message", id=self._id, status=status, content=parts, role="assistant"
        )

    def _event(self, kind: Any, name: str, /, **fields: Any) -> Any:
        place = {"item_id": self._id, "output_index": len(self.done), "content_index": 0}
        fields = {"type": f"response.{name}", "sequence_number": -1, **place, **fields}
        return kind(**{key: value for key, value in fields.items() if key in kind.model_fields})
