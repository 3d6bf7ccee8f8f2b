"""What a JSON Schema says about the type of a value. Nothing in a broken one raises."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

MAX_NODES = 1000
"""How many subschemas count for one value."""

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
        self.types: frozenset[str] = frozenset()
        """Empty where the schema is missing or broken."""
        self.strings: frozenset[str] = frozenset()
        """The strings that it lists."""
        self.declared: set[str] = set()
        """The keys of its members."""
        seen: set[int] = set()
        pending, untyped = list(nodes), False
        while pending and len(seen) < MAX_NODES:
            node = pending.pop()
            if isinstance(node, Mapping) and id(node) not in seen:
                seen.add(id(node))
                self._add(node)
                pending += (branch for key in _BRANCHES for branch in _list(node.get(key)))
                pending.append(_resolve(node.get("$ref"), root))
                untyped |= node.keys().isdisjoint(("type", "enum", "const", "$ref", *_BRANCHES))
        if untyped and self.types <= {"null"}:
            self.types = ANY_TYPE

    def _add(self, node: Mapping[str, Any]) -> None:
        self._nodes.append(node)
        self.declared.update(mapping(node.get("properties")))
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

    def member(self, key: str) -> "Schema":
        # Undeclared keys share an entry, so a model cannot make this table grow.
        entry = key if key in self.declared else None
        if entry not in self._members:
            nodes = (
                node.get("additionalProperties")
                if entry is None
                else mapping(node.get("properties")).get(key)
                for node in self._nodes
            )
            self._members[entry] = Schema(nodes, self._root)
        return self._members[entry]

    def item(self, index: int) -> "Schema":
        return Schema((_item(node, index) for node in self._nodes), self._root)


def mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _item(node: Mapping[str, Any], index: int) -> object:
    leading = _list(node.get("prefixItems")) or _list(node.get("items"))
    return leading[index] if index < len(leading) else node.get("items")


def _resolve(reference: object, root: object) -> object:
    if not (isinstance(reference, str) and reference.partition("/")[0] == "#"):
        return None
    for step in reference.split("/")[1:]:
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        members = {str(n): item for n, item in enumerate(_list(root))} or mapping(root)
        root = members.get(key)
    return root
