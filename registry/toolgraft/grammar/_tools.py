"""The tools that a request offered. A broken entry is passed over; it never raises."""

import re
from collections.abc import Iterable, Mapping, Set
from functools import cached_property
from typing import Any

from toolgraft.grammar._schema import Schema, mapping

ToolList = Iterable[Mapping[str, Any]]

_SEPARATOR = re.compile("[.:/]")
_GENERIC = {"function", "functions", "tool", "tools", "api", "default_api", "mcp", "call"}


class Tools:
    def __init__(self, offered: ToolList) -> None:
        self._offered = offered
        self._schemas: dict[str, Schema] = {}

    @cached_property
    def parameters(self) -> dict[str, object]:
        """Each tool's parameters by its name. Most responses never need this, so it is lazy."""
        parameters = {}
        for tool in self._offered:
            function = mapping(mapping(tool).get("function", tool))
            if (name := function.get("name")) and isinstance(name, str):
                parameters[name] = function.get("parameters")
        return parameters

    def meant_by(self, name: str) -> str | None:
        """The offered tool with this name, or with this name less a namespace that says nothing.

        In any other namespace, there may well be another tool of that name.
        """
        if name in self.parameters:
            return name
        for separator in _SEPARATOR.finditer(name):
            namespace, rest = name[: separator.start()], name[separator.end() :]
            says_nothing = all(
                each in _GENERIC or each in rest for each in _SEPARATOR.split(namespace)
            )
            if says_nothing and rest in self.parameters:
                return rest
        return None

    def schema(self, name: str) -> Schema:
        if name not in self.parameters:
            return Schema((), None)
        if name not in self._schemas:
            self._schemas[name] = Schema([self.parameters[name]], self.parameters[name])
        return self._schemas[name]

    def accepting(self, keys: Set[str]) -> list[str]:
        """The tools that declare each of these parameters and require no other."""
        return [
            name
            for name in self.parameters
            if (schema := self.schema(name)).required <= keys <= schema.declared
        ]
