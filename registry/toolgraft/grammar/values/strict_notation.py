"""Decoding grammars for the notations that nest as JSON does. xgrammar knows only JSON itself."""

from collections.abc import Callable
from functools import lru_cache, partial

from toolgraft.grammar._parts import (
    ONE_SPACE,
    Format,
    Part,
    after_text,
    choice,
    one_of,
    repeated,
    sequence,
)
from toolgraft.grammar._strict_tools import Member, Node, StrictTool
from toolgraft.grammar.values.notation import Notation
from toolgraft.grammar.values.plain_text import typed_text

_ANY_VALUE = r"""
value ::= string | number | "true" | "false" | "null" | "True" | "False" | "None" | list | object
list ::= "[" (value ("," " "? value)*)? "]"
object ::= "{" (key ":" " "? value ("," " "? key ":" " "? value)*)? "}"
number ::= "-"? ("0" | [1-9] [0-9]*) ("." [0-9]+)? ([eE] [+-]? [0-9]+)?
keyword ::= [a-zA-Z_] [a-zA-Z0-9_-]* "=" value
"""


class NotatedValues:
    def __init__(self, notation: Notation) -> None:
        self._notation, self._nothing = notation, sequence()
        self._space = ONE_SPACE if " " in notation.comma else ""
        self._comma = sequence(",", self._space)
        self._plain: dict[str, Format] = {}

    def arguments(self, tool: StrictTool) -> Format:
        return choice([self._object(tool, node) for node in tool.objects])

    def keywords(self, tool: StrictTool) -> Format:
        """The arguments of a Python call, without its parentheses."""
        return choice(
            self._any('(keyword ("," " "? keyword)*)?')
            if members is None
            else self._members(tool, members, lambda key: f"{key}=")
            for members in map(tool.members, tool.objects)
        )

    def _value(self, tool: StrictTool, schema: object) -> Format:
        if (kind := tool.plain_type(schema)) in self._plain:
            return self._plain[kind]
        value = choice([sequence(self._typed(tool, *each)) for each in tool.alternatives(schema)])
        return self._plain.setdefault(kind, value) if kind else value

    def _typed(self, tool: StrictTool, kind: str, node: Node) -> Part:
        if "enum" in node:
            return one_of(each for v in node["enum"] for each in self._notation.spellings(v))
        if kind == "string":
            return self._notation.string_grammar(tool, node)
        if kind == "object":
            return self._object(tool, node)
        if kind == "array":
            items = tool.array(node, lambda v: [self._space, self._value(tool, v)], "", ",", "]")
            return after_text("[", items)
        return self._any("value") if kind == "any" else typed_text(tool, kind, node)

    def _object(self, tool: StrictTool, node: Node) -> Format:
        if (members := tool.members(node)) is not None:
            return sequence("{", self._members(tool, members, partial(_key, self._notation)), "}")
        if not isinstance(values := node.get("additionalProperties"), dict):
            return self._any("object")
        space, value = self._space, self._value(tool, values)
        row = repeated([space, self._any("key"), ":", space, value], ",", "}")
        return choice([sequence("{}"), after_text("{", row)])

    def _members(
        self, tool: StrictTool, members: list[Member], key: Callable[[str], Part]
    ) -> Format:
        """In the schema's order, or sorted if that is how the chat template writes them."""
        built: dict[str, tuple[Format, int]] = {}

        def member(name: str, schema: object) -> Format:
            if name in built:
                tool.budget -= built[name][1]  # it is shared here, but copied in the JSON
            else:
                budget = tool.budget
                built[name] = sequence(key(name), self._value(tool, schema)), budget - tool.budget
            return built[name][0]

        def at_least_one(some: list[Member]) -> Format:
            """Which member is first decides the commas. Halving keeps this from being quadratic."""
            if len(some) == 1:
                return member(*some[0][:2])
            half = 1 if some[0][2] else len(some) // 2
            elements = [at_least_one(some[:half])]
            for name, schema, is_required in some[half:]:
                later = after_text("", self._comma, member(name, schema))
                elements.append(later if is_required else choice([later, self._nothing]))
            if any(is_required for _, _, is_required in some[:half]):
                return after_text("", *elements)
            return choice([after_text("", *elements), at_least_one(some[half:])])

        options = [at_least_one(members)] if members else []
        by_key = sorted(members, key=lambda each: each[0].lower())
        if self._notation.sorts_keys and by_key != members:
            options.append(at_least_one(by_key))
        if not any(is_required for _, _, is_required in members):
            options.append(self._nothing)
        tool.check_budget()
        return choice(options)

    def _any(self, root: str) -> Format:
        rules = f"root ::= {root}{_ANY_VALUE}{self._notation.string_and_key_rules}"
        return {"type": "grammar", "grammar": rules}


@lru_cache(4096)
def _key(notation: Notation, key: str) -> Part:
    quoted = (f"{each}:{' ' * (' ' in notation.comma)}" for each in notation.spellings(key))
    texts = (notation.render_key(key), *quoted)
    return one_of(dict.fromkeys(each for text in texts for each in (text, text.rstrip())))
