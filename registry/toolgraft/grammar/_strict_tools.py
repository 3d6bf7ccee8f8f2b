"""A tool's JSON Schema as a decoding grammar needs it: checked against limits, and taken apart.

`_tools.Schema` collects all that a value may be, for parsing. A grammar needs each alternative.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from toolgraft._errors import NoGrammarError, UsageError
from toolgraft.grammar._json_schema import ANNOTATIONS, KINDS, is_impossible, restated
from toolgraft.grammar._parts import Format, Part, choice, optional, repeated, sequence
from toolgraft.grammar._tools import resolve

MAX_SCHEMA_SIZE, MAX_SCHEMA_DEPTH = 2**17, 64
MAX_TOOLS, MAX_TOTAL_SIZE = 512, 2**20
MAX_COUNT = 99_999  # a larger bound on a count is not enforced
MAX_ITEMS, MAX_VALUES = 16, 2000  # for a syntax other than JSON, which we spell out ourselves
Node = Mapping[str, Any]
Member = tuple[str, object, bool]
"""A key, its schema, and whether it is required."""

_REFERENCE = re.compile(r'"\$ref": ("(?:[^"\\]|\\.)*")')
_LARGE_COUNT = re.compile(r'"(m(?:in|ax)(?:Items|Properties))": \d{6,}[\d.e+]*')
_KIND_OF = dict(zip((str, int, float, bool, type(None), dict, list), KINDS, strict=True))
_COMBINERS = frozenset({"$ref", "allOf", "anyOf", "oneOf", "enum", "const"})
_dumps = json.JSONEncoder(allow_nan=False).encode
_PLAIN = ANNOTATIONS | {"type"}


class StrictTool:
    def __init__(self, name: str, parameters: object) -> None:
        self.name = name
        self.keys: set[str] = set()  # those that the grammar spells out
        self.budget = MAX_VALUES
        self._targets: dict[str, object] | None = None
        self.parameters = self._checked({"properties": {}} if parameters is None else parameters)
        # Empty `properties` are those of a tool that takes nothing. In a value, any key may come.
        self.objects = [
            {"additionalProperties": False, **node} if node.get("properties") == {} else node
            for kind, node in self.alternatives(self.parameters)
            if kind in ("object", "any")
        ]
        if not self.objects:
            raise self.invalid("it does not describe an object")

    def invalid(self, why: str) -> UsageError:
        return UsageError(f"The schema of the tool {self.name!r} cannot be compiled: {why}.")

    def _checked(self, parameters: object) -> Node:
        """With its references moved to `$defs`, so that any part of it can stand alone."""
        try:
            text = _dumps(parameters)
        except RecursionError:
            raise self.invalid(f"it is nested more than {MAX_SCHEMA_DEPTH} levels deep") from None
        except (TypeError, ValueError):
            raise self.invalid("it is not JSON") from None
        if not isinstance(parameters, dict):
            raise self.invalid("it is not a JSON object")
        self.size = len(self.name) + len(text)
        if self.size > MAX_SCHEMA_SIZE:
            raise self.invalid(f"it is longer than {MAX_SCHEMA_SIZE:,} characters")
        deepest = MAX_SCHEMA_DEPTH
        if text.count("{") + text.count("[") > deepest and is_deeper_than(deepest, parameters):
            raise self.invalid(f"it is nested more than {MAX_SCHEMA_DEPTH} levels deep")
        parameters = dict(json.loads(text))  # as a server would get it: no tuples, keys as text
        self._has_references = '"$ref"' in text
        if not (self._has_references or _LARGE_COUNT.search(text)):
            return parameters
        names = {each: f"r{n}" for n, each in enumerate(dict.fromkeys(_REFERENCE.findall(text)))}
        targets = {name: resolve(json.loads(each), parameters) for each, name in names.items()}
        for reference, name in names.items():
            if not isinstance(targets[name], dict | bool):
                raise self.invalid(f"the $ref {reference[:80]} leads to no schema inside it")
        text = json.dumps({**parameters, "$defs": targets})
        text = _REFERENCE.sub(lambda found: f'"$ref": "#/$defs/{names[found[1]]}"', text)
        self.parameters = dict(json.loads(_LARGE_COUNT.sub(_within_limit, text)))
        for name in targets:  # a reference that leads only to itself would crash xgrammar
            self.budget = MAX_VALUES
            self.alternatives({"$ref": f"#/$defs/{name}"})
        return self.parameters

    def check_budget(self) -> None:
        if self.budget < 0:
            raise NoGrammarError(f"the schema of {self.name!r} has over {MAX_VALUES:,} parts")

    def alternatives(self, node: object, depth: int = 0) -> list[tuple[str, Node]]:
        """Each JSON type that a value may have, or "any", with its schema."""
        self.budget -= 1
        if depth > MAX_SCHEMA_DEPTH:
            raise self.invalid("a $ref leads back to itself")
        self.check_budget()
        if is_impossible(node):
            return []
        if not isinstance(node, dict):
            return [("any", {})]
        kind = node.get("type")
        if _COMBINERS.isdisjoint(node):
            if kind in KINDS:
                return [(kind, node)]
            implied = "object" if "properties" in node else "array" if "items" in node else "any"
            if kind is None:
                return [(implied, node)]
            return [(each, {**node, "type": each}) for each in self.kinds(kind)]
        if "enum" in node or "const" in node:
            listed: dict[str, list[object]] = {}
            for value in [node["const"]] if "const" in node else self.listed(node, "enum"):
                listed.setdefault(_KIND_OF[type(value)], []).append(value)
            return [(each, {"enum": values}) for each, values in listed.items()]
        branches = self._branches(node, depth)
        return [each for one in branches for each in self.alternatives(one, depth + 1)]

    def kinds(self, kind: object) -> list[str]:
        kinds: list[Any] = kind if isinstance(kind, list) else [kind]
        if not all(each in KINDS for each in kinds):
            raise self.invalid(f"{json.dumps(kind)[:80]} is not a JSON Schema type")
        return kinds

    def _branches(self, node: Node, depth: int) -> Iterator[object]:
        key = min(_COMBINERS.intersection(node))
        rest = {name: value for name, value in node.items() if name != key}
        if key == "$ref":
            yield _merged(rest, resolve(node[key], self.parameters))
        elif key == "allOf":
            first, *others = self.listed(node, key)
            for _, each in self.alternatives(first, depth + 1):
                yield _merged({**rest, key: others} if others else rest, each)
        else:
            yield from (_merged(rest, each) for each in self.listed(node, key))

    def listed(self, node: Node, key: str) -> list[Any]:
        if not (isinstance(node[key], list) and node[key]):
            raise self.invalid(f"{key} must be a list that is not empty")
        return list(node[key])

    def plain_type(self, node: object) -> str | None:
        """The type of a scalar with no further constraint. Most are, and can share one grammar."""
        if isinstance(node, dict) and _PLAIN.issuperset(node) and node.get("type") in KINDS[:5]:
            self.budget -= 1
            return str(node["type"])
        return None

    def members(self, node: Node) -> list[Member] | None:
        """As `declared`, for a grammar that spells the keys out."""
        members = self.declared(node)
        self.keys.update([key for key, _, _ in members or ()])
        return members

    def declared(self, node: Node) -> list[Member] | None:
        """An object's members in order, or None if any key may come."""
        declared, required = node.get("properties", {}), node.get("required") or []
        required = [] if required is True else required  # draft 3: the object itself is required
        if not (isinstance(declared, dict) and isinstance(required, list)):
            raise self.invalid("properties must be an object, and required a list")
        others = node.get("additionalProperties", not declared)
        if not (declared or required) and others is not False:
            return None
        members = []
        names = dict.fromkeys(map(str, required))
        for key in declared | names:
            if not is_impossible(schema := declared.get(key, others or True)):
                members.append((key, schema, key in names))
            elif key in names:
                raise self.invalid(f"the required key {key[:80]!r} can have no value")
        return members

    def json(self, node: Node) -> Format:
        schema = restated(self, node)
        if self._has_references and '"$ref"' in json.dumps(schema):
            if self._targets is None:
                targets = self.parameters["$defs"].items()
                self._targets = {name: restated(self, each) for name, each in targets}
            schema["$defs"] = self._targets
            self.budget -= len(json.dumps(self._targets)) // 1000
        return {"type": "json_schema", "json_schema": schema}

    def json_arguments(self) -> Format:
        """xgrammar lets keywords beside `anyOf` go unchecked, so each alternative stands alone."""
        return choice(self.json({**node, "type": "object"}) for node in self.objects)

    def array(
        self, node: Node, item: Callable[[object], Sequence[Part]], first: str, comma: str, end: str
    ) -> Format:
        """`first` is before the first item, and `comma` before each other."""
        leading, rest = node.get("prefixItems", []), node.get("items", "prefixItems" not in node)
        if isinstance(rest, list):  # the spelling of earlier drafts
            leading, rest = rest, False
        least, most = self.bounds(node, "Items")
        if not isinstance(leading, list):
            raise self.invalid("prefixItems must be a list")
        most = len(leading) if rest is False else most
        if most == 0:
            return sequence(end)
        schemas = [*leading, *[rest] * (min(max(least, 1), MAX_ITEMS) - len(leading))]
        parts = [each for schema in schemas for each in (comma, *item(schema))][1:]
        if most is None or most > MAX_ITEMS:
            parts.append(choice([sequence(end), sequence(comma, repeated(item(rest), comma, end))]))
        else:
            parts += *(optional(comma, *item(rest)) for _ in range(most - len(schemas))), end
        return choice([sequence(first, *parts), *[sequence(end)] * (not least)])

    def bounds(self, node: Node, unit: str) -> tuple[int, int | None]:
        least, most = node.get(f"min{unit}", 0), node.get(f"max{unit}")
        counts = (least, least if most is None else most)
        if not (all(isinstance(each, int | float) for each in counts) and 0 <= least <= counts[1]):
            raise self.invalid(f"min{unit} and max{unit} must be counts, in that order")
        return int(least), None if most is None else int(most)


