"""Everyday outputs, written in each model family's format, so that every family has a score."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from toolgraft._api import render
from toolgraft._events import Message, ToolCall
from toolgraft._registry import Format, installed
from toolgraft.catalog import ModelFamily
from toolgraft.grammar import Thinking, _render
from toolgraft_tools.compat.cases import Case, ExpectedCall
from toolgraft_tools.compat.families import thinking_states

PER_FAMILY = 12
_REASONING = "Let me see."
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array"}

Call = tuple[str, dict[str, Any]]
_TIDE: Call = ("read_tide", {"harbour": "Saltmere"})
_FERRY: Call = ("book_ferry", {"seats": 2})


class _Scenario(NamedTuple):
    content: str | None = None
    calls: tuple[Call, ...] = ()
    has_tools: bool = True
    prior_calls: int = 0
    cut_after: str | None = None
    """The token limit ends the output after this text."""
    closes_reasoning: bool = True


def _arguments(**arguments: Any) -> _Scenario:
    return _Scenario(calls=(("save", arguments),))


# A family gets the first ones that it can write. The last few are for formats with no tool calls.
_SCENARIOS = {
    "answer": _Scenario("High water is at noon."),
    "one-call": _Scenario(calls=(_TIDE,)),
    "text-then-call": _Scenario("I will look.", (_TIDE,)),
    "parallel-calls": _Scenario(calls=(_TIDE, _FERRY)),
    "no-arguments": _Scenario(calls=(("list_ferries", {}),)),
    "typed-arguments": _arguments(fare=2.5, paid=True),
    "nested-arguments": _arguments(legs=[{"pier": 4}, {"pier": 7}]),
    "digits-as-a-string": _arguments(zip="48210"),
    "code-as-a-string": _arguments(text='if a < b:\n    say("\\n")'),
    "non-ascii-call": _arguments(text="東京 é 🌊"),
    "answer-with-markup": _Scenario("Use <b>, as 4 < 5."),
    "cut-call": _Scenario(calls=(_TIDE,), cut_after="Salt"),
    "second-turn-call": _Scenario(calls=(_FERRY,), prior_calls=1),
    "no-tools": _Scenario("High water is at noon.", has_tools=False),
    "second-turn-answer": _Scenario("It is booked.", prior_calls=1),
    "non-ascii-answer": _Scenario("東京 é 🌊"),
    "paragraphs": _Scenario("First.\n\nSecond."),
    "code-block": _Scenario("Run:\n```sh\nls -l\n```"),
    "json-answer": _Scenario('It is {"tide": 4}.'),
    "table": _Scenario("| pier |\n|---|\n| 4 |"),
    "one-word": _Scenario("Yes"),
    "quotes": _Scenario('She said "no", twice.'),
    "cut-answer": _Scenario("High water is at noon.", cut_after="High water"),
}
_WITH_SWITCH_FLIPPED = ("answer", "one-call")
_UNCLOSED_REASONING = _Scenario(calls=(_TIDE,), closes_reasoning=False)


def scenario_cases() -> list[Case]:
    return [case for family in installed().models.values() for case in _cases_of(family)]


def _cases_of(family: ModelFamily) -> Iterator[Case]:
    format = installed().format(family.format)
    states: list[Thinking] = (
        thinking_states(family) if family.scenarios.thinks_with_tools else ["off"]
    )
    usual, *others = states
    prefix = re.sub(r"[^a-z0-9.+]+", "-", family.name.lower())
    names = [name for name, each in _SCENARIOS.items() if _can_write(format, each)]
    names = [name for name in names if name not in family.scenarios.skip]
    for name in islice(names, PER_FAMILY):
        yield _case(f"{prefix}/{name}", family, _SCENARIOS[name], usual)
    for state in others:
        suffix = "thinking-off" if state == "off" else "thinking-on"
        for name in filter(names.__contains__, _WITH_SWITCH_FLIPPED):
            yield _case(f"{prefix}/{name}-{suffix}", family, _SCENARIOS[name], state)
    thinking = next((state for state in states if state != "off"), None)
    if thinking and "one-call" in names and format.reasoning and not format.reasoning.channels:
        yield _case(f"{prefix}/call-in-unclosed-reasoning", family, _UNCLOSED_REASONING, thinking)


def _can_write(format: Format, scenario: _Scenario) -> bool:
    if not scenario.calls:
        return True
    # Where a call needs no opener, it is the whole answer.
    return format.tool_calls is not None and not (scenario.content and "" in format.tool_calls.bare)


def _case(id: str, family: ModelFamily, scenario: _Scenario, thinking: Thinking) -> Case:
    reasoning = None if thinking == "off" else _REASONING
    content, calls = scenario.content, scenario.calls
    written = [ToolCall("", name, json.dumps(each, ensure_ascii=False)) for name, each in calls]
    text = _as_written(Message(reasoning, content, written), family, thinking)
    if not scenario.closes_reasoning:
        text = text.replace(installed().reasoning[family.format].tags.close, "", 1)
    for pattern, replacement in family.scenarios.respell.items():
        text = re.sub(pattern, replacement, text)
    tools = [_tool(*call) for call in calls or [_TIDE]]
    if cut := scenario.cut_after:
        text, content, calls = text[: text.index(cut)] + cut, content and cut, ()
    return Case(
        id=id,
        format=family.format,
        text=text,
        thinking=thinking,
        tools=tools if scenario.has_tools and family.format in installed().tool_calls else [],
        prior_calls=scenario.prior_calls,
        truncated=cut is not None,
        reasoning=reasoning,
        content=content,
        tool_calls=[ExpectedCall(*call, id=None) for call in calls],
        # A call that the limit cut may be dropped, or come back in a form that cannot run.
        any_text=bool(cut and scenario.calls),
        ignore_invalid_calls=bool(cut),
        family=family.name,
        damaged=not scenario.closes_reasoning,
    )


def _as_written(message: Message, family: ModelFamily, thinking: Thinking) -> str:
    format, body = installed().format(family.format), family.scenarios.body
    if body and format.tool_calls:
        detector = replace(format.tool_calls, body=body)
        return _render.render(message, format.reasoning, detector, thinking)
    return render(message, family.format, thinking=thinking)


def _tool(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name, "parameters": _schema(arguments)}}


def _schema(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: _schema(x) for key, x in value.items()}}
    items = {"items": _schema(value[0])} if isinstance(value, list) else {}
    return {"type": _TYPES[type(value)], **items}
