"""The decoding grammar of arguments that nest as elements."""

from toolgraft._errors import NoGrammarError
from toolgraft.grammar._parts import Format, after_text, choice, sequence, text_until
from toolgraft.grammar._strict_tools import Node, StrictTool
from toolgraft.grammar.values.plain_text import typed_text
from toolgraft.grammar.values.strict_strings import string_text


class NestedGrammar:
    def __init__(self, prefix: str, item: str) -> None:
        self._prefix, self._item = prefix, item
        self._text, self._nothing = text_until(prefix), sequence()

    def arguments(self, tool: StrictTool) -> Format:
        return choice([self._children(tool, node) for node in tool.objects])

    def _children(self, tool: StrictTool, node: Node) -> Format:
        if (members := tool.members(node)) is None:  # no grammar can pair arbitrary tags
            raise NoGrammarError(f"an object of the tool {tool.name!r} does not list its keys")
        children = []
        for key, schema, is_required in members:
            child = after_text(f"{self._prefix}<{key}>", self._element(tool, key, schema))
            children.append(child if is_required else choice([child, self._nothing]))
        return sequence(*children)

    def _element(self, tool: StrictTool, key: str, schema: object) -> Format:
        """What follows its opening tag."""
        return choice([self._typed(tool, key, *each) for each in tool.alternatives(schema)])

    def _typed(self, tool: StrictTool, key: str, kind: str, node: Node) -> Format:
        prefix, closer = self._prefix, f"</{key}>"
        if kind == "any" or (kind in ("object", "array") and "enum" in node):
            raise NoGrammarError(f"the value of {key!r} in the tool {tool.name!r} has no type")
        if kind == "string":
            return sequence(string_text(tool, node, prefix, self._text), closer)
        if kind == "array":
            item, tag = self._item, f"{prefix}<{self._item}>"
            return tool.array(
                node, lambda each: [self._element(tool, item, each)], tag, tag, prefix + closer
            )
        value = self._children(tool, node) if kind == "object" else typed_text(tool, kind, node)
        return sequence(value, prefix + closer)
