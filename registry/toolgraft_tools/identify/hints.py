"""What a model's name and config suggest about its format. The chat template outweighs both."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from toolgraft._registry import installed
from toolgraft.catalog import ModelFamily
from toolgraft.catalog._models import find_family
from toolgraft.grammar import Thinking
from toolgraft_tools.identify.model_files import ModelFiles
from toolgraft_tools.identify.model_names import family_of


@dataclass(frozen=True)
class Hints:
    name: str
    """The model's own name, without its owner or the folders above it."""
    files: ModelFiles

    @property
    def by_name(self) -> ModelFamily | None:
        return family_of(self.name)

    @property
    def by_config(self) -> list[ModelFamily]:
        """The families that match the model's config."""
        families, kind = installed().models.values(), self.files.model_type
        of_type = [family for family in families if kind and family.model_type == kind]
        # A family declares one model type but may have others, so the type decides only when it is
        # also the name of the format. Otherwise the architecture comes first.
        if any(family.format == kind for family in of_type):
            return of_type
        return [family for family in families if self._has_architecture(family)] or of_type

    def break_tie(self, formats: Collection[str]) -> tuple[str, str] | None:
        """Return the one format that the config, or else the name, points to, and its source."""
        configured = {family.format for family in self.by_config} & set(formats)
        if len(configured) == 1:
            return configured.pop(), "config"
        if (named := self.by_name) and named.format in formats:
            return named.format, "name"
        return None

    def alone(self) -> tuple[str, str] | None:
        """Return the format that the config or name suggests by itself, and its source."""
        named, configured = self.by_name, self.by_config
        formats = {family.format for family in configured}
        if named and self._has_architecture(named):
            formats.add(named.format)
        if len(formats) == 1 and any(map(self._owns_architecture, configured)):
            return formats.pop(), "config"
        # The name counts only if the config does not contradict it.
        silent = not (self.files.architectures or self.files.model_type)
        if named and (silent or named in configured or not (configured or _architectures(named))):
            return named.format, "name"
        return None

    def family(self, format: str, thinking: Thinking | None, reasons: bool) -> ModelFamily | None:
        """Return the likeliest of a format's families. The first family is the default."""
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
            # Other families may have their own stock parsers, so a guess keeps to the default's.
            families = [each for each in families if _tools(each) <= _tools(families[0])]
        return max(families, key=likeness, default=None)

    def points_to(self, family: ModelFamily) -> bool:
        return bool(self._fit(family) or find_family(self.name, [family]))

    def _fit(self, family: ModelFamily) -> int:
        same_type = family.model_type is not None and family.model_type == self.files.model_type
        return self._has_architecture(family) + same_type

    def _has_architecture(self, family: ModelFamily) -> bool:
        if self.files.architectures:
            return not _architectures(family).isdisjoint(self.files.architectures)
        kind = (self.files.model_type or "").replace("_", "")
        stems = (
            each.lower().replace("_", "").partition("for")[0] for each in _architectures(family)
        )
        return kind in stems

    def _owns_architecture(self, family: ModelFamily) -> bool:
        """Whether the architecture is named after the family. Many models borrow another's."""
        stems = tuple(re.findall("^[a-z]+", family.name.lower()))
        names = (*self.files.architectures, self.files.model_type or "")
        return any(name.lower().startswith(stems) for name in names)


def _tools(family: ModelFamily) -> set[tuple[str, str | None]]:
    return {(engine, names.tool) for engine, names in family.builtin.items()}


def _architectures(family: ModelFamily) -> set[str]:
    return {*family.architectures, *filter(None, (row.architecture for row in family.models))}