def strict_tools(functions: Mapping[str, object]) -> list[StrictTool]:
    tools, size = [], 0
    for name, parameters in functions.items():
        tools.append(tool := StrictTool(name, parameters))
        if (size := size + tool.size) > MAX_TOTAL_SIZE or len(tools) > MAX_TOOLS:
            limits = f"{MAX_TOOLS} tools and {MAX_TOTAL_SIZE:,} characters of schema"
            raise tool.invalid(f"with it, the request is past the limits of {limits}")
    return tools


def _merged(outer: Node, inner: object) -> object:
    """A schema with the keywords of both."""
    if not isinstance(inner, dict):
        return inner and outer
    merged = {**outer, **inner}
    if isinstance(outer.get("required"), list) and isinstance(inner.get("required"), list):
        merged["required"] = outer["required"] + inner["required"]
    if isinstance(outer.get("properties"), dict) and isinstance(inner.get("properties"), dict):
        both = outer["properties"].keys() & inner["properties"].keys()
        shared = {
            key: {"allOf": [each["properties"][key] for each in (outer, inner)]} for key in both
        }
        merged["properties"] = outer["properties"] | inner["properties"] | shared
    return merged


def _within_limit(count: re.Match[str]) -> str:
    return f'"{count[1]}": {MAX_COUNT}' if count[1].startswith("min") else f'"x-{count[0][1:]}'


def is_deeper_than(depth: int, value: object) -> bool:
    level: list[Any] = [value]
    for _ in range(depth):
        children = (each.values() if isinstance(each, dict) else each for each in level)
        level = [child for each in children for child in each if isinstance(child, dict | list)]
        if not level:
            return False
    return True
