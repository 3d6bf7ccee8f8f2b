"""What a model's name and config suggest. Its template outweighs both."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from toolgraft._registry import installed
from toolgraft.catalog import ModelFamily
from toolgraft.catalog._models import find_family
from toolgraft.grammar import Thinking
from toolgraft.support.identify.files import ModelFiles


@dataclass(frozen=True)
class Hints:
    name: str
    """The model's own name, without its owner or the folders above it."""
    files: ModelFiles

    @property
    def by_name(self) -> ModelFamily | None:
        return find_family(self.name, installed().models.values())

    @property
    def by_config(self) -> list[ModelFamily]:
        """The families that have its architecture and type, or else one of the two."""
        families = installed().models.values()
        best = max(map(self._fit, families), default=0)
        return [family for family in families if best and self._fit(family) == best]

    def break_tie(self, formats: Collection[str]) -> tuple[str, str] | None:
        """The one of these that the config or else the name points to, and which of the two."""
        configured = {family.format for family in self.by_config} & set(formats)
        if len(configured) == 1:
            return configured.pop(), "config"
        if (named := self.by_name) and named.format in formats:
            return named.format, "name"
        return None

    def alone(self) -> tuple[str, str] | None:
        """The format that they point to where nothing else does, and which of them does."""
        named, configured = self.by_name, self.by_config
        if named and (self._fit(named) or not configured):
            return named.format, "name"
        formats = {family.format for family in configured}
        if len(formats) == 1 and any(map(self._is_its_own, configured)):
            return formats.pop(), "config"
        return None

    def family(self, format: str, thinking: Thinking | None, reasons: bool) -> ModelFamily | None:
        """The likeliest of a format's families. The first stands for the format."""
        families = installed().families(format)
        named = find_family(self.name, families)
        template = self.files.template or ""

        def likeness(family: ModelFamily) -> tuple[int, ...]:
            switch = family.thinking_switch
            return (
                family is named,
                self._fit(family),
                thinking is not None and (family.thinking != "off" or bool(switch)) == reasons,
                bool(switch and switch in template),
                family.thinking == thinking,
            )

        if not any(map(self.points_to, families)):
            # The others' built-in parsers are their own, so a guess stays with the first one's.
            families = [each for each in families if _tools(each) <= _tools(families[0])]
        return max(families, key=likeness, default=None)

    def points_to(self, family: ModelFamily) -> bool:
        return bool(self._fit(family) or find_family(self.name, [family]))

    def _fit(self, family: ModelFamily) -> int:
        known = {*family.architectures, *(model.architecture for model in family.models)}
        same_type = family.model_type is not None and family.model_type == self.files.model_type
        return bool(known & set(self.files.architectures)) + same_type

    def _is_its_own(self, family: ModelFamily) -> bool:
        """Whether the architecture bears the family's name. Many models share a borrowed one."""
        stems = tuple(re.findall("^[a-z]+", family.name.lower()))
        names = (*self.files.architectures, self.files.model_type or "")
        return any(name.lower().startswith(stems) for name in names)


def _tools(family: ModelFamily) -> set[tuple[str, str | None]]:
    return {(engine, names.tool) for engine, names in family.builtin.items()}
