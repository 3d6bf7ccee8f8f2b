"""Short excerpts of a few changes, for a dry run to show."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from toolgraft_tools.repair.turn import Turn

MAX_SAMPLES = 3
EXCERPT = 56
"""In characters."""

Search = Callable[[str], re.Match[str] | None]


@dataclass(frozen=True)
class Sample:
    """Excerpts of the fields that change, by field name."""

    line: int
    before: dict[str, str]
    after: dict[str, str]


class Samples:
    """Prefers one change of each kind, because a rare kind is the likeliest to be wrong."""

    def __init__(self, find_marker: Search) -> None:
        self._find_marker = find_marker
        self._by_kind: dict[tuple[str, ...], Sample] = {}
        self._others: list[Sample] = []

    def add(self, line: int, old: Turn, new: Turn) -> None:
        kind = tuple(
            name for name, was, now in zip(Turn._fields, old, new, strict=True) if was != now
        )
        if kind not in self._by_kind:
            self._by_kind[kind] = self._sample(line, old, new)
        elif len(self._others) < MAX_SAMPLES:
            self._others.append(self._sample(line, old, new))

    def chosen(self) -> list[Sample]:
        samples = [*self._by_kind.values(), *self._others][:MAX_SAMPLES]
        return sorted(samples, key=lambda sample: sample.line)

    def _sample(self, line: int, old: Turn, new: Turn) -> Sample:
        before: dict[str, str] = {}
        after: dict[str, str] = {}
        for name, was, now in zip(("reasoning", "content"), old[:2], new[:2], strict=True):
            if was != now:
                before |= {name: self._around_marker(was)} if was else {}
                after[name] = _ends(now)
        if added := new.calls[len(old.calls) :]:
            after["tool_calls"] = _ends(
                ", ".join(f"{call.name}({call.arguments})" for call in added)
            )
        return Sample(line, before, after)

    def _around_marker(self, text: str) -> str:
        marker = self._find_marker(text)
        start = max(0, min((marker.start() if marker else 0) - EXCERPT // 3, len(text) - EXCERPT))
        end = start + EXCERPT
        return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))


def _ends(text: str) -> str:
    half = EXCERPT // 2
    return text if len(text) <= EXCERPT else f"{text[:half]}...{text[-half:]}"
