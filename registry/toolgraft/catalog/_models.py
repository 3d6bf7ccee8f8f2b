"""Model families: which ids write which format, and what each engine calls it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from toolgraft.grammar import Thinking

Role = Literal["tool", "reasoning"]
ROLES: tuple[Role, ...] = ("tool", "reasoning")


@dataclass(frozen=True, kw_only=True)
class ParserNames:
    """Values for an engine's two parser flags."""

    tool: str | None = None
    reasoning: str | None = None


@dataclass(frozen=True)
class Model:
    """One published model."""

    id: str
    """Its hub id."""
    architecture: str | None = None
    """As in its `config.json`."""
    flags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What each engine needs to serve it, beside the parsers, by the engine's name."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelFamily:
    name: str
    """As people write it. No two families share one."""
    ids: tuple[str, ...]
    """Regular expressions, searched for in a hub id or a path, in any letter case."""
    format: str
    """The name of its detectors."""
    architectures: tuple[str, ...] = ()
    """As in its `config.json`. An engine lists it if it has one of these."""
    model_type: str | None = None
    """As in its `config.json`."""
    thinking: Thinking = "off"
    """How reasoning starts when a request does not say."""
    thinking_switch: str | None = None
    """The key in `chat_template_kwargs` that turns reasoning on and off."""
    builtin: Mapping[str, ParserNames] = field(default_factory=dict)
    """Each engine's own parsers for this family, by the engine's name."""
    aliases: Mapping[str, ParserNames] = field(default_factory=dict)
    """Other names, or older ones, for those parsers."""
    evidence: str | None = None
    """Where this family's format can be checked: a template, a test or a parser."""
    cases: Path | None = None
    """A case file for `toolgraft compat`."""
    models: tuple[Model, ...] = ()
    """Its rows in `toolgraft matrix`."""


def find_family(model: str, families: Iterable[ModelFamily]) -> ModelFamily | None:
    """The family that matches first in the model's name, and then the most of it.

    A fine-tune names itself before its base model, and its own template sets the format.
    The name is the last part of the id or path that any family matches, so that neither an owner
    nor a parent folder outweighs it.
    """
    patterns = [(pattern, family) for family in families for pattern in family.ids]
    for part in reversed(re.split(r"[/\\]", model)):
        matches = [
            ((-match.start(), len(match[0])), family)
            for pattern, family in patterns
            if (match := re.search(pattern, part, re.IGNORECASE))
        ]
        if matches:
            return max(matches, key=lambda found: found[0])[1]
    return None
