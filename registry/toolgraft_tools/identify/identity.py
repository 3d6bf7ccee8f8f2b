"""What is known of a model, and how."""

from dataclasses import dataclass

from toolgraft._registry import installed
from toolgraft.catalog import Model, ModelFamily


@dataclass(frozen=True)
class Identity:
    name: str
    """What a launch line should serve: the hub id as the hub spells it, or the folder."""
    family: ModelFamily | None
    model: Model | None
    """The catalogue's row, if it is one."""
    format: str | None
    """None where no format was found."""
    architectures: tuple[str, ...]
    """Empty if unknown."""
    reasons: bool
    """Whether it needs a reasoning parser."""
    evidence: tuple[str, ...]
    """Sentences for the user."""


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
    return family.format in installed().reasoning and (
        family.thinking != "off" or family.thinking_switch is not None
    )
