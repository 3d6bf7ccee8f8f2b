"""Loads the plugins, and keeps what they gave by name."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Generic, TypeVar

import pluggy
from packaging.version import InvalidVersion, Version

from toolgraft import hookspecs
from toolgraft._errors import ToolgraftError, UsageError, unknown
from toolgraft.catalog import Engine, ModelFamily, Release
from toolgraft.catalog._models import Role
from toolgraft.grammar import ReasoningDetector, ToolCallDetector

T = TypeVar("T")
_FORMAT_NAME = re.compile(r"[a-z0-9_]+")
logger = logging.getLogger("toolgraft")


class Claims(dict[str, T], Generic[T]):
    """Things of one kind by name, with the plugin that gave each."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.plugins: dict[str, str] = {}

    def claim(self, name: str, item: T, plugin: str) -> None:
        if name in self:
            raise ToolgraftError(
                f"The plugins {self.plugins[name]} and {plugin} both claim the {self.kind} "
                f"{name!r}; uninstall one of them."
            )
        self[name], self.plugins[name] = item, plugin

    def named(self, name: str) -> T:
        if name not in self:
            raise unknown(self.kind, name, self)
        return self[name]


@dataclass(frozen=True)
class Format:
    """A name under which a reasoning detector, a tool-call detector or both are registered."""

    name: str
    reasoning: ReasoningDetector | None
    tool_calls: ToolCallDetector | None


class Registry:
    def __init__(self, plugins: Iterable[EntryPoint]) -> None:
        self.reasoning: Claims[ReasoningDetector] = Claims("reasoning format")
        self.tool_calls: Claims[ToolCallDetector] = Claims("tool-call format")
        self.models: Claims[ModelFamily] = Claims("model family")
        self.engines: Claims[Engine] = Claims("engine")
        self.patch_dirs: Claims[Path] = Claims("patch folder")
        self.loaded: list[EntryPoint] = []
        self.broken: dict[str, str] = {}
        for plugin in sorted(plugins, key=lambda plugin: plugin.value):
            try:
                claims = self._ask(plugin)
            except Exception as error:
                self.broken[plugin.value] = problem = f"{type(error).__name__}: {error}"
                logger.warning("The toolgraft plugin %s failed to load: %s", plugin.value, problem)
                continue
            self.loaded.append(plugin)
            for table, name, item in claims:
                table.claim(name, item, plugin.value)

    def _ask(self, plugin: EntryPoint) -> list[tuple[Claims[Any], str, object]]:
        # A manager for each plugin, so that an answer or an error has one known source.
        manager = pluggy.PluginManager("toolgraft")
        manager.add_hookspecs(hookspecs)
        module = plugin.load()
        # pluggy does not see the hooks of a package that loads its names on first use.
        for name in getattr(module, "__all__", ()):
            getattr(module, name, None)
        manager.register(module, plugin.value)
        manager.check_pending()

        def answers(hook: str, kind: type[T]) -> list[T]:
            items = [item for answer in getattr(manager.hook, hook)() for item in answer]
            for item in items:
                if not isinstance(item, kind):
                    raise TypeError(f"{hook} gave {item!r}, which is not a {kind.__name__}")
            return items

        reasoning = answers("toolgraft_reasoning_detectors", ReasoningDetector)
        tool_calls = answers("toolgraft_tool_call_detectors", ToolCallDetector)
        for name in (*(each.format for each in reasoning), *(each.format for each in tool_calls)):
            if not _FORMAT_NAME.fullmatch(name):
                raise ValueError(f"the format name {name!r} may contain only a-z, 0-9 and _")
        folders = [Path(str(folder)) for folder in answers("toolgraft_patch_dirs", object)]
        return [
            *((self.reasoning, detector.format, detector) for detector in reasoning),
            *((self.tool_calls, detector.format, detector) for detector in tool_calls),
            *((self.models, each.name, each) for each in answers("toolgraft_models", ModelFamily)),
            *((self.engines, each.name, each) for each in answers("toolgraft_engines", Engine)),
            *((self.patch_dirs, str(folder), folder) for folder in folders),
        ]

    @property
    def formats(self) -> list[Format]:
        return [self.format(name) for name in sorted({*self.reasoning, *self.tool_calls})]

    def format(self, name: str) -> Format:
        if name not in self.reasoning and name not in self.tool_calls:
            raise unknown("format", name, {*self.reasoning, *self.tool_calls})
        return Format(name, self.reasoning.get(name), self.tool_calls.get(name))

    def families(self, format_name: str) -> list[ModelFamily]:
        return [family for family in self.models.values() if family.format == format_name]

    def builtin(self, engine: str, role: Role) -> dict[str, list[ModelFamily]]:
        """The families that each of an engine's own parser names serves."""
        served: dict[str, list[ModelFamily]] = {}
        for family in self.models.values():
            for names in (family.builtin.get(engine), family.aliases.get(engine)):
                if name := getattr(names, role, None):
                    served.setdefault(name, []).append(family)
        return served

    def release(self, text: str) -> Release:
        """The release that ENGINE==VERSION names."""
        name, _, version = text.partition("==")
        if name.strip()[:1].isdigit() and not version:
            raise UsageError(f"{text!r} names no engine; write it as ENGINE=={text.strip()}.")
        engine = self.engines.named(name.strip().lower())
        try:
            return Release(engine, Version(version))
        except InvalidVersion:
            example = f"{engine.name}=={engine.tested[-1]}" if engine.tested else "ENGINE==VERSION"
            raise UsageError(f"{text!r} has no valid version; write it like {example}.") from None


@cache
def installed() -> Registry:
    """The registry of the plugins in this environment."""
    return Registry(entry_points(group="toolgraft"))
