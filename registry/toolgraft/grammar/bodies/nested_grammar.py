"""The decoding grammar of arguments that nest as elements."""

from dataclasses import dataclass

from toolgraft._errors import NoGrammarError
from toolgraft.grammar._parts import Format, choice, optional, sequence, text_until
from toolgraft.grammar._strict_tools import Node, StrictTool
from toolgraft.grammar.values.strict_text import string_text, typed_text


@dataclass(frozen=True)
class NestedGrammar:
    prefix: str
    item: str
    tool: StrictTool

    def arguments(self) -> Format:
        return choice(map(self._children, self.tool.objects))

    def _children(self, node: Node) -> Format:
        if (members := self.tool.members(node)) is None:  # no grammar can pair arbitrary tags
            raise NoGrammarError(f"an object of the tool {self.tool.name!r} does not list its keys")
        return sequence(
            *(
                (sequence if is_required else optional)(
                    f"{self.prefix}<{key}>", self._element(key, schema)
                )
                for key, schema, is_required in members
            )
        )

    def _element(self, key: str, schema: object) -> Format:
        """What follows its opening tag."""
        return choice(self._typed(key, *each) for each in self.tool.alternatives(schema))

    def _typed(self, key: str, kind: str, node: Node) -> Format:
        tool, prefix, closer = self.tool, self.prefix, f"</{key}>"
        if kind == "any" or (kind in ("object", "array") and "enum" in node):
            raise NoGrammarError(f"the value of {key!r} in the tool {tool.name!r} has no type")
        if kind == "string":
            return sequence(string_text(tool, node, prefix, text_until(prefix)), closer)
        if kind == "array":
            item, end = f"{prefix}<{self.item}>", prefix + closer
            return tool.array(node, lambda each: [self._element(self.item, each)], item, item, end)
        value = self._children(node) if kind == "object" else typed_text(tool, kind, node)
        return sequence(value, prefix + closer)
