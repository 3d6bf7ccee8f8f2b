"""A score: how many cases one server passed, and how the others failed."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from toolgraft.catalog import ParserNames

Side = Literal["stock", "toolgraft"]
SIDES: tuple[Side, ...] = ("stock", "toolgraft")
ON_FRONTEND: dict[Side, str] = {"stock": "frontend", "toolgraft": "frontend-proxy"}
"""The stored name of each side on an engine's other frontend, where toolgraft is the proxy."""
STOCK_SIDES = ("stock", ON_FRONTEND["stock"])
MODES: dict[str, int | None] = {
    "unstreamed": None,
    "step-1": 1,
    "step-3": 3,
    "step-all": sys.maxsize,
}
"""The modes in which each case is replayed, with the tokens per engine step when streaming."""
ORDINARY = ("unstreamed", "step-1")
"""The modes of a server that uses no speculative decoding and is not overloaded."""
ORDINARY_USE = (
    "A case passes if it is right in ordinary use: non-streaming, and one token per step."
)
NOT_JUDGED = "Not judged: "
"""The start of `Score.refused` where a stand-in model would be unfair to a stock parser."""
NO_PARSER = "No parser: "
"""The start of `Score.refused` where the server has no stock parser for the model."""
OUR_REFUSAL = "toolgraft: "
"""The start of `Score.refused` where toolgraft declines to serve a format, by design."""
OUTPUTS = {"well_formed": "well-formed", "damaged": "damaged or cut"}
"""The words for each key of `Score.tallies`."""
POLICY = "POLICY"
"""In `Failure.kinds`, a reasonable response that is not the expected one."""
_EXCERPT_LENGTH = 160


@dataclass(frozen=True)
class Difference:
    """One incorrect field of a response.

    In a score that ships with a plugin, the values are `excerpts`, or None for an external case.
    """

    field: str
    expected: Any = None
    actual: Any = None

    @property
    def texts(self) -> list[str]:
        """Both values as JSON."""
        return [json.dumps(value, ensure_ascii=False) for value in (self.expected, self.actual)]

    @property
    def excerpts(self) -> list[str]:
        """Both texts, shortened to the part around the first difference."""
        texts = self.texts
        same = len(os.path.commonprefix(texts))  # noqa: RUF071  (these are not paths)
        start = same - 40 if same > _EXCERPT_LENGTH - 40 else 0
        end = start + _EXCERPT_LENGTH
        return ["..." * (start > 0) + text[start:end] + "..." * (len(text) > end) for text in texts]


@dataclass(frozen=True)
class Failure:
    """The modes in which a case fails in the same way. A case can have several failures."""

    case: str
    modes: tuple[str, ...]
    differences: tuple[Difference, ...]
    kinds: tuple[str, ...] = ()
    """Names in `failure_kinds.Kind`. Older files have none."""
    damaged: bool = False
    """Whether the case is a damaged or truncated output."""

    @property
    def is_ordinary(self) -> bool:
        return any(mode in ORDINARY for mode in self.modes)

    @property
    def is_policy(self) -> bool:
        return self.kinds == (POLICY,)

    @classmethod
    def from_json(cls, fields: dict[str, Any], differences: str = "differences") -> "Failure":
        """`differences` is the key of that list, which depends on the file."""
        found = tuple(Difference(**each) for each in fields[differences])
        kinds, damaged = tuple(fields.get("kinds", ())), fields.get("damaged", False)
        return cls(fields["case"], tuple(fields["modes"]), found, kinds, damaged)


def group_failures(failures: Iterable[Failure]) -> list[Failure]:
    """Joins the failures that differ only in their modes. One with no differences has passed."""
    groups: dict[str, Failure] = {}
    for each in failures:
        if each.differences:
            key = repr(replace(each, modes=()))  # values can be lists, which cannot be hashed
            earlier = groups[key].modes if key in groups else ()
            groups[key] = replace(each, modes=earlier + each.modes)
    return list(groups.values())


