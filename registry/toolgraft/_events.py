"""What a stream reports, and the message that those events make up."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Reasoning:
    text: str


@dataclass(slots=True)
class Content:
    text: str


@dataclass(slots=True)
class CallStart:
    index: int
    id: str
    name: str


@dataclass(slots=True)
class CallArguments:
    index: int
    text: str


@dataclass(slots=True)
class CallEnd:
    """The call has ended. A call that started and gets no CallEnd was truncated or malformed."""

    index: int
    repaired: bool = field(default=False, compare=False)
    """Its markup or JSON was damaged, but could mean only one thing."""
    invalid: bool = False
    """With `invalid_calls="call"`: it was malformed, so its arguments are not valid JSON."""


Event = Reasoning | Content | CallStart | CallArguments | CallEnd


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON text, as the model spelled it."""
    repaired: bool = field(default=False, compare=False)
    invalid: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Message:
    reasoning: str | None = None
    content: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)

    @classmethod
    def from_events(cls, events: Iterable[Event]) -> "Message":
        """Combine a stream's events. Calls that never ended are left out."""
        reasoning: list[str] = []
        content: list[str] = []
        calls: list[ToolCall] = []
        started: dict[int, tuple[CallStart, list[str]]] = {}
        for event in events:
            match event:
                case Reasoning(text):
                    reasoning.append(text)
                case Content(text):
                    content.append(text)
                case CallStart(index):
                    started[index] = event, []
                case CallArguments(index, text):
                    started[index][1].append(text)
                case CallEnd(index, repaired, invalid):
                    start, pieces = started.pop(index)
                    calls.append(ToolCall(start.id, start.name, "".join(pieces), repaired, invalid))
        return cls("".join(reasoning) or None, "".join(content) or None, calls)

    def to_openai(self) -> dict[str, Any]:
        """The assistant message of a chat completion."""
        return {
            "role": "assistant",
            "content": self.content,
            "reasoning_content": self.reasoning,
            "tool_calls": [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for call in self.tool_calls
            ],
        }
