"""The parsers that toolgraft offers an engine, and the built-in names that each stands in for."""

import os
from dataclasses import dataclass
from typing import Literal

from toolgraft._errors import unknown
from toolgraft._registry import installed
from toolgraft.grammar import ReasoningDetector, ToolCallDetector

PREFIX = "graft_"
OVERRIDE_VARIABLE = "TOOLGRAFT_OVERRIDE"

Role = Literal["tool", "reasoning"]
ROLES: tuple[Role, ...] = ("tool", "reasoning")


@dataclass(frozen=True, eq=False)
class Graft:
    """One format in one of an engine's two parser roles."""

    role: Role
    format: str
    reasoning: ReasoningDetector | None
    tool_calls: ToolCallDetector | None
    builtin: tuple[str, ...]
    """The engine's own names for this, the most usual first."""
    overrides: bool
    """Whether the operator asked it to take those names over."""

    @property
    def name(self) -> str:
        return PREFIX + self.format


def grafts(engine: str) -> list[Graft]:
    registry, overridden, found = installed(), _overridden(), []
    for format in registry.formats:
        families = registry.families(format.name)
        names = [family.builtin[engine] for family in families if engine in family.builtin]
        for role, detector in zip(ROLES, (format.tool_calls, format.reasoning), strict=True):
            if detector is not None:
                builtin = dict.fromkeys(filter(None, (getattr(each, role) for each in names)))
                found.append(
                    Graft(
                        role,
                        format.name,
                        format.reasoning,
                        format.tool_calls,
                        tuple(builtin),
                        format.name in overridden,
                    )
                )
    return found


def override_is_set() -> bool:
    return bool(_override_words())


def _override_words() -> list[str]:
    return os.environ.get(OVERRIDE_VARIABLE, "").replace(",", " ").split()


def _overridden() -> set[str]:
    known = {format.name for format in installed().formats}
    words = {word.removeprefix(PREFIX) for word in _override_words()}
    for word in words - known - {"all"}:
        raise unknown(f"format in {OVERRIDE_VARIABLE}:", word, {"all", *known})
    return known if "all" in words else words
