"""YAML nodes whose scalars remember their position in the file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.text import Span, Style, Text, Word

_ESCAPE = r"\\(?:x..|u....|U........|[\s\S])"
_UNITS = {'"': rf"{_ESCAPE}|\S", "'": r"''|\S"}
_BLANK_ESCAPE = r"\\(?:[\s_nrtvfNLP]|(?:x|u00)(?:0[9aAdD]|20))"


@dataclass(frozen=True)
class Node:
    """A missing key gives an empty node. Aliases are followed only on demand."""

    node: yaml.Node | None
    document: Text
    files: Files

    def __bool__(self) -> bool:
        return self.node is not None and self.node.tag != "tag:yaml.org,2002:null"

    def __getitem__(self, key: str) -> "Node":
        return self.mapping().get(key) or self._child(None)

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode)

    @property
    def style(self) -> Style:
        if getattr(self.node, "flow_style", False):
            return "flow list" if self.is_list else "flow mapping"
        return "block list" if self.is_list else "block mapping"

    @property
    def raw(self) -> Text:
        return (
            self.document[self.node.start_mark.index : self.node.end_mark.index]
            if self.node
            else Text()
        )

    @property
    def value(self) -> str:
        value = self.node.value if self.node and self and self.is_scalar else ""
        return re.sub("[\0\ud800-\udfff]", "?", value)  # no path can hold these

    @property
    def text(self) -> Text:
        """The value with its origins. Folding changes only whitespace, so the rest lines up."""
        raw, style = self.raw, getattr(self.node, "style", None)
        body = raw[:-1] if style in _UNITS else raw
        units = [
            unit.span
            for unit in (body.find_all(_UNITS.get(style or "", r"\S")) if self.value else ())
            if not re.fullmatch(_BLANK_ESCAPE, unit.value)
        ]
        origins: list[Span | None] = [  # from the end, since an anchor or a header may come first
            units.pop() if units and not each.isspace() else None for each in reversed(self.value)
        ]
        return Text(self.value, tuple(reversed(origins)))

    def word(self, style: Style) -> Word:
        return Word.written(self.text, self.raw.strip(), style)

    def items(self) -> list["Node"]:
        return [self._child(each) for each in self.node.value] if self.node and self.is_list else []

    def pairs(self) -> Iterator[tuple["Node", "Node"]]:
        """Yield keys and values. Those merged in with `<<` come first, so others override them."""
        if not isinstance(self.node, yaml.MappingNode):
            return
        pairs = [(self._child(key), self._child(value)) for key, value in self.node.value]
        for key, value in pairs:
            for merged in reversed(value.items() or [value]) if key.value == "<<" else ():
                with self.files.step(key.raw):
                    inherited = {each[0].value: each for each in merged.pairs()}
                yield from inherited.values()
        yield from (pair for pair in pairs if pair[0].value != "<<")

    def mapping(self) -> dict[str, "Node"]:
        return {key.value: value for key, value in self.pairs()}

    def _child(self, node: yaml.Node | None) -> "Node":
        return Node(node, self.document, self.files)


def documents(text: Text, files: Files) -> list[Node]:
    # PyYAML rejects tabs between tokens, but Compose and Kubernetes accept them.
    readable = re.sub(r"\S.*", lambda match: match[0].replace("\t", " "), text.value)
    readable = re.sub(r"(?m)^[ \t]+(?=#|$)", lambda match: " " * len(match[0]), readable)
    if readable.lstrip().startswith(("{", "[")):
        readable = readable.replace("\t", " ")

    class Loader(yaml.SafeLoader):
        def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
            with files.step(text[self.index - 1 : self.index]):
                return super().compose_node(parent, index)

    try:
        return [Node(node, text, files) for node in yaml.compose_all(readable, Loader)]
    except yaml.YAMLError as error:
        # The error's own text quotes the file, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        at = min(mark.index if mark else getattr(error, "position", 0), len(text) - 1)
        problem = getattr(error, "problem", None) or "it has a control character"
        if "'\\t'" in problem:
            problem = "it is indented with a tab; use spaces"
        elif "{{" in text.value:
            problem = "it is a template; render it first, as with `helm template`"
        problem = re.sub(r" ?(['\"])(?!<)\S{3,}\1", "", problem)
        raise files.error(text[at:], f"this is not valid YAML: {problem}") from None
