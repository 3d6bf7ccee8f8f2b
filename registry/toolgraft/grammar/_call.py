"""One tool call while it is being read, and the reader that fills it in."""

from dataclasses import dataclass, field
from typing import Protocol

from toolgraft.grammar._source import Reading, Source
from toolgraft.grammar._tools import Tools

MAX_NAME = 256


@dataclass(slots=True)
class Call:
    start: int
    """The position of its opening marker."""
    number: int
    """How many calls the conversation had before it."""
    name: str | None = None
    """Setting the name lets the call stream, so a reader sets it only once it is certain."""
    id: str | None = None
    """The format's native id. Without one, the call gets a random id."""
    arguments: list[str] = field(default_factory=list)
    """JSON text that has not been sent yet."""
    index: int | None = None
    """Its place in the response, once any of it has been sent."""


class CallBody(Protocol):
    """Reads what stands between a call's opening and closing markers."""

    @property
    def markers(self) -> tuple[str, ...]:
        """The markers that the body itself uses."""

    def read(self, source: Source, call: Call, tools: Tools) -> Reading[None]:
        """Fill in `call`, or raise Malformed or Cut."""
