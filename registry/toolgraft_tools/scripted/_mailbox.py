"""A folder in which a client tells a test server what to generate, and reads back what it did.

This keeps the script out of the request, which stays an ordinary one for any template and
tokenizer. It handles one request at a time.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

MAILBOX_VARIABLE = "TOOLGRAFT_SCRIPTED_MAILBOX"


@dataclass(frozen=True)
class Order:
    name: str
    """It must be unique within a mailbox."""
    texts: Sequence[str] = ()
    """Outputs, the most natural first. The first that the request's grammar allows is generated."""
    weights: str | None = None
    """The socket of a real model that generates the output instead."""
    quote_after: Sequence[int] | None = None
    """An earlier prompt. This prompt's text after their common prefix is recorded as `quoted`."""


@dataclass(frozen=True)
class Given:
    """What the engine passed to token generation."""

    prompt: str
    prompt_ids: list[int]
    sampling: dict[str, Any]
    grammar: dict[str, Any]
    quoted: str = ""
    """The turn that `Order.quote_after` asks for, without its stop token."""
    quoted_stop: str = ""


@dataclass(frozen=True)
class Step:
    token: int
    is_stop: bool
    mask: str | None
    """A digest of the tokens that the grammar allowed, unless it allowed all."""
    text: str
    """All the text generated so far, without a stop token."""
    choice: int | None
    """Its index in `Order.texts`. None if the grammar allows none, or a real model generates."""


@dataclass(frozen=True)
class Trace:
    given: Given
    steps: list[Step] = field(default_factory=list)


class Mailbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def place(self, order: Order) -> None:
        (self.folder / "order.json").write_text(json.dumps(asdict(order)))

    def order(self) -> Order:
        return Order(**json.loads((self.folder / "order.json").read_text()))

    def note(self, order: Order, record: Given | Step) -> None:
        with self._trace_file(order).open("a") as file:
            file.write(json.dumps(vars(record), default=_plain) + "\n")

    def trace(self, order: Order) -> Trace | None:
        """None if the request was refused before it came to token generation."""
        path = self._trace_file(order)
        # After a stop string, a worker may still be in the middle of a line.
        records = list(map(json.loads, path.read_text().split("\n")[:-1])) if path.exists() else []
        return Trace(Given(**records[0]), [Step(**r) for r in records[1:]]) if records else None

    def _trace_file(self, order: Order) -> Path:
        return self.folder / f"{order.name}.jsonl"


def _plain(value: object) -> object:
    return sorted(value) if isinstance(value, set | frozenset) else str(value)
