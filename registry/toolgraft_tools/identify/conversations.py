"""The sample conversations that a chat template renders, and the results."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolgraft._events import ToolCall
from toolgraft._registry import installed
from toolgraft_tools.identify import sandbox
from toolgraft_tools.identify.model_files import ModelFiles
from toolgraft_tools.identify.sandbox import Rendered

QUESTION, THOUGHT, ANSWER = "Zqquestion", "Zqthought", "Zqanswer"
NAME, KEY, VALUE = "find_trains", "city", "Oslo"

_TYPED = {KEY: "Oslo S", "seats": 2, "sleeper": True, "via": ["Moss", "Halden"]}
_PROPERTIES = {
    KEY: {"type": "string", "description": "Where to."},
    "seats": {"type": "integer", "description": "How many."},
    "sleeper": {"type": "boolean", "description": "By night."},
    "via": {"type": "array", "items": {"type": "string"}, "description": "Stops."},
}
_SCHEMA = {"type": "object", "properties": _PROPERTIES, "required": [KEY]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Look.", "parameters": _SCHEMA}}
    for name in (NAME, "find_buses")
]


class Sample(NamedTuple):
    label: str
    calls: tuple[tuple[str, Mapping[str, Any]], ...]

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [ToolCall("", name, json.dumps(arguments)) for name, arguments in self.calls]


ONE_STRING = Sample("a call with one string", ((NAME, {KEY: VALUE}),))
# The most informative sample comes first. The simpler ones are for templates that allow only one
# call, quote every value, or quote none.
SAMPLES = (
    Sample("two calls with typed arguments", ((NAME, _TYPED), ("find_buses", {KEY: "Bergen"}))),
    Sample("a call with typed arguments", ((NAME, _TYPED),)),
    ONE_STRING,
    Sample("a call with one number", ((NAME, {"seats": 2}),)),
)


@dataclass(frozen=True)
class _MessageStyle:
    """One way to structure messages. A template may reject or ignore every style but its own."""

    ids: str = "call0000{number}"  # some templates insist on nine letters and digits
    json_text: bool = False
    no_content: str | None = ""
    parts: bool = False
    system: bool = False

    def conversations(self) -> Iterator[dict[str, Any]]:
        start = [self._message("system", "Be brief.")] if self.system else []
        start.append(self._message("user", QUESTION))
        yield {"messages": start, "add_generation_prompt": True}
        answer = self._message("assistant", ANSWER)
        replies = [{**answer, **_reasoning_fields("")}, {**answer, **_reasoning_fields(THOUGHT)}]
        for reply in (*replies, *map(self._calls, SAMPLES)):
            yield {"messages": [*start, reply], "add_generation_prompt": False}

    def _message(self, role: str, text: str | None) -> dict[str, Any]:
        return {"role": role, "content": [{"type": "text", "text": text}] if self.parts else text}

    def _calls(self, sample: Sample) -> dict[str, Any]:
        calls = [
            {
                "id": self.ids.format(name=name, number=number, random="0" * 32),
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": json.dumps(arguments) if self.json_text else arguments,
                },
            }
            for number, (name, arguments) in enumerate(sample.calls)
        ]
        return {
            **self._message("assistant", self.no_content),
            **_reasoning_fields(""),
            "tool_calls": calls,
        }


def _reasoning_fields(text: str) -> dict[str, str]:
    return dict.fromkeys(("reasoning_content", "reasoning", "thinking"), text)


def _message_styles() -> list[_MessageStyle]:
    # If a format keeps the tool's name in the call id, its templates render only the id.
    ids = {detector.ids.others for detector in installed().tool_calls.values()}
    named = sorted(each for each in ids if "{name}" in each)
    spellings: list[dict[str, Any]] = [{}, {"no_content": None}, *({"ids": each} for each in named)]
    spellings += {"parts": True}, {"system": True}
    return [_MessageStyle(json_text=text, **each) for each in spellings for text in (False, True)]


class Transcript(NamedTuple):
    """What the template rendered for one message style."""

    prompt: Rendered
    answer: Rendered
    with_reasoning: Rendered
    """The answer, after reasoning."""
    calls: list[Rendered]
    """One for each of `SAMPLES`."""


@dataclass(frozen=True)
class Renderings:
    transcripts: list[Transcript]
    text: str
    """The template's source, followed by everything that it rendered."""

    @property
    def prompt(self) -> str:
        """The first rendered prompt that contains the user's message, or an empty string."""
        return next((t.prompt.text for t in self.transcripts if QUESTION in t.prompt.text), "")

    @property
    def shows_tools(self) -> bool:
        return NAME in self.prompt

    @property
    def call_error(self) -> str | None:
        """The template's error, if it failed on every sample call."""
        errors = [call.error for each in self.transcripts for call in each.calls]
        return errors[0] if all(errors) else None


def render_samples(files: ModelFiles) -> Renderings:
    template = files.template or ""
    variables: dict[str, Any] = {"bos_token": "<s>", "eos_token": "</s>", **files.special_tokens}
    variables |= {"tools": TOOLS, "documents": None}
    asked = [{**variables, **each} for style in _message_styles() for each in style.conversations()]
    written = sandbox.render(template, asked)
    size = len(written) // len(_message_styles())
    groups = (written[start : start + size] for start in range(0, len(written), size))
    return Renderings(
        [Transcript(prompt, answer, thought, calls) for prompt, answer, thought, *calls in groups],
        "\n".join(dict.fromkeys([template, *(each.text for each in written)])),
    )
