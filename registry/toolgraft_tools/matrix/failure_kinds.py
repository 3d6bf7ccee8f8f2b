"""Sorts failed cases into kinds of failure, each with a short description."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from toolgraft_tools.matrix.score import Difference, Failure

_UNSTREAMED = "unstreamed"
_ONLY = {None: "", "streamed": " (streaming only)", _UNSTREAMED: " (non-streaming only)"}
_MARKER = re.compile(r"<[^\s<>]+>|\[/?[A-Z_]{3,}\]")


class Kind(Enum):
    """The most serious kind comes first.

    Each value completes the sentence "The parser ...". `which --json` prints the values, so they
    must not change.
    """

    UNCLOSED = "loses calls made in unclosed reasoning"
    INTO_REASONING = "loses calls into reasoning"
    INTO_CONTENT = "leaves calls as text in content"
    ERROR = "answers with an error"
    DROPPED = "drops calls"
    INVENTED = "returns calls that were cut off or never made"
    CALLS = "returns the wrong calls"
    ARGUMENTS = "gets arguments wrong"
    IDS = "gets call ids wrong"
    LEAK = "leaks markers into the text"
    MIXED = "mixes up reasoning and content"
    TEXT = "drops or changes text"
    FINISH = "gets finish_reason wrong"
    UNCLASSIFIED = "fails in a way that was not classified"
    POLICY = "differs from toolgraft only in policy"


TOPICS = {
    **dict.fromkeys(Kind, "calls"),
    Kind.ERROR: "errors",
    Kind.ARGUMENTS: "arguments",
    Kind.IDS: "ids",
    Kind.LEAK: "markers",
    Kind.MIXED: "text",
    Kind.TEXT: "text",
    Kind.FINISH: "finish_reason",
    Kind.UNCLASSIFIED: "unclassified",
    Kind.POLICY: "policy",
}
"""A one-word label for each kind."""


@dataclass(frozen=True)
class FailureGroup:
    """The cases that show one kind of failure."""

    kind: Kind
    cases: tuple[str, ...]
    only: str | None
    """`streamed` or `unstreamed`, if the failure occurs only in those modes."""
    ordinary: tuple[str, ...]
    """Those of the cases that show it in ordinary use."""

    @property
    def shown(self) -> tuple[str, ...]:
        """The cases to name beside the description."""
        return self.ordinary or self.cases

    def __str__(self) -> str:
        return self.kind.value + (_ONLY[self.only] if self.ordinary else " (multi-token only)")


def group_by_kind(failures: Iterable[Failure]) -> list[FailureGroup]:
    by_kind: dict[Kind, list[Failure]] = defaultdict(list)
    for failure in failures:
        stored = (Kind.__members__.get(name, Kind.UNCLASSIFIED) for name in failure.kinds)
        for kind in set(stored) or set(kinds_of(failure.differences)):
            by_kind[kind].append(failure)
    groups = [_group(kind, by_kind[kind]) for kind in Kind if kind in by_kind]
    return sorted(groups, key=lambda each: not each.ordinary)


def _group(kind: Kind, failures: list[Failure]) -> FailureGroup:
    is_streamed = {mode != _UNSTREAMED for failure in failures for mode in failure.modes}
    only = None if len(is_streamed) > 1 else "streamed" if True in is_streamed else _UNSTREAMED
    # Cases with stored values come first, because a user can look those up.
    ordered = sorted(failures, key=lambda each: all(x.actual is None for x in each.differences))
    ordered.sort(key=lambda each: not each.is_ordinary)
    cases = tuple(dict.fromkeys(failure.case for failure in ordered))
    ordinary = tuple(dict.fromkeys(failure.case for failure in ordered if failure.is_ordinary))
    return FailureGroup(kind, cases, only, ordinary)


def kinds_of(differences: Iterable[Difference]) -> Iterator[Kind]:
    """The values must be JSON text, or None. Excerpts may be too short to classify."""
    wrong = {each.field.rpartition(".")[2]: each for each in differences}
    reasoning, content = wrong.get("reasoning"), wrong.get("content")
    if "calls" in wrong:  # differences in the other fields follow from this one
        yield _kind_of_calls(wrong["calls"], reasoning, content)
        return
    plain = {
        "error": Kind.ERROR,
        "arguments": Kind.ARGUMENTS,
        "id": Kind.IDS,
        "finish_reason": Kind.FINISH,
    }
    yield from (kind for field, kind in plain.items() if field in wrong)
    if reasoning and content:
        yield Kind.MIXED
    elif text := reasoning or content:
        expected, actual = (len(_MARKER.findall(x or "")) for x in (text.expected, text.actual))
        is_stored = text.actual is not None
        yield Kind.LEAK if actual > expected else Kind.TEXT if is_stored else Kind.UNCLASSIFIED


def _kind_of_calls(
    calls: Difference, reasoning: Difference | None, content: Difference | None
) -> Kind:
    try:
        missing = len(json.loads(calls.expected or "")) - len(json.loads(calls.actual or ""))
    except (ValueError, TypeError):  # the values were not stored, or were shortened
        return Kind.UNCLASSIFIED
    if missing <= 0:
        return Kind.INVENTED if missing else Kind.CALLS
    if reasoning and _grew(reasoning):
        return Kind.UNCLOSED if _is_unclosed(reasoning) else Kind.INTO_REASONING
    return Kind.INTO_CONTENT if content and _grew(content) else Kind.DROPPED


def _grew(text: Difference) -> bool:
    return len(text.actual or "") > len(text.expected or "")


def _is_unclosed(reasoning: Difference) -> bool:
    """Whether the expected reasoning is followed directly by a marker that is not a closer."""
    actual, correct = reasoning.actual or "", (reasoning.expected or "").removesuffix('"')
    if not actual.startswith(correct):
        return False
    marker = _MARKER.match(actual[len(correct) :].replace("\\n", "").lstrip())
    return marker is not None and not re.search(r"/|end|close", marker[0])
