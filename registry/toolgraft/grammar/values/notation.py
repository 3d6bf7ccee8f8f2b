"""Notations that nest as JSON does, but spell keys and scalars in their own way."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from toolgraft.grammar._calls import Calls
from toolgraft.grammar._parts import Format
from toolgraft.grammar._source import Malformed, Reading, Sink, Source, TooDeep, discard
from toolgraft.grammar._strict_tools import Node, StrictTool
from toolgraft.grammar.values.json import MAX_DEPTH, next_token, read_punctuation
from toolgraft.grammar.values.strings import quote


@dataclass(frozen=True)
class Number:
    """A JSON number as it was spelled, so that rendering does not change it."""

    text: str

    def __str__(self) -> str:
        return self.text


def load(arguments: str) -> dict[str, Any]:
    """Decode a call's arguments for rendering."""
    return dict(json.loads(arguments, parse_int=Number, parse_float=Number, strict=False))


def type_of(value: object) -> str:
    names = {dict: "object", list: "array", Number: "number", str: "string", bool: "boolean"}
    return names.get(type(value), "null")


class Notation(ABC):
    brackets: ClassVar[Mapping[str, str]] = {"{": "}", "[": "]"}
    comma: ClassVar[str] = ", "
    sorts_keys: ClassVar[bool] = False
    """Whether its chat templates sort an object's keys, so that the model has learned to."""
    markers: tuple[str, ...] = ()
    string_and_key_rules: str
    """For decoding grammars: the EBNF rules `string` and `key`, for values that have no schema."""

    def within(self, calls: Calls) -> "Notation":
        """The notation for one call, if it needs the call's tool or markers as evidence."""
        return self

    @abstractmethod
    def read_key(self, source: Source, sink: Sink) -> Reading[None]:
        """Read a key, without the colon."""

    @abstractmethod
    def read_leaf(self, source: Source, sink: Sink) -> Reading[None]: ...

    @abstractmethod
    def string_grammar(self, tool: StrictTool, node: Node) -> Format: ...

    def spellings(self, value: object) -> list[str]:
        """The ways in which a decoding grammar lets a model write this constant."""
        return [self.render(value)]

    def read(self, source: Source, sink: Sink, depth: int = 0) -> Reading[None]:
        """Read one value, which is `depth` levels deep, as JSON. A final comma is allowed."""
        closers: list[str] = []
        has_comma: list[bool] = []  # which tells a tuple from parentheses
        while True:
            char = yield from next_token(source, discard)
            if is_empty := char in self.brackets:
                if depth + len(closers) >= MAX_DEPTH:
                    raise TooDeep
                source.skip(char)
                sink("{" if char == "{" else "[")
                closers.append(self.brackets[char])
                has_comma.append(False)
            else:
                yield from self.read_leaf(source, sink)

            while closers:
                char = yield from next_token(source, discard)
                if not is_empty and char != closers[-1]:
                    yield from read_punctuation(source, discard, ",")
                    has_comma[-1] = True
                    char = yield from next_token(source, discard)
                if char != closers[-1]:
                    break
                if not (has_comma.pop() or is_empty) and char == ")":
                    raise Malformed  # a value in parentheses, which has already been sent as a list
                source.skip(closers.pop())
                sink("}" if char == "}" else "]")
                is_empty = False
            else:
                return
            if not is_empty:
                sink(", ")
            if closers[-1] == "}":
                yield from self.read_key(source, sink)
                yield from next_token(source, discard)
                yield from read_punctuation(source, discard, ":")
                sink(": ")

    def render(self, value: object) -> str:
        if isinstance(value, dict):
            members = (self.render_key(key) + self.render(each) for key, each in value.items())
            return f"{{{self.comma.join(members)}}}"
        if isinstance(value, list):
            return f"[{self.comma.join(map(self.render, value))}]"
        return str(value) if isinstance(value, Number) else self.render_leaf(value)

    def render_key(self, key: str) -> str:
        return f"{quote(key)}: "

    def render_leaf(self, value: object) -> str:
        return json.dumps(value, ensure_ascii=False)
