"""The environment variables that an operator sets on a server. A bad value refuses the start."""

import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from toolgraft._errors import unknown
from toolgraft._registry import installed
from toolgraft.adapter._graft_names import PREFIX
from toolgraft.adapter._startup import refuse
from toolgraft.grammar import DEFAULT_HOLD, Hold, InvalidCalls


class Settings(NamedTuple):
    invalid_calls: InvalidCalls
    hold: Hold
    fixes_history: bool
    shadow: str | None
    capture: Path | None
    strict: bool


@cache
def settings() -> Settings:
    hold = _value("TOOLGRAFT_HOLD") or str(DEFAULT_HOLD)
    if hold != "whole" and not (hold.isascii() and hold.isdigit() and len(hold) < 10):
        refuse(f"TOOLGRAFT_HOLD is {hold!r}; set it to a number of characters, or to whole.")
    shadow = _value("TOOLGRAFT_SHADOW").removeprefix(PREFIX)
    if shadow and shadow not in (formats := [each.name for each in installed().formats]):
        refuse(str(unknown("format in TOOLGRAFT_SHADOW:", shadow, formats)))
    folder = os.environ.get("TOOLGRAFT_CAPTURE", "").strip()
    if folder and (not os.path.isabs(folder) or os.path.isfile(folder)):  # noqa: PTH113, PTH117
        refuse(f"TOOLGRAFT_CAPTURE is {folder!r}; set it to the absolute path of a folder.")
    return Settings(
        _choice("TOOLGRAFT_INVALID_CALLS", "call", "text"),
        "whole" if hold == "whole" else int(hold),
        _choice("TOOLGRAFT_HISTORY", "fix", "keep") == "fix",
        shadow or None,
        Path(folder) if folder else None,
        _choice("TOOLGRAFT_STRICT", "0", "1") == "1",
    )


def _value(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _choice(name: str, default: str, other: str) -> Any:
    if (value := _value(name) or default) not in (default, other):
        refuse(f"{name} is {value!r}; set it to {default} or {other}.")
    return value
