"""Decoding grammars for strings that have no escapes, and end at a closing marker."""

from toolgraft.grammar._json_schema import MAX_COUNTED, is_anchored, pattern_of
from toolgraft.grammar._parts import Ebnf, Format, after_text, choice, one_of, sequence
from toolgraft.grammar._strict_tools import Node, StrictTool

_CONSTRAINTS = frozenset({"enum", "pattern", "minLength", "maxLength"})


def is_free_text(kind: str, node: Node) -> bool:
    return kind == "any" or (kind == "string" and _CONSTRAINTS.isdisjoint(node))


def lengths_of(tool: StrictTool, node: Node) -> tuple[int, int | None]:
    least, most = tool.bounds(node, "Length")
    return min(least, MAX_COUNTED), None if most is None or most > MAX_COUNTED else most


def string_text(tool: StrictTool, node: Node, closer: str, free_text: Format) -> Format:
    """A string and its closer. `free_text` is any text with that closer."""
    if "enum" in node:
        return after_text("", sequence(one_of(node["enum"])), sequence(closer))
    first, second = (f"\\u{ord(each):04x}" for each in closer.lstrip("\n").ljust(2)[:2])
    if pattern := pattern_of(tool, node, f"[^{first}]"):
        rest = closer if is_anchored(node["pattern"], "$") else free_text
        return sequence({"type": "regex", "pattern": pattern}, rest)
    # Counting cannot be combined with watching for the closer. So its first character is counted
    # as a pair with the next, which must not continue it.
    least, most = lengths_of(tool, node)
    plain, unit = f"[^{first}]", f"([^{first}] | [{first}] [^{first}{second}])"
    if most is None:
        counted = f"{unit}{{{least}}}"
        if closer.startswith("\n"):  # a line break before the closer is no part of the value
            last = rf'([^{first}\n] | [{first}] [^{first}{second}] | "\n" {unit})'
            counted = f"{unit}{{{least - 1}}} {last}"
        return sequence(Ebnf(counted), free_text) if least else free_text
    options = [f"{plain}{{{least},{most}}}", f"{unit}{{{least},{most // 2}}}"]
    return choice(sequence(Ebnf(each), closer) for each in options[: 1 + (least <= most // 2)])
