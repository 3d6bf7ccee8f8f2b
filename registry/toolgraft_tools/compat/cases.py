"""Case files: raw model outputs and their expected parse, with one JSON object per line."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from toolgraft._errors import UsageError
from toolgraft._files import read_text
from toolgraft._registry import installed
from toolgraft.grammar import Thinking

VERSION = 1
MAX_PRIOR_CALLS = 1000


@dataclass(frozen=True)
class ExpectedCall:
    name: str
    arguments: dict[str, Any]
    id: str | None


@dataclass(frozen=True)
class Case:
    """The names of these fields are part of each case's stamp, so renaming one outdates scores."""

    id: str
    format: str
    text: str
    thinking: Thinking
    tools: list[dict[str, Any]]
    prior_calls: int
    truncated: bool
    reasoning: str | None
    content: str | None
    tool_calls: list[ExpectedCall]
    any_text: bool = False
    """Whether any reasoning and content are accepted."""
    is_outside: bool = False
    """Whether it comes from another project, whose text our score files must not contain."""
    ignore_invalid_calls: bool = False
    """Whether a malformed or truncated call may come back in any form but that of a valid one."""
    family: str | None = None
    """The name of the model family that writes it. By default, `thinking` decides."""
    damaged: bool = False
    """Whether it departs from the model's format."""
    ambiguous: bool = False
    """Whether a parser could reasonably read it in another way."""

    @property
    def is_well_formed(self) -> bool:
        return not (self.damaged or self.truncated)

    @property
    def finish_reason(self) -> str:
        return "length" if self.truncated else "tool_calls" if self.tool_calls else "stop"


CasesByFormat = Mapping[str, Sequence[Case]]


def shipped_cases() -> list[Case]:
    files = dict.fromkeys(family.cases for family in installed().models.values() if family.cases)
    return [case for path in files for case in load_cases(path)]


def load_cases(path: Path) -> list[Case]:
    cases = []
    # Not splitlines(), which also splits at characters that JSON allows in a string.
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line.strip():
            try:
                cases.append(_case(json.loads(line)))
            except (ValueError, RecursionError) as error:
                problem = f"it is not JSON ({error.msg})" if hasattr(error, "msg") else error
                raise UsageError(
                    f"Line {number} of {path} is not a valid case: {problem}."
                ) from None
    return cases


def _case(record: Any) -> Case:
    if _field(record, "version", int, VERSION) != VERSION:
        raise ValueError(f"this toolgraft reads only version {VERSION}")
    expected = _field(record, "expected", dict)
    prior_calls = _field(record, "prior_calls", int, 0)
    if not 0 <= prior_calls <= MAX_PRIOR_CALLS:
        raise ValueError(f"`prior_calls` must be from 0 to {MAX_PRIOR_CALLS}")
    text = _field(record, "text", str)
    text.encode()  # raises for half a surrogate pair, which cannot be tokenized
    return Case(
        id=_field(record, "id", str),
        format=_field(record, "format", str),
        text=text,
        thinking=_choice(record, "thinking", get_args(Thinking), "auto"),
        tools=_field(record, "tools", list, []),
        prior_calls=prior_calls,
        truncated=_choice(record, "finish", ("stop", "length"), "stop") == "length",
        ignore_invalid_calls=_field(record, "ignore_invalid_calls", bool, False),
        family=_field(record, "family", str, None),
        damaged=_field(record, "damaged", bool, False),
        ambiguous=_field(record, "ambiguous", bool, False),
        reasoning=_field(expected, "reasoning", str, None),
        content=_field(expected, "content", str, None),
        tool_calls=[
            ExpectedCall(
                _field(call, "name", str),
                _field(call, "arguments", dict),
                _field(call, "id", str, None),
            )
            for call in _field(expected, "tool_calls", list, [])
        ],
    )


def _field(record: Any, key: str, kind: type, default: Any = ...) -> Any:
    if not isinstance(record, dict):
        raise ValueError(f"`{key}` must be in a JSON object")
    value = record.get(key)
    if value is None and default is not ...:
        return default
    if not isinstance(value, kind):
        noun = {
            bool: "true or false",
            str: "a string",
            int: "a whole number",
            list: "a list",
            dict: "an object",
        }[kind]
        raise ValueError(f"`{key}` must be {noun}")
    return value


def _choice(record: Any, key: str, choices: tuple[str, ...], default: str) -> Any:
    value = _field(record, key, str, default)
    if value not in choices:
        raise ValueError(f"`{key}` must be one of {', '.join(choices)}")
    return value
