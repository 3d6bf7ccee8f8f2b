"""Model families: which models write which format, and each engine's parser names for it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # reading a patch file must not load the whole grammar
    from toolgraft.grammar import Thinking
    from toolgraft.grammar.bodies.body import CallBody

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
    """The flags that each engine needs to serve it, apart from the parsers, by engine name."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Scenarios:
    """Where a family differs from what `render` writes. A stock parser may depend on that."""

    skip: tuple[str, ...] = ()
    """The scenarios that it never writes, such as `parallel-calls` and `text-then-call`."""
    respell: Mapping[str, str] = field(default_factory=dict)
    """Regular expressions to replace in the rendered text, in this order."""
    thinks_with_tools: bool = True
    """False if its chat template turns reasoning off whenever tools are offered."""
    thinking_arguments: Mapping[str, str] = field(default_factory=dict)
    """The `chat_template_kwargs` that make it reason, if it has no plain switch."""
    body: "CallBody | None" = None
    """The syntax of its calls, if that is not the first in the format's `OneOf`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelFamily:
    name: str
    """Its display name, which must be unique."""
    ids: tuple[str, ...]
    """Regular expressions, searched for in a hub id or a path, in any letter case."""
    format: str
    """The format name of its detectors."""
    architectures: tuple[str, ...] = ()
    """As in its `config.json`. A release serves the family if it supports one of these."""
    model_type: str | None = None
    """As in its `config.json`."""
    thinking: "Thinking" = "off"
    """How reasoning starts when a request does not say."""
    thinking_switch: str | None = None
    """The key in `chat_template_kwargs` that turns reasoning on and off."""
    builtin: Mapping[str, ParserNames] = field(default_factory=dict)
    """Each engine's built-in parsers for this family, by engine name.

    With no entry, another family's are tried as a guess. An empty `ParserNames` prevents that.
    """
    aliases: Mapping[str, ParserNames] = field(default_factory=dict)
    """Other names, or older ones, for those parsers."""
    earlier: Mapping[str, tuple[str, ParserNames]] = field(default_factory=dict)
    """By engine name: a version, and the parsers to prefer in the releases before it."""
    tool_parser_only: tuple[str, ...] = ()
    """The engines whose recipe for tool calling omits the reasoning parser in `builtin`."""
    evidence: str | None = None
    """Where this family's format can be checked: a template, a test or a parser."""
    cases: Path | None = None
    """A case file for `toolgraft compat`."""
    scenarios: Scenarios = Scenarios()
    """How `toolgraft compat` must adapt the shared scenarios to it."""
    models: tuple[Model, ...] = ()
    """Its rows in `toolgraft matrix`."""


def find_family(model: str, families: Iterable[ModelFamily]) -> ModelFamily | None:
    """The family whose pattern matches earliest in the model's name; the longest match wins a tie.

    A fine-tune's name comes before its base model's, and its own template sets the format. The name
    is the last part of the id or path that any family matches, so that an owner or a parent folder
    does not decide.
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
