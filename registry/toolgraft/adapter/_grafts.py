"""The parsers that toolgraft offers an engine, and the built-in names that each can replace."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace

from toolgraft._errors import unknown
from toolgraft._registry import installed
from toolgraft.adapter._graft_names import OVERRIDE_VARIABLE, PREFIX, override_words
from toolgraft.catalog._models import ROLES, ModelFamily, Role, find_family
from toolgraft.grammar import ReasoningDetector, ToolCallDetector


@dataclass(frozen=True, eq=False)
class Graft:
    """One format in one of an engine's two parser roles."""

    role: Role
    format: str
    reasoning: ReasoningDetector | None
    tool_calls: ToolCallDetector | None
    builtin: tuple[str, ...]
    """The engine's built-in names for this format, the most common first."""
    overrides: tuple[str, ...]
    """The built-in names that `TOOLGRAFT_OVERRIDE` gives to this graft."""

    @property
    def name(self) -> str:
        return PREFIX + self.format

    def beside(self, tool_graft: "Graft | None") -> "Graft":
        """Reasoning ends at a call of the tool parser in use, which may be of another format."""
        return replace(self, tool_calls=tool_graft.tool_calls) if tool_graft else self


def grafts(engine: str) -> list[Graft]:
    registry, overridden, found = installed(), _overridden(), []
    for role in ROLES:
        served = registry.builtin(engine, role)
        heirs = {name: heir(families, overridden) for name, families in served.items()}
        for format in registry.formats:
            if format.tool_calls if role == "tool" else format.reasoning:
                builtin = _builtin_names(registry.families(format.name), served)
                overrides = tuple(name for name in builtin if heirs[name] == format.name)
                found.append(
                    Graft(
                        role, format.name, format.reasoning, format.tool_calls, builtin, overrides
                    )
                )
    return found


def usual_name(engine: str, graft: Graft, model: str, model_type: str | None = None) -> str | None:
    """The engine's built-in parser name for this model. One format may have several names.

    `model_type`, from the model's config, decides for a fine-tune whose id matches no family.
    """
    families = installed().families(graft.format)
    alike = (family for family in families if model_type and family.model_type == model_type)
    family = find_family(model, families) or next(alike, None)
    return getattr(family.builtin.get(engine), graft.role, None) if family else None


def heir(families: Iterable[ModelFamily], formats: Container[str]) -> str | None:
    """Which of these formats overrides a built-in name: the one that most of its families use."""
    counts = Counter(family.format for family in families if family.format in formats)
    return max(counts, key=counts.__getitem__, default=None)


def _builtin_names(
    families: Iterable[ModelFamily], served: Mapping[str, list[ModelFamily]]
) -> tuple[str, ...]:
    return tuple({name: None for each in families for name in served if each in served[name]})


def _overridden() -> set[str]:
    known = {format.name for format in installed().formats}
    words = {word.removeprefix(PREFIX) for word in override_words()}
    for word in words - known - {"all"}:
        raise unknown(f"format in {OVERRIDE_VARIABLE}:", word, {"all", *known})
    return known if "all" in words else words
