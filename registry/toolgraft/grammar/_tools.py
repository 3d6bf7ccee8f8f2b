"""The tools that a request offers, and their JSON Schemas. A broken entry never raises."""

import re
from collections.abc import Iterable, Mapping, Set
from functools import cached_property
from typing import Any
from urllib.parse import unquote

ToolList = Iterable[Mapping[str, Any]]

MAX_NODES = 1000  # subschemas that count for one value
_SEPARATOR = re.compile("[.:/]")
_GENERIC = {"function", "functions", "tool", "tools", "api", "default_api", "mcp", "call"}
ANY_TYPE = frozenset({"string", "integer", "number", "boolean", "null", "object", "array"})
_TYPE_NAMES = {name: name for name in ANY_TYPE} | {
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "dict": "object",
    "list": "array",
    "tuple": "array",
}
_BRANCHES = ("anyOf", "oneOf", "allOf")


class Schema:
    """The subschemas that may apply to one value, however they are combined."""

    def __init__(self, nodes: Iterable[object], root: object) -> None:
        self._root = root
        self._nodes: list[Mapping[str, Any]] = []
        self._members: dict[str | None, Schema] = {}
        self.types: frozenset[str] = frozenset()  # empty where the schema is missing or broken
        self.strings: frozenset[str] = frozenset()  # those in `enum` or `const`
        self.declared: set[str] = set()  # the keys of its `properties`
        seen: set[int] = set()
        pending, untyped = list(nodes), False
        while pending and len(seen) < MAX_NODES:
            node = pending.pop()
            if isinstance(node, Mapping) and id(node) not in seen:
                seen.add(id(node))
                self._add(node)
                pending += (branch for key in _BRANCHES for branch in _list(node.get(key)))
                pending.append(resolve(node.get("$ref"), root))
                untyped |= node.keys().isdisjoint(("type", "enum", "const", "$ref", *_BRANCHES))
        # A subschema that names no type allows any.
        if untyped and self.types <= {"null"}:
            self.types = ANY_TYPE

    def _add(self, node: Mapping[str, Any]) -> None:
        self._nodes.append(node)
        self.declared.update(_mapping(node.get("properties")))
        types = _list(node.get("type")) or [node.get("type")]
        listed = _list(node.get("enum")) + ([node["const"]] if "const" in node else [])
        names = [name.lower() for name in types if isinstance(name, str)]
        names += ("null" if value is None else type(value).__name__ for value in listed)
        if node.get("nullable") is True:
            names.append("null")
        self.types |= {_TYPE_NAMES[name] for name in names if name in _TYPE_NAMES}
        self.strings |= {value for value in listed if isinstance(value, str)}

    @property
    def required(self) -> set[str]:
        """The members that the outermost schema requires."""
        return set(map(str, _list(self._nodes[0].get("required")))) if self._nodes else set()

    @property
    def keys(self) -> list[str]:
        """`declared`, in order."""
        return list({key: 0 for node in self._nodes for key in _mapping(node.get("properties"))})

    def member(self, key: str) -> "Schema":
        # Undeclared keys share an entry, so a model cannot make this table grow.
        entry = key if key in self.declared else None
        if entry not in self._members:
            nodes = (
                node.get("additionalProperties")
                if entry is None
                else _mapping(node.get("properties")).get(key)
                for node in self._nodes
            )
            self._members[entry] = Schema(nodes, self._root)
        return self._members[entry]

    def item(self, index: int) -> "Schema":
        return Schema((_item(node, index) for node in self._nodes), self._root)


class Tools:
    def __init__(self, offered: ToolList) -> None:
        self._offered = offered
        self._schemas: dict[str, Schema] = {}

    @cached_property
    def parameters(self) -> dict[str, object]:
        """Each tool's parameters by its name. Most responses never need this, so it is lazy."""
        parameters = {}
        for tool in self._offered:
            function = _mapping(_mapping(tool).get("function", tool))
            if (name := function.get("name")) and isinstance(name, str):
                parameters[name] = function.get("parameters")
        return parameters

    def meant_by(self, name: str) -> str | None:
        """The offered tool with this name, or with this name minus a generic namespace.

        In any other namespace, there may be a different tool with that name.
        """
        if name in self.parameters:
            return name
        for separator in _SEPARATOR.finditer(name):
            prefix, rest = name[: separator.start()], name[separator.end() :]
            is_generic = all(part in _GENERIC or part in rest for part in _SEPARATOR.split(prefix))
            if is_generic and rest in self.parameters:
                return rest
        return None

    def schema(self, name: str) -> Schema:
        if name not in self.parameters:
            return Schema((), None)
        if name not in self._schemas:
            self._schemas[name] = Schema([self.parameters[name]], self.parameters[name])
        return self._schemas[name]

    def keys_of(self, written_name: str) -> set[str]:
        """The parameters of the tool that is meant by this name."""
        return self.schema(self.meant_by(written_name) or "").declared

    def accepting(self, keys: Set[str]) -> list[str]:
        """The tools that declare each of these parameters and require no other."""
        return [
            name
            for name in self.parameters
            if (schema := self.schema(name)).required <= keys <= schema.declared
        ]


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _item(node: Mapping[str, Any], index: int) -> object:
    leading = _list(node.get("prefixItems")) or _list(node.get("items"))
    return leading[index] if index < len(leading) else node.get("items")


def resolve(reference: object, root: object) -> object:
    if not (isinstance(reference, str) and reference.partition("/")[0] == "#"):
        return None
    for step in reference.split("/")[1:]:
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        members = {str(n): item for n, item in enumerate(_list(root))} or _mapping(root)
        root = members.get(key)
    return root
