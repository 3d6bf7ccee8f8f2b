"""A folder through which a client says what a server is to write, and learns what it was given.

So the request itself is an ordinary one, whatever the template and the tokenizer make of it.
There is one request at a time.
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
    """No two orders on a mailbox share one."""
    texts: Sequence[str] = ()
    """Answers, the most natural first. The first that the request's grammar allows is written."""
    weights: str | None = None
    """The socket of a model that writes the answer instead."""
    quote_after: Sequence[int] | None = None
    """An earlier prompt, to learn what this one has where that one's answer would be."""


@dataclass(frozen=True)
class Given:
    """What the engine handed to token generation."""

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
    """All that was written so far, without a stop token."""
    choice: int | None
    """Which of `Order.texts` that is. None if the grammar allows none, or a model writes."""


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
