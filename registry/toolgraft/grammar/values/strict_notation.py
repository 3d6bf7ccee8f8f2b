"""Decoding grammars for the notations that nest as JSON does. xgrammar knows only JSON itself."""

from collections.abc import Callable, Sequence

from toolgraft.grammar._parts import (
    ONE_SPACE,
    Format,
    Part,
    choice,
    one_of,
    optional,
    repeated,
    sequence,
)
from toolgraft.grammar._strict_tools import Node, StrictTool
from toolgraft.grammar.values.notation import Notation
from toolgraft.grammar.values.strict_text import typed_text

_ANY_VALUE = r"""
value ::= string | number | "true" | "false" | "null" | "True" | "False" | "None" | list | object
list ::= "[" (value ("," " "? value)*)? "]"
object ::= "{" (key ":" " "? value ("," " "? key ":" " "? value)*)? "}"
number ::= "-"? ("0" | [1-9] [0-9]*) ("." [0-9]+)? ([eE] [+-]? [0-9]+)?
keyword ::= [a-zA-Z_] [a-zA-Z0-9_-]* "=" value
"""
_Member = tuple[str, object, bool]


class NotatedValues:
    def __init__(self, notation: Notation, tool: StrictTool, sorts_keys: bool = False) -> None:
        self._notation, self._tool, self._sorts_keys = notation, tool, sorts_keys

    def arguments(self) -> Format:
        return choice(map(self._object, self._tool.objects))

    def keywords(self) -> Format:
        """The arguments of a Python call, without its parentheses."""
        return choice(
            self._any('(keyword ("," " "? keyword)*)?')
            if members is None
            else self._members(members, lambda key: [key, "="])
            for members in map(self._tool.members, self._tool.objects)
        )

    def _value(self, schema: object) -> Format:
        return choice(sequence(self._typed(*each)) for each in self._tool.alternatives(schema))

    def _typed(self, kind: str, node: Node) -> Part:
        tool = self._tool
        if "enum" in node:
            return one_of(each for v in node["enum"] for each in self._notation.spellings(v))
        if kind == "string":
            return self._notation.string_grammar(tool, node)
        if kind == "object":
            return self._object(node)
        if kind == "array":
            items = tool.array(node, lambda each: [ONE_SPACE, self._value(each)], "", ",", "]")
            return sequence("[", items)
        return self._any("value") if kind == "any" else typed_text(tool, kind, node)

    def _object(self, node: Node) -> Format:
        def key(key: str) -> list[Part]:
            quoted = (each + ":" for each in self._notation.spellings(key))
            return [one_of({self._notation.render_key(key).rstrip(): 0, **dict.fromkeys(quoted)})]

        if (members := self._tool.members(node)) is not None:
            members = sorted(members, key=lambda m: m[0].lower()) if self._sorts_keys else members
            return sequence("{", self._members(members, lambda k: [*key(k), ONE_SPACE]), "}")
        if not isinstance(values := node.get("additionalProperties"), dict):
            return self._any("object")
        member: list[Part] = [ONE_SPACE, self._any("key"), ":", ONE_SPACE, self._value(values)]
        return choice([sequence("{}"), sequence("{", repeated(member, ",", "}"))])

    def _members(self, members: Sequence[_Member], key: Callable[[str], list[Part]]) -> Format:
        def at_least_one(some: Sequence[_Member]) -> Format:
            """Which member is first decides the commas. Halving keeps this from being quadratic."""
            if len(some) == 1:
                return sequence(*key(some[0][0]), self._value(some[0][1]))
            left, right = some[: len(some) // 2], some[len(some) // 2 :]
            later = (
                (sequence if member[2] else optional)(",", ONE_SPACE, at_least_one([member]))
                for member in right
            )
            from_left = sequence(at_least_one(left), *later)
            is_sure = any(is_required for _, _, is_required in left)
            return from_left if is_sure else choice([from_left, at_least_one(right)])

        if any(is_required for _, _, is_required in members):
            return at_least_one(members)
        return optional(at_least_one(members)) if members else sequence()

    def _any(self, root: str) -> Format:
        rules = f"root ::= {root}{_ANY_VALUE}{self._notation.string_and_key_rules}"
        return {"type": "grammar", "grammar": rules}


def notated_arguments(notation: Notation, tool: StrictTool) -> Format:
    """In the schema's order, or sorted, as the chat templates of these formats write them."""
    as_given, by_key = (NotatedValues(notation, tool, sorts).arguments() for sorts in (False, True))
    return as_given if as_given == by_key else choice([as_given, by_key])
