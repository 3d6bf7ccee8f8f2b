"""The result of identifying a model."""

from dataclasses import dataclass

from toolgraft._registry import installed
from toolgraft.catalog import Model, ModelFamily


@dataclass(frozen=True)
class Identity:
    name: str
    """The name to serve: the hub id as the hub spells it, or the folder."""
    family: ModelFamily | None
    model: Model | None
    """The catalogue's entry, if the model has one."""
    format: str | None
    """None if no format was found."""
    architectures: tuple[str, ...]
    """Empty if unknown."""
    reasons: bool
    """Whether it needs a reasoning parser."""
    evidence: tuple[str, ...]
    """How the format was determined, as sentences for the user."""
    is_guess: bool = False
    """Whether the format comes only from a name that resembles those of a family."""


def of_catalogue(family: ModelFamily, model: Model) -> Identity:
    return Identity(
        name=model.id,
        family=family,
        model=model,
        format=family.format,
        architectures=(model.architecture,) if model.architecture else family.architectures,
        reasons=family_reasons(family),
        evidence=(f"The catalogue lists it in the family {family.name}.",),
    )


def family_reasons(family: ModelFamily) -> bool:
    """Whether the family's models can produce reasoning."""
    return family.format in installed().reasoning and (
        family.thinking != "off" or family.thinking_switch is not None
    )
