"""Restates a JSON Schema in the keywords that every release of xgrammar reads rightly.

Generators write much that it would reject, or take to forbid valid values.
"""

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolgraft.grammar._strict_tools import StrictTool

KINDS = ("string", "integer", "number", "boolean", "null", "object", "array")
ANNOTATIONS = frozenset({"description", "title", "default", "examples", "$defs"})
MAX_COUNTED = 256  # characters; counting restricts what the text may contain
_SIMPLE = ANNOTATIONS | {"type", "enum"}
_BOUNDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
_BEYOND_XGRAMMAR = re.compile(r"(?<!\\)\(\?(?!:|<\w)|\\[1-9AbBkpPzZ]")
_NO_SYNTAX = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]", re.DOTALL)
_UNESCAPED = r'[^"\\\x00-\x1f]'


def is_impossible(node: object) -> bool:
    if not isinstance(node, dict):
        return node is False
    return node.get("enum") == [] or node.get("not") in ({}, True)


def pattern_of(tool: "StrictTool", node: Mapping[str, Any], before: str, after: str = "") -> str:
    """For xgrammar, which matches a whole text, and empty if it cannot express the pattern.

    `before` and `after` are the characters that may stand beside an end that has no anchor.
    """
    if not isinstance(pattern := node.get("pattern", ""), str):
        raise tool.invalid("a pattern must be a string")
    if not pattern or _BEYOND_XGRAMMAR.search(pattern):
        return ""
    start = "" if is_anchored(pattern, "^") else f"{before}*"
    end = "" if is_anchored(pattern, "$") or not after else f"{after}*"
    if not (start or end):
        return pattern
    inner = pattern.removeprefix("^")
    return f"{start}({inner.removesuffix('$') if is_anchored(inner, '$') else inner}){end}"


def is_anchored(pattern: str, anchor: str) -> bool:
    return anchor in _NO_SYNTAX.sub("", pattern)


def restated(tool: "StrictTool", node: Any, merging: tuple[int, ...] = ()) -> Any:
    """`merging` has the nodes being merged around this one, since a schema may contain itself."""
    if not isinstance(node, dict):
        return node if isinstance(node, bool) else True
    kind = node.get("type")
    if kind in KINDS and _SIMPLE.issuperset(node) and node.get("enum", True):
        return {"type": kind, "enum": node["enum"]} if "enum" in node else {"type": kind}
    if _needs_merging(node) and id(node) not in merging:
        options = [
            restated(tool, each, (*merging, id(node))) for _, each in tool.alternatives(node)
        ]
        return {"anyOf": options}
    if kind is not None:
        tool.kinds(kind)
    schema = {key: each for key, each in node.items() if key not in ANNOTATIONS}
    if isinstance(schema.get("items"), list):  # the spelling of earlier drafts
        schema["prefixItems"], schema["items"] = schema["items"], False
    for key in schema.keys() & {"items", "additionalProperties"}:
        schema[key] = not is_impossible(schema[key]) and restated(tool, schema[key], merging)
    for key in schema.keys() & {"anyOf", "oneOf", "allOf", "prefixItems"}:
        options = tool.listed(schema, key)
        schema[key] = [restated(tool, each, merging) for each in options if not is_impossible(each)]
    if kind == "object" or "properties" in schema or "required" in schema:
        _restate_object(tool, node, schema, merging)
    if not schema.keys().isdisjoint(("pattern", "minLength", "maxLength")):
        _restate_string(tool, schema)
    if not schema.keys().isdisjoint((*_BOUNDS, *_BOUNDS.values())):
        _restate_number(tool, schema)
    return schema


def _needs_merging(node: dict[str, Any]) -> bool:
    """xgrammar reads only the first part of `allOf`, and no keys beside it or beside `anyOf`."""
    if isinstance(node.get("allOf"), list) and len(node["allOf"]) > 1:
        return True
    return "properties" in node and not node.keys().isdisjoint(("allOf", "anyOf", "oneOf", "$ref"))


def _restate_object(
    tool: "StrictTool", node: dict[str, Any], schema: dict[str, Any], merging: tuple[int, ...]
) -> None:
    schema.pop("required", None)
    if schema.get("propertyNames") == {"type": "string"}:  # it would switch off other checks
        del schema["propertyNames"]
    if isinstance(patterns := schema.pop("patternProperties", None), dict) and patterns:
        keys = (pattern_of(tool, {"pattern": key}, _UNESCAPED, _UNESCAPED) for key in patterns)
        values = (restated(tool, each, merging) for each in patterns.values())
        schema["patternProperties"] = {
            key or f"{_UNESCAPED}*": each for key, each in zip(keys, values, strict=True)
        }
    if node.get("type") not in ("object", None) and "properties" not in node:
        return
    if (members := tool.declared(node)) is None:
        schema.pop("properties", None)
        schema.setdefault("additionalProperties", "patternProperties" not in schema)
        return
    schema["properties"] = {key: restated(tool, each, merging) for key, each, _ in members}
    schema["required"] = [key for key, _, is_required in members if is_required]


def _restate_string(tool: "StrictTool", schema: dict[str, Any]) -> None:
    pattern = pattern_of(tool, schema, _UNESCAPED, _UNESCAPED)
    least, most = tool.bounds(schema, "Length")
    for key in ("pattern", "minLength", "maxLength"):
        schema.pop(key, None)
    if pattern:
        schema["pattern"] = pattern
    elif most is not None and most <= MAX_COUNTED:  # xgrammar then allows no escapes, such as \n
        schema.update(minLength=least, maxLength=most)


def _restate_number(tool: "StrictTool", schema: dict[str, Any]) -> None:
    is_whole = "integer" in (kinds := tool.kinds(schema.get("type", []))) and "number" not in kinds
    for key, exclusive in _BOUNDS.items():
        if isinstance(flag := schema.get(exclusive), bool):  # the spelling of draft 4
            schema[exclusive] = schema.pop(key, None) if flag else None
        for name in (key, exclusive):
            if not isinstance(bound := schema.pop(name, None), int | float | None):
                raise tool.invalid(f"{name} must be a number")
            if bound is None or abs(bound) >= 2**63:
                continue
            if is_whole and bound % 1:
                name, bound = key, (math.ceil if key == "minimum" else math.floor)(bound)
            schema[name] = bound
    if schema.get("minimum", -math.inf) > schema.get("maximum", math.inf):
        raise tool.invalid("a minimum is above its maximum")
