"""Presents a tool call detector as one of SGLang's, the second of two stages."""

from collections.abc import Sequence
from typing import Any, ClassVar

from sglang.srt.function_call.base_format_detector import BaseFormatDetector
from sglang.srt.function_call.core_types import StreamingParseResult, ToolCallItem

from toolgraft import CallArguments, CallStart, Content, Event, Message, Stream
from toolgraft.adapter import Graft, settings
from toolgraft.grammar import Hold
from toolgraft_sglang.request_state import as_dicts, current_choice

# Before 0.5.18, which brought `finish`, SGLang reports `tool_calls` whenever `has_tool_call`.
_MARKUP_MEANS_A_CALL = not hasattr(BaseFormatDetector, "finish")

# Call pydantic's validator directly: the constructor costs more than the parsing.
_result = StreamingParseResult.__pydantic_validator__.validate_python
_NOTHING = StreamingParseResult()
"""SGLang never modifies a result, so this empty one can be shared."""


def tool_detector_class(graft: Graft, stock: type | None) -> type:
    """Everything but parsing is inherited, so SGLang puts the same grammars on a request."""
    bases = (GraftToolDetector, stock or _NoStockDetector)
    return type(f"GraftToolDetector[{graft.format}]", bases, {"graft": graft, "stock": stock})


class _NamedItem(ToolCallItem):
    # SGLang's items have no id, so serving code is wrapped to read this one.
    __slots__ = ("_id",)


class _NoStockDetector(BaseFormatDetector):
    """Without a structural tag, SGLang forces a call as bare JSON."""

    def supports_structural_tag(self) -> bool:
        return False

    def structure_info(self) -> Any:
        raise NotImplementedError


class GraftToolDetector(BaseFormatDetector):
    # No __init__: SGLang reads the stock one's signature to decide what to pass.
    graft: ClassVar[Graft]
    offered_tools: Sequence[Any] = ()
    _stream: Stream | None = None
    _parsed: tuple[str, Sequence[Any], Message] | None = None

    def supports_structural_tag(self) -> bool:
        """Some stock detectors claim a tag that they cannot build, so a forced call gets a 500."""
        if current_choice.get().request_state.has_our_tag:
            return True
        if not hasattr(self, "get_structural_tag"):  # newer releases get tags elsewhere too
            try:
                self.structure_info()
            except NotImplementedError:
                return False
        return bool(super().supports_structural_tag())

    def get_required_tool_parser(self, *args: Any, **kwargs: Any) -> Any:
        """Some stock detectors bring their own parser for the JSON of a forced call."""
        if current_choice.get().request_state.has_our_tag:
            return None
        return super().get_required_tool_parser(*args, **kwargs)

    def has_tool_call(self, text: str) -> bool:
        message = self._parse(text, self.offered_tools)
        if _MARKUP_MEANS_A_CALL:
            return bool(message.tool_calls)
        return (message.content or "") != text

    def detect_and_parse(self, text: str, tools: list[Any]) -> Any:
        message = self._parse(text, tools)
        calls = [
            _named_item(index, call.id, call.name, call.arguments)
            for index, call in enumerate(message.tool_calls)
            if _is_wanted(index)
        ]
        return StreamingParseResult(normal_text=message.content or "", calls=calls)

    def parse_streaming_increment(self, new_text: str, tools: list[Any]) -> Any:
        segments = self.parse_streaming_segments(new_text, tools)
        return segments[0] if len(segments) == 1 else _merge(segments)

    def finish(self, tools: list[Any]) -> Any:
        return _merge(self.finish_streaming_segments(tools))

    def parse_streaming_segments(self, new_text: str, tools: list[Any]) -> list[Any]:
        if self._stream is None:
            self._stream = self._new_stream(tools, settings().hold)
        events = self._stream.feed(new_text) if new_text else None
        # Two fast paths, which cover nearly every delta outside a long call.
        if not events:
            return [_NOTHING]
        if len(events) == 1 and type(event := events[0]) is Content:
            return [_result({"normal_text": event.text, "calls": []})]
        return _segments(events)

    def finish_streaming_segments(self, tools: list[Any]) -> list[Any]:
        truncated = current_choice.get().is_cut(self.graft)
        return _segments(self._stream.finish(truncated) if self._stream else [])

    def _parse(self, text: str, tools: Sequence[Any]) -> Message:
        """The result is cached, since SGLang asks about one text up to three times."""
        if self._parsed is None or self._parsed[:2] != (text, tools):
            stream = self._new_stream(tools, "whole")
            events = stream.feed(text) + stream.finish(current_choice.get().is_cut(self.graft))
            self._parsed = text, tools, Message.from_events(events)
        return self._parsed[2]

    def _new_stream(self, tools: Sequence[Any], hold: Hold) -> Stream:
        choice = current_choice.get()
        return choice.stream_class("tool")(
            None,
            self.graft.tool_calls,
            tools=as_dicts(tools),
            hold=hold,
            prior_calls=choice.request_state.prior_calls,
        )


def _is_wanted(index: int) -> bool:
    """SGLang leaves `parallel_tool_calls: false` to a grammar, which few requests have."""
    return index == 0 or not current_choice.get().request_state.one_call_only


def _named_item(index: int, id: str, name: str, arguments: str) -> Any:
    item = _NamedItem(tool_index=index, name=name, parameters=arguments)
    object.__setattr__(item, "_id", id)
    if on_call := current_choice.get().on_call:
        on_call(id, name)
    return item


def _segments(events: list[Event]) -> list[Any]:
    """SGLang sends a segment's text before its calls, and gives each named item a new id."""
    segments, text = [], ""
    calls: list[Any] = []
    for event in events:
        if type(event) is CallArguments:
            if _is_wanted(event.index):
                calls.append({"tool_index": event.index, "parameters": event.text})
        elif type(event) is CallStart:
            if _is_wanted(event.index):
                calls.append(_named_item(event.index, event.id, event.name, ""))
        elif type(event) is Content:
            if calls:
                segments.append(_result({"normal_text": text, "calls": calls}))
                text, calls = "", []
            text += event.text
    segments.append(_result({"normal_text": text, "calls": calls}))
    return segments


def _merge(segments: list[Any]) -> Any:
    return StreamingParseResult(
        normal_text="".join(segment.normal_text for segment in segments),
        calls=[call for segment in segments for call in segment.calls],
    )
