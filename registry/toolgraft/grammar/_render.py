"""Writes a message as a model would: the inverse of parsing."""

from collections.abc import Sequence

from toolgraft._events import Message, ToolCall
from toolgraft.grammar._detectors import ReasoningDetector, Thinking, ToolCallDetector
from toolgraft.grammar._markup import Channels
from toolgraft.grammar._source import Malformed, Reading, Source, Subreader, discard
from toolgraft.grammar._templates import fill, usual
from toolgraft.grammar.values.json import read_value


def is_object(arguments: str) -> bool:
    """Whether these arguments are one JSON object, within the limits of parsing."""
    if not (isinstance(arguments, str) and arguments.lstrip().startswith("{")):
        return False

    def read(source: Source) -> Reading[None]:
        yield from read_value(source, discard)
        if not source.exhausted:
            raise Malformed

    reader = Subreader(read)
    reader.feed(arguments.strip(), last=True)
    return reader.failure is None


def render(
    message: Message,
    reasoning: ReasoningDetector | None,
    tool_calls: ToolCallDetector | None,
    thinking: Thinking,
) -> str:
    """The message must have only the parts that these detectors can write."""
    detector = reasoning or tool_calls
    assert detector is not None
    if detector.channels:
        return _render_messages(message, detector.channels, reasoning, tool_calls, thinking)

    text = ""
    if reasoning and (message.reasoning or thinking == "open"):
        opener = "" if thinking == "open" else reasoning.tags.open + reasoning.framing
        closer = reasoning.framing + reasoning.tags.close + reasoning.framing
        text = opener + (message.reasoning or "") + closer
    if message.content and detector.answer:
        tags, framing = detector.answer[0], detector.framing
        # One tag may both close the reasoning and open the answer.
        text = text.removesuffix(tags.open + framing)
        text += tags.open + framing + message.content + framing + tags.close
    else:
        text += message.content or ""
    if tool_calls and message.tool_calls:
        calls = _render_calls(message.tool_calls, tool_calls)
        if message.content:
            text += tool_calls.framing + calls
        elif "" in tool_calls.bare:
            text += calls.removeprefix(tool_calls.call.open).removesuffix(tool_calls.call.close)
        else:
            text += calls
    return text + "".join(tags.close for tags in detector.answer[1:])


def _render_calls(calls: Sequence[ToolCall], detector: ToolCallDetector) -> str:
    call, wrapper, section = detector.call, detector.wrapper, detector.section
    parts = [section.open]
    for body in detector.body.render_all(calls):
        parts += wrapper.open, call.open + body + call.close, wrapper.close
    return detector.gap.join(filter(None, [*parts, section.close]))


def _render_messages(
    message: Message,
    channels: Channels,
    reasoning: ReasoningDetector | None,
    tool_calls: ToolCallDetector | None,
    thinking: Thinking,
) -> str:
    messages = []
    if reasoning and (message.reasoning or thinking == "open"):
        header = "" if thinking == "open" else reasoning.tags.open
        messages.append(header + (message.reasoning or ""))
    if message.content:
        messages.append(channels.content_header + message.content)
    for call in message.tool_calls:
        assert tool_calls is not None
        body = _render_calls([call], tool_calls).removesuffix(usual(channels.close))
        messages.append(fill(channels.call_header, name=call.name) + body)
    return (usual(channels.close) + channels.start).join(messages)
