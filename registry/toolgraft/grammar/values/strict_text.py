"""Decoding grammars for values that are written as plain text, up to a closing marker."""

from toolgraft.grammar._parts import Ebnf, Format, Part, choice, one_of, sequence
from toolgraft.grammar._strict_tools import Node, StrictTool
from toolgraft.grammar.values.plain_text import render_plain

_CONSTRAINTS = frozenset({"enum", "pattern", "minLength", "maxLength"})
_WORDS = {"boolean": ("true", "false", "True", "False"), "null": ("null", "None")}


def is_free_text(kind: str, node: Node) -> bool:
    return kind == "any" or (kind == "string" and _CONSTRAINTS.isdisjoint(node))


def typed_text(tool: StrictTool, kind: str, node: Node) -> Part:
    """A value that is no string. Chat templates write the constants as JSON or as Python does."""
    if "enum" in node and kind not in ("object", "array"):
        return one_of(
            dict.fromkeys(each for v in node["enum"] for each in (render_plain(v), str(v)))
        )
    return one_of(_WORDS[kind]) if kind in _WORDS else tool.json(node)


def string_text(tool: StrictTool, node: Node, closer: str, free_text: Format) -> Format:
    """A string and its closer. `free_text` is any text with that closer."""
    if "enum" in node:
        return sequence(one_of(node["enum"]), closer)
    if pattern := node.get("pattern"):
        if not isinstance(pattern, str):
            raise tool.invalid("a pattern must be a string")
        rest = closer if pattern.endswith("$") else free_text
        return sequence({"type": "regex", "pattern": pattern}, rest)
    # Counting cannot be combined with watching for the closer. So its first character is counted
    # as a pair with the next, which must not continue it.
    least, most = tool.bounds(node, "Length")
    first, second = (f"\\U{ord(each):08x}" for each in closer.lstrip("\n").ljust(2)[:2])
    plain, unit = f"[^{first}]", f"([^{first}] | [{first}] [^{first}{second}])"
    if most is None:
        return sequence(Ebnf(f"{unit}{{{least}}}"), free_text) if least else free_text
    options = [f"{plain}{{{least},{most}}}", f"{unit}{{{least},{most // 2}}}"]
    return choice(sequence(Ebnf(each), closer) for each in options[: 1 + (least <= most // 2)])
