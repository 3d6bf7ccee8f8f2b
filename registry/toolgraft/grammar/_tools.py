"""The tools that a request offered. A broken entry or schema is passed over; it never raises."""

from collections.abc import Iterable, Mapping, Set
from functools import cached_property
from typing import Any

ToolList = Iterable[Mapping[str, Any]]


class Tools:
    def __init__(self, offered: ToolList) -> None:
        self._offered = offered

    @cached_property
    def schemas(self) -> dict[str, Mapping[str, Any]]:
        """Each tool's parameters by its name. Most responses never need this, so it is lazy."""
        schemas = {}
        for tool in self._offered:
            function = _mapping(_mapping(tool).get("function", tool))
            if (name := function.get("name")) and isinstance(name, str):
                schemas[name] = _mapping(function.get("parameters"))
        return schemas

    def accepting(self, keys: Set[str]) -> list[str]:
        """The tools that declare each of these parameters and require no other."""
        return [
            name
            for name, schema in self.schemas.items()
            if _required(schema) <= keys <= _mapping(schema.get("properties")).keys()
        ]


def _required(schema: Mapping[str, Any]) -> set[str]:
    required = schema.get("required")
    return set(map(str, required)) if isinstance(required, list) else set()


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
