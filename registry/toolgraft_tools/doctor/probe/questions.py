"""The probe's requests: a plain question, one that needs a tool, and a second turn after it."""

from dataclasses import dataclass
from typing import Any

from toolgraft_tools.doctor.probe.reply import Reply

MAX_TOKENS = 1024
TOOL, PARAMETER = "get_weather", "city"
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": TOOL,
            "description": "Get the current weather in a city.",
            "parameters": {
                "type": "object",
                "properties": {PARAMETER: {"type": "string", "description": "The city's name."}},
                "required": [PARAMETER],
            },
        },
    }
]


@dataclass(frozen=True)
class Question:
    label: str
    messages: list[dict[str, Any]]
    tool_choice: str | None = None
    """None if no tools are offered."""

    def label_when(self, streamed: bool) -> str:
        return f"{self.label}, {'streaming' if streamed else 'non-streaming'}"

    def request(self, model: str, streamed: bool, max_tokens: int) -> dict[str, Any]:
        request = {"model": model, "messages": self.messages, "max_tokens": max_tokens}
        if self.tool_choice:
            request |= {"tools": TOOLS, "tool_choice": self.tool_choice}
        usage = {"stream_options": {"include_usage": True}} if streamed else {}
        return {**request, "stream": streamed, **usage}


@dataclass(frozen=True)
class Exchange:
    question: Question
    reply: Reply
    earlier: Reply | None = None
    """The reply in the previous turn."""

    @property
    def label(self) -> str:
        return self.question.label_when(self.reply.streamed)


def _user(text: str) -> dict[str, Any]:
    return {"role": "user", "content": text}


PLAIN = Question("a plain question", [_user("What is 17 + 25? Think briefly, then answer.")])
FIRST_CALL = Question(
    "a tool call", [_user(f"What is the weather in Paris? Use the {TOOL} tool.")], "auto"
)
UNPARSED_CALL = Question('a tool call under tool_choice "none"', FIRST_CALL.messages, "none")
"""A server that rejects tool calling may still show the tools to the model, which reveals its raw
call."""


def second_call(first: Reply) -> Question:
    """Continue the conversation as a client would, with the server's own call ids."""
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in first.calls
    ]
    thought = {first.reasoning_key: first.reasoning} if first.reasoning_key else {}
    messages = [
        *FIRST_CALL.messages,
        {"role": "assistant", "content": first.content, **thought, "tool_calls": calls},
        *({"role": "tool", "tool_call_id": c.id, "content": "18 C, clear"} for c in first.calls),
        # Some templates reject a user message directly after a tool message.
        {"role": "assistant", "content": "It is 18 C and clear in Paris."},
        _user(f"And in Tokyo? Use the {TOOL} tool again."),
    ]
    return Question("a second turn", messages, "auto")
