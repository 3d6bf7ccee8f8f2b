"""Counters on the engine's own /metrics. No label contains anything that a user or a model wrote.

The engine decides whether prometheus_client shares values between its API workers, and must do so
before that is imported. So the counters are created when the first serving object is.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

OUTCOMES = ("valid", "repaired", "invalid", "cut")
HISTORY_FIXES = ("arguments", "reasoning", "ids", "roles")
DIFFERENCES = ("tool_calls", "arguments", "ids", "reasoning", "content")
_COUNTERS = {
    "responses": ("Responses that toolgraft parsed.", ["format"]),
    "tool_calls": ("Tool calls, by how well the model wrote them.", ["format", "outcome"]),
    "history_fixes": ("Requests whose history needed each kind of fix.", ["kind"]),
    "shadow_differences": ("Responses that toolgraft would have parsed differently.", ["kind"]),
}


@cache
def counter(name: str, *labels: str) -> Any:
    if labels:
        return counter(name).labels(*labels)
    from prometheus_client import Counter

    return Counter(f"toolgraft_{name}_total", *_COUNTERS[name])


def start_counters(formats: Iterable[str], is_shadow: bool = False) -> None:
    """Publish zeros, since `rate` misses the first increase of a series that appears at 1."""
    for format in formats:
        counter("responses", format)
        for outcome in OUTCOMES:
            counter("tool_calls", format, outcome)
    for kind in DIFFERENCES if is_shadow else HISTORY_FIXES:
        counter("shadow_differences" if is_shadow else "history_fixes", kind)


def count_calls(format: str, outcomes: Mapping[str, int]) -> None:
    for outcome, number in outcomes.items():
        counter("tool_calls", format, outcome).inc(number)
