"""What the doctor reports about a server."""

from dataclasses import dataclass
from typing import Literal

NO_START = "The server does not start, so clients get no answer."


@dataclass(frozen=True)
class Finding:
    """One problem with a deployment."""

    code: str
    """A stable name for this kind of finding, for programs."""
    problem: str
    effect: str
    """What a client will see."""
    fix: str = ""
    """Empty only until the check that found the problem has chosen a fix."""
    severity: Literal["error", "warning"] = "error"


@dataclass(frozen=True)
class Server:
    """The result for one server. Secrets are masked in all of its text."""

    where: str
    """A file and line, a process or a URL."""
    engine: str | None
    version: str | None
    model: str
    format: str | None
    findings: list[Finding]
    notes: list[str]
    """Remarks that are not problems, such as what could not be checked."""
