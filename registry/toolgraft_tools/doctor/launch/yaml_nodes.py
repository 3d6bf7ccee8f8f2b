"""YAML or JSON nodes whose scalars remember their position in the file."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import yaml

from toolgraft_tools.doctor.launch import limits
from toolgraft_tools.doctor.launch.text import Files, Style, Text, Word

_UNITS = {'"': r"\\(?:x..|u....|U........|[\s\S])|\S", "'": r"''|\S"}
_UNPRINTABLE = re.compile("[\0\ud800-\udfff]")
_BLANK_ESCAPE = re.compile(r"\\(?:[\s_nrtvfNLP]|(?:x|u00)(?:0[9aAdD]|20))")


@dataclass(eq=False)
class Node:
    """A missing key gives an empty node. An alias is the very node of its anchor."""

    document: Text = field(default_factory=Text)
    start: int = 0
    end: int = 0
    tag: str | None = None
    quote: str = ""
    """A scalar's quote or block indicator, or `[` for a collection in brackets."""
    value: str = ""
    items: Sequence["Node"] = ()
    pairs: dict[str, tuple["Node", "Node"]] = field(default_factory=dict)
    size: int = 1
    """About its length in characters, with aliases written out."""
    expand: Callable[[Text], Text] = lambda text: text

    def __bool__(self) -> bool:
        return bool(self.value or self.items or self.pairs)

    def __getitem__(self, key: str) -> "Node":
        return self.pairs[key][1] if key in self.pairs else Node()

    @property
    def raw(self) -> Text:
        return self.document[self.start : self.end]

    @property
    def style(self) -> Style:
        if self.quote == "[":
            return "flow mapping" if self.pairs else "flow list"
        return "block mapping" if self.pairs else "block list"

    @cached_property
    def text(self) -> Text:
        """The value with its origins. Folding changes only whitespace, so the rest lines up."""
        limits.spend(len(self.value))
        body = self.document[self.start : self.end - (self.quote in _UNITS) if self.value else 0]
        found = re.finditer(_UNITS.get(self.quote, r"\S"), body.value)
        units = [body.group(each).span for each in found if not _BLANK_ESCAPE.fullmatch(each[0])]
        # From the end, since an anchor or a header may come first.
        origins = [units.pop() if units and each.strip() else None for each in self.value[::-1]]
        return self.expand(Text(self.value, origins[::-1]))

    def word(self, style: Style) -> Word:
        return Word.written(self.text, self.raw.strip(), style)


def documents(text: Text, files: Files, expand: Callable[[Text], Text] = Node.expand) -> list[Node]:
    """Parse the text. `expand` substitutes a platform's variables in each scalar that is used."""
    # YAML rejects tabs in some places where Compose and Kubernetes accept them.
    readable = re.sub(r"\S.*", lambda match: match[0].replace("\t", " "), text.value)
    readable = re.sub(r"(?m)^[ \t]+(?=#|$)", lambda match: " " * len(match[0]), readable)
    if readable.lstrip().startswith(("{", "[")):  # it also rejects JSON's escapes for an emoji
        readable = re.sub(r"\\u[dD][89a-fA-F]\w\w", r"\\ufffd", readable.replace("\t", " "))
    events: Iterator[Any] = yaml.parse(readable, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    anchors: dict[str, Node] = {}

    def children(parent: Node) -> Iterator[Node]:
        for event in events:
            node = Node(text, event.start_mark.index, event.end_mark.index, expand=expand)
            if isinstance(event, yaml.CollectionEndEvent):
                parent.end = node.end
                return
            if isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise files.error(node.raw, "this is not valid YAML: it has an undefined alias")
                node = anchors[event.anchor]
                files.shared[node.raw.span] = "it is in a YAML anchor, which other entries use"
            elif isinstance(event, yaml.ScalarEvent):
                if event.style or event.value.lower() not in ("~", "null"):
                    node.value, node.quote = _UNPRINTABLE.sub("?", event.value), event.style or ""
                node.size += len(node.value)
            elif isinstance(event, yaml.CollectionStartEvent):
                with files.step(node.raw):
                    _fill(node, [*children(node)], event)
            else:
                continue
            if not isinstance(event, yaml.AliasEvent):
                node.tag, anchors[event.anchor or ""] = event.tag, node
            limits.spend(nodes=1)
            parent.size += node.size
            if parent.size > 2 * limits.MAX_FILE:
                raise limits.past("YAML aliases expand", 2 * limits.MAX_FILE, "characters")
            yield node

    try:
        return [each for each in children(Node()) if each]
    except yaml.YAMLError as error:
        # The error's own text quotes the file, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        at = min(mark.index if mark else 0, len(text) - 1)
        problem = getattr(error, "problem", None) or "it has a control character"
        if text.value[at] == "\t":
            problem = "it is indented with a tab; use spaces"
        elif "{{" in text.value:
            problem = "it is a template; render it first, as with `helm template`"
        problem = re.sub(r" ?(['\"])(?!<)\S{3,}\1", "", problem)
        raise files.error(text[at:], f"this is not valid YAML: {problem}") from None


def _fill(node: Node, children: list[Node], event: yaml.CollectionStartEvent) -> None:
    node.quote = "[" if event.flow_style else ""
    if isinstance(event, yaml.SequenceStartEvent):
        node.items = children
    else:
        pairs = list(zip(children[::2], children[1::2], strict=True))
        for merged in (value for key, value in pairs if key.value == "<<"):
            for each in reversed(merged.items or [merged]):
                node.pairs |= each.pairs
        node.pairs |= {pair[0].value: pair for pair in pairs if pair[0].value != "<<"}
