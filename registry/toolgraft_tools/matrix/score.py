"""A score: how many of a format's cases one server passed, and how the others failed."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

from toolgraft.catalog import ParserNames

Side = Literal["stock", "toolgraft"]
SIDES: tuple[Side, ...] = ("stock", "toolgraft")
MODES: dict[str, int | None] = {
    "unstreamed": None,
    "step-1": 1,
    "step-3": 3,
    "step-all": sys.maxsize,
}
"""The modes in which each case is replayed, with the tokens per engine step when streaming."""
ORDINARY = ("unstreamed", "step-1")
"""The modes of a server that uses no speculative decoding and is not overloaded."""
NOT_JUDGED = "Not judged: "
"""The start of `Score.refused` where a stand-in model would be unfair to a stock parser."""
OUR_REFUSAL = "toolgraft: "
"""The start of `Score.refused` where toolgraft declines to serve a format, by design."""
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
    def excerpts(self) -> list[str]:
        """Both values as JSON, shortened to the part around the first difference."""
        texts = [json.dumps(value, ensure_ascii=False) for value in (self.expected, self.actual)]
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


def group_failures(results: Iterable[tuple[str, str, Iterable[Difference]]]) -> list[Failure]:
    """Each result is a case, a mode and its differences. A result with none has passed."""
    groups: dict[str, tuple[str, list[str], tuple[Difference, ...]]] = {}
    for case, mode, found in results:
        if differences := tuple(found):
            # The values can be lists and dicts, which cannot be hashed.
            groups.setdefault(repr((case, differences)), (case, [], differences))[1].append(mode)
    return [Failure(case, tuple(modes), each) for case, modes, each in groups.values()]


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
    """Cases that could not be judged, and are not in `total`. A shipped score lists none."""
    run_in: tuple[str, ...] = tuple(MODES)

    @classmethod
    def counted(
        cls, names: ParserNames, total: int, failures: Sequence[Failure], left_out: Iterable[str]
    ) -> "Score":
        passed = total - len({failure.case for failure in failures})
        return cls(names.tool, names.reasoning, passed, total, (*failures,), None, (*left_out,))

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

    def _passed_in(self, modes: set[str]) -> int:
        failed = {each.case for each in self.failures if not modes.isdisjoint(each.modes)}
        return (0 if self.refused else self.total) - len(failed)

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        del fields["run_in"]
        return fields | {"modes": self.modes, "passed_ordinary": self.passed_ordinary}

    @classmethod
    def from_json(
        cls, fields: dict[str, Any], failures: str = "failures", differences: str = "differences"
    ) -> "Score":
        """`failures` and `differences` are the keys of those lists, which depend on the file."""
        found = tuple(
            Failure(x["case"], tuple(x["modes"]), tuple(Difference(**y) for y in x[differences]))
            for x in fields[failures]
        )
        plain = ("tool_parser", "reasoning_parser", "passed", "total", "refused")
        left_out = tuple(fields.get("left_out", ()))
        return cls(**{name: fields[name] for name in plain}, failures=found, left_out=left_out)
