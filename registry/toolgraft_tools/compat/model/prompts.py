"""The requests that a model is tested with, and the expected answer to each."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolgraft._errors import unknown
from toolgraft_tools.compat.cases import ExpectedCall

THOUGHT = "Let me see, café ☕ first."


@dataclass(frozen=True)
class Prompt:
    id: str
    messages: list[dict[str, Any]]
    calls: Sequence[ExpectedCall] = ()
    content: str | None = None
    """The content of a scripted answer. A real model may answer anything."""
    options: dict[str, Any] = field(default_factory=dict)
    """The request's other fields."""
    without_thinking: bool = False
    """Whether the request turns reasoning off. Only for a model that has a switch for it."""

    @property
    def is_named(self) -> bool:
        return isinstance(self.options.get("tool_choice"), dict)

    @property
    def is_forced(self) -> bool:
        return self.is_named or self.options.get("tool_choice") == "required"


def turn_with_results(
    calls: Sequence[ExpectedCall], result: str, thought: str | None = None
) -> list[dict[str, Any]]:
    """The messages in which an assistant makes these calls, and gets each result."""
    ids = [f"Earlier{number:02}" for number in range(len(calls))]  # some templates want 9 letters
    made = [
        {
            "id": id,
            "type": "function",
            "function": {"name": call.name, "arguments": arguments_of(call)},
        }
        for id, call in zip(ids, calls, strict=True)
    ]
    reasoning = dict.fromkeys(("reasoning", "reasoning_content"), thought) if thought else {}
    return [
        {"role": "assistant", "content": "", "tool_calls": made, **reasoning},
        *({"role": "tool", "tool_call_id": id, "content": result} for id in ids),
    ]


def arguments_of(call: ExpectedCall) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)


def _object(**types: str) -> dict[str, Any]:
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": list(types)}


def _tool(name: str, description: str, **types: str) -> dict[str, Any]:
    function = {"name": name, "description": description, "parameters": _object(**types)}
    return {"type": "function", "function": function}


def _user(text: str) -> list[dict[str, Any]]:
    return [{"role": "user", "content": text}]


def _weather(*cities: str) -> list[ExpectedCall]:
    return [ExpectedCall("get_weather", {"city": city}, None) for city in cities]


_TOOLS = {
    "tools": [
        _tool("get_weather", "Get the current weather in a city.", city="string"),
        _tool("set_alarm", "Set an alarm.", hour="integer", daily="boolean"),
        _tool("save_note", "Save a note.", text="string"),
    ]
}
_STRICT = {
    "tools": [{**t, "function": {**t["function"], "strict": True}} for t in _TOOLS["tools"]],
}
_NAMED = {"type": "function", "function": {"name": "get_weather"}}
_SCHEMA = {"name": "place", "schema": {**_object(capital="string"), "additionalProperties": False}}
_AS_JSON = {"response_format": {"type": "json_schema", "json_schema": _SCHEMA}}
_IN_PARIS = _user("What is the weather in Paris?")
_TOLD = [*_IN_PARIS, *turn_with_results(_weather("Paris"), "Sunny, 21 degrees.")]
_ANSWER = "It is sunny in Paris."
_CAPITAL = _user("What is the capital of France? Answer in one short sentence.")
_UNICODE = "東京 🌧️ café"


def _noting(id: str, text: str) -> Prompt:
    asked = _user(f'Save a note with exactly this text: "{text}"')
    return Prompt(id, asked, [ExpectedCall("save_note", {"text": text}, None)], options=_TOOLS)


PROMPTS = (
    Prompt("single-call", _IN_PARIS, _weather("Paris"), options=_TOOLS),
    Prompt(
        "parallel-calls",
        _user("What is the weather in Paris and in Tokyo?"),
        _weather("Paris", "Tokyo"),
        options=_TOOLS,
    ),
    Prompt(
        "typed-arguments",
        _user("Set a daily alarm for 7 in the morning."),
        [ExpectedCall("set_alarm", {"hour": 7, "daily": True}, None)],
        options=_TOOLS,
    ),
    _noting("non-ascii-call", "東京"),
    _noting("emoji-call", _UNICODE),
    Prompt("answer-after-result", _TOLD, content=_ANSWER, options=_TOOLS),
    Prompt(
        "second-turn-call",
        [*_TOLD, {"role": "assistant", "content": _ANSWER}, *_user("What is the weather in Rome?")],
        _weather("Rome"),
        options=_TOOLS,
    ),
    Prompt("no-call", _user("Hello!"), content="Hello! How can I help?", options=_TOOLS),
    Prompt("no-tools", _CAPITAL, content="It is Paris."),
    Prompt("non-ascii-answer", _user("Say good morning in Japanese."), content=_UNICODE),
    Prompt("required", _IN_PARIS, _weather("Paris"), options=_TOOLS | {"tool_choice": "required"}),
    Prompt("named", _IN_PARIS, _weather("Paris"), options=_TOOLS | {"tool_choice": _NAMED}),
    Prompt("none", _user("Hello!"), content="Hello!", options=_TOOLS | {"tool_choice": "none"}),
    Prompt("strict-tools", _IN_PARIS, _weather("Paris"), options=_STRICT),
    Prompt("response-format", _CAPITAL, content='{"capital": "Paris"}', options=_AS_JSON),
    Prompt("call-logprobs", _IN_PARIS, _weather("Paris"), options=_TOOLS | {"logprobs": True}),
    Prompt("answer-logprobs", _CAPITAL, content="It is Paris.", options={"logprobs": True}),
    Prompt("thinking-off", _IN_PARIS, _weather("Paris"), options=_TOOLS, without_thinking=True),
)


def select_prompts(ids: Iterable[str]) -> list[Prompt]:
    """Returns all prompts if `ids` is empty."""
    known = {prompt.id: prompt for prompt in PROMPTS}
    for id in (wanted := dict.fromkeys(ids)):
        if id not in known:
            raise unknown("prompt", id, known)
    return [known[id] for id in wanted or known]
