"""A server's use of `fix_history`: it remembers what the template renders, and counts the fixes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from toolgraft.adapter._grafts import Graft
from toolgraft.adapter._history import Json, Template, fix_history, probes, usable_arguments
from toolgraft.adapter._metrics import counter
from toolgraft.grammar import CallIds

_MAX_TEMPLATES = 16
_UNKNOWN = Template({})


class HistoryFixer:
    def __init__(self, grafts: Iterable[Graft]) -> None:
        self._ids = next((each.tool_calls.ids for each in grafts if each.tool_calls), CallIds())
        self._templates: dict[Hashable, Template] = {}

    @staticmethod
    def key(template: str | None, switches: Mapping[str, Any] | None) -> Hashable:
        """A request may bring its own template, and switches that change what one renders."""
        return template, frozenset(x for x in (switches or {}).items() if isinstance(x[1], bool))

    def probes_for(self, key: Hashable) -> dict[str, list[Json]]:
        """The histories to render for `learn`, unless that has been done."""
        return {} if key in self._templates else probes(self._ids)

    def learn(self, key: Hashable, prompts: Mapping[str, str]) -> None:
        if len(self._templates) >= _MAX_TEMPLATES:
            del self._templates[next(reversed(self._templates))]  # the first are the usual ones
        if prompts:
            self._templates[key] = Template(prompts)

    def fix(self, messages: Sequence[Any], key: Hashable) -> list[Any] | None:
        """None if they need no change."""
        fixed, kinds = fix_history(messages, self._templates.get(key, _UNKNOWN), self._ids)
        self.count(kinds)
        return fixed if kinds else None

    def fix_arguments(self, calls: Iterable[dict[str, Any]]) -> None:
        """In place, for an endpoint that checks the arguments of calls before it renders them."""
        broken = [
            c for c in calls if usable_arguments(c.get("arguments")) is not c.get("arguments")
        ]
        for call in broken:
            call["arguments"] = usable_arguments(call.get("arguments"))
        self.count(["arguments"] if broken else [])

    def count(self, kinds: Iterable[str]) -> None:
        for kind in kinds:
            counter("history_fixes", kind).inc()
