"""Writes a JSON object or array member by member, for a syntax that does not look like JSON."""

from toolgraft.grammar._source import Sink
from toolgraft.grammar._tools import Schema
from toolgraft.grammar.values.strings import quote


class Container:
    def __init__(self, sink: Sink, schema: Schema, is_array: bool = False) -> None:
        self._sink, self.schema, self.is_array = sink, schema, is_array
        self.awaited = set(schema.declared)  # the declared keys that have not come yet
        self.has_unexpected_key = False  # one that is not declared, or came twice
        self._count = 0
        sink("[" if is_array else "{")

    @property
    def lacks_required(self) -> bool:
        return not self.schema.required <= self.schema.declared - self.awaited

    def add(self, key: str) -> Schema:
        """Begin a member, and return its schema. An array ignores the key."""
        self._sink((", " if self._count else "") + ("" if self.is_array else f"{quote(key)}: "))
        self._count += 1
        self.has_unexpected_key |= key not in self.awaited
        self.awaited.discard(key)
        return self.schema.item(self._count - 1) if self.is_array else self.schema.member(key)

    def close(self) -> None:
        self._sink("]" if self.is_array else "}")
