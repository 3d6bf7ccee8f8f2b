"""A client's chat request, as far as the proxy needs to understand it."""

import json
from typing import Any

Json = dict[str, Any]

_TEXT_PARTS = ("text", "input_text", "output_text", "refusal", "thinking")
_TYPES: dict[str, type] = {
    **dict.fromkeys(("tools", "stop_token_ids"), list),
    **dict.fromkeys(("chat_template_kwargs", "response_format"), dict),
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "n", "top_logprobs"), int),
    **dict.fromkeys(("stream", "logprobs", "echo", "include_reasoning"), bool),
    **dict.fromkeys(("parallel_tool_calls", "continue_final_message"), bool),
    "chat_template": str,
}
_FOR_THE_PROMPT = (
    *("messages", "tools", "tool_choice", "parallel_tool_calls", "functions", "function_call"),
    *("chat_template", "chat_template_kwargs", "add_generation_prompt", "continue_final_message"),
    *("add_special_tokens", "documents", "reasoning_effort", "reasoning", "thinking"),
)
_TRANSLATED = ("logprobs", "top_logprobs", "max_tokens", "max_completion_tokens")
_RAW_ONLY = ("prompt", "prompt_embeds", "suffix", "best_of")
"""A chat route ignores these, so they must not reach a raw route either."""


class ChatRequest:
    def __init__(self, body: Json) -> None:
        self.body = body
        self.messages: list[Json] = body["messages"]
        self.tools: list[Json] = body.get("tools") or []
        self.tool_choice: str | Json = body.get("tool_choice") or ("auto" if self.tools else "none")
        self.switches: Json = body.get("chat_template_kwargs") or {}

    @classmethod
    def read(cls, data: bytes) -> "ChatRequest | None":
        """None if it is malformed. The upstream's chat route then says how."""
        try:
            body = json.loads(data)
        except (ValueError, RecursionError):
            return None
        return cls(body) if isinstance(body, dict) and _is_well_formed(body) else None

    def with_messages(self, messages: list[Json]) -> "ChatRequest":
        return ChatRequest(self.body | {"messages": messages})

    @property
    def streams(self) -> bool:
        return self.flag("stream")

    @property
    def wants_calls(self) -> bool:
        return bool(self.tools) and self.tool_choice != "none"

    @property
    def named_tool(self) -> str | None:
        return None if isinstance(self.tool_choice, str) else _name(self.tool_choice)

    @property
    def is_forced(self) -> bool:
        return self.tool_choice not in ("auto", "none")

    @property
    def max_tokens(self) -> int | None:
        limit: int | None = self.body.get("max_completion_tokens")
        return self.body.get("max_tokens") if limit is None else limit

    @property
    def top_logprobs(self) -> int | None:
        """None if it asks for no logprobs at all."""
        return self.body.get("top_logprobs") or 0 if self.flag("logprobs") else None

    @property
    def response_type(self) -> Any:
        return (self.body.get("response_format") or {}).get("type", "text")

    @property
    def prior_calls(self) -> int:
        return sum(len(message.get("tool_calls") or ()) for message in self.messages)

    @property
    def has_media(self) -> bool:
        contents = (message.get("content") for message in self.messages)
        parts = (part for content in contents if isinstance(content, list) for part in content)
        return not all(isinstance(part, str) or part.get("type") in _TEXT_PARTS for part in parts)

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.body.get(name)
        return default if value is None else bool(value)

    def prompt_fields(self, *more: str) -> Json:
        """The fields that decide the prompt."""
        names = ("model", *_FOR_THE_PROMPT, *more)
        return {name: self.body[name] for name in names if self.body.get(name) not in (None, [])}

    def sampling_fields(self) -> Json:
        """All the others, known or not, without those that a raw route spells differently."""
        others = self.body.keys() - {*_FOR_THE_PROMPT, *_TRANSLATED, *_RAW_ONLY}
        return {name: self.body[name] for name in others if self.body[name] is not None}


def _is_well_formed(body: Json) -> bool:
    if any(not isinstance(body.get(name), kind | None) for name, kind in _TYPES.items()):
        return False
    messages, choice = body.get("messages"), body.get("tool_choice") or "auto"
    names = [_name(tool) for tool in body.get("tools") or ()]
    if not (messages and isinstance(messages, list) and all(map(_is_message, messages))):
        return False
    if None in names or (body.get("top_logprobs") and not body.get("logprobs")):
        return False
    if isinstance(choice, str):
        return choice in ("auto", "none") or (choice == "required" and bool(names))
    return _name(choice) in names


def _name(tool: Any) -> str | None:
    function = tool.get("function") if isinstance(tool, dict) else None
    name = function.get("name") if isinstance(function, dict) else None
    return name if isinstance(name, str) else None


def _is_message(message: Any) -> bool:
    if not (isinstance(message, dict) and isinstance(message.get("role"), str)):
        return False
    content, calls = message.get("content"), message.get("tool_calls") or []
    parts = content if isinstance(content, list) else []
    return (
        isinstance(content, str | list | None)
        and all(isinstance(part, str | dict) for part in parts)
        and isinstance(message.get("tool_call_id"), str | None)
        and isinstance(calls, list)
        and all(isinstance(call, dict) and isinstance(call.get("id"), str | None) for call in calls)
    )
