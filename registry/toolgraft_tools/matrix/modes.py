"""The modes of request in which each case is replayed, and a score's count for each."""

from collections.abc import Iterable, Sequence
from typing import Protocol

MODES = ("unstreamed", "step-1", "step-3", "step-all")
ORDINARY = MODES[:2]
"""What a server does without speculative decoding, and while it keeps up."""


class Failed(Protocol):
    @property
    def case(self) -> str: ...

    @property
    def modes(self) -> Sequence[str]: ...


def passed_in(modes: Sequence[str], judged: int, failures: Iterable[Failed]) -> int:
    """How many of the judged cases are right in all of these modes."""
    return judged - len({each.case for each in failures if not set(each.modes).isdisjoint(modes)})


def passed_by_mode(
    judged: int, failures: Sequence[Failed], modes: Iterable[str] = MODES
) -> dict[str, int]:
    return {mode: passed_in([mode], judged, failures) for mode in modes}
