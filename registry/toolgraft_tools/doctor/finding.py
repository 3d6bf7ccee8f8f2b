"""One thing that is wrong with a deployment."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    code: str
    """A stable name for this kind of finding, for programs."""
    problem: str
    effect: str
    """What a client will see."""
    fix: str
    severity: Literal["error", "warning"] = "error"