class Tally(NamedTuple):
    """Counts of some of a score's cases. The names of these fields are keys in JSON output."""

    total: int
    passed: int
    passed_ordinary: int
    policy: int
    """The cases that fail in ordinary use, but only by a difference of policy."""

    @property
    def wrong(self) -> int:
        return self.total - self.passed_ordinary - self.policy

    def __str__(self) -> str:
        others = {"wrong": self.wrong, "different only in policy": self.policy}
        counts = "".join(f", {count} {what}" for what, count in others.items() if count)
        return f"{self.passed_ordinary} of {self.total} pass{counts}"

    @classmethod
    def of(cls, total: int, failures: Sequence[Failure]) -> "Tally":
        ordinary = [each for each in failures if each.is_ordinary]
        wrong = [each for each in ordinary if not each.is_policy]
        failed = [len({each.case for each in some}) for some in (failures, ordinary, wrong)]
        return cls(total, total - failed[0], total - failed[1], failed[1] - failed[2])

    @classmethod
    def summed(cls, tallies: Iterable["Tally"]) -> "Tally":
        return cls(*map(sum, zip(cls(0, 0, 0, 0), *tallies, strict=True)))


@dataclass(frozen=True)
class Score:
    tool_parser: str | None
    reasoning_parser: str | None
    passed: int
    """The number of cases that pass in every mode."""
    total: int
    failures: tuple[Failure, ...] = ()
    refused: str | None = None
    """Why the server rejected these parsers, or why they cannot be judged."""
    left_out: tuple[str, ...] = ()
    """Cases that could not be judged, and are not in `total`."""
    run_in: tuple[str, ...] = tuple(MODES)
    damaged_total: int | None = None
    """How many of the cases are damaged or truncated outputs. Older files do not say."""

    @classmethod
    def counted(
        cls,
        names: ParserNames,
        total: int,
        failures: Sequence[Failure],
        left_out: Iterable[str],
        damaged_total: int | None = None,
    ) -> "Score":
        passed = total - len({failure.case for failure in failures})
        score = cls(names.tool, names.reasoning, passed, total, (*failures,), None, (*left_out,))
        return replace(score, damaged_total=damaged_total)

    @classmethod
    def refusal(cls, total: int, reason: str) -> "Score":
        return cls(None, None, 0, total, refused=reason)

    @property
    def parsers(self) -> ParserNames:
        return ParserNames(tool=self.tool_parser, reasoning=self.reasoning_parser)

    @cached_property
    def modes(self) -> dict[str, int]:
        """The number of cases that pass in each mode."""
        return {mode: self._passed_in({mode}) for mode in self.run_in}

    @cached_property
    def passed_ordinary(self) -> int:
        """The number of cases that pass both non-streaming and at one token per step."""
        return self._passed_in(set(ORDINARY))

    @property
    def share(self) -> float:
        """The fraction of the cases that pass in ordinary use."""
        return self.passed_ordinary / self.total if self.total else 0

    def _passed_in(self, modes: set[str]) -> int:
        failed = {each.case for each in self.failures if not modes.isdisjoint(each.modes)}
        return (0 if self.refused else self.total) - len(failed)

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        """Of the `well_formed` and the `damaged` cases. Empty if they were not told apart."""
        if (damaged := self.damaged_total) is None:
            return {}
        failures = [[x for x in self.failures if x.damaged == each] for each in (False, True)]
        return {
            "well_formed": Tally.of(self.total - damaged, failures[0]),
            "damaged": Tally.of(damaged, failures[1]),
        }

    def counts(self) -> dict[str, Any]:
        """What JSON output has besides `passed` and `total`."""
        tallies = {name: each._asdict() for name, each in self.tallies.items()}
        counts = {"modes": self.modes, "passed_ordinary": self.passed_ordinary}
        return {**counts, "well_formed": None, "damaged": None, **tallies}

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        del fields["run_in"], fields["damaged_total"]
        return fields | self.counts()

    @classmethod
    def from_json(cls, fields: dict[str, Any], failures: Iterable[Failure]) -> "Score":
        plain = ("tool_parser", "reasoning_parser", "passed", "total", "refused")
        return cls(
            **{name: fields[name] for name in plain},
            failures=tuple(failures),
            left_out=tuple(fields.get("left_out", ())),
            damaged_total=(fields.get("damaged") or {}).get("total"),
        )
