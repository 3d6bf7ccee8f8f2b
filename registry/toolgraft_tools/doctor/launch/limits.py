"""Bounds the work of reading a launch. Loops, branches and aliases can multiply a small file."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from time import process_time

from toolgraft._errors import UsageError

MAX_FILE, MAX_VALUE, MAX_WORDS, MAX_DEPTH, MAX_SERVERS = 1 << 20, 1 << 15, 4096, 64, 200
MAX_SECONDS, MAX_EXPANDED = 1, 800_000  # each character, read or expanded, takes up to 150 bytes
MAX_NODES, NODE_SECONDS = 150_000, 50e-6  # a large manifest is given the time to read it
_left = dict.fromkeys(("seconds", "characters", "nodes"), math.inf)


def past(what: str, limit: int, unit: str) -> UsageError:
    way_out = "give the server's own command with --command"
    return UsageError(f"{what} past the limit of {limit:,} {unit}; {way_out}.")


def spend(characters: int = 0, nodes: int = 0) -> None:
    _left["characters"] -= characters
    _left["nodes"] -= nodes
    _left["seconds"] += nodes * NODE_SECONDS
    if _left["nodes"] < 0:
        raise past("The YAML or JSON goes", MAX_NODES, "keys and values")
    if _left["characters"] < 0:
        raise past("The launch expands", MAX_EXPANDED, "characters")
    if process_time() > _left["seconds"]:
        raise past("Reading the launch goes", MAX_SECONDS, "s of CPU time")


def has_room() -> bool:
    """Whether less than half of each limit is used, so that optional work may go on."""
    has_time = _left["seconds"] - process_time() > MAX_SECONDS / 2
    return has_time and _left["characters"] > MAX_EXPANDED / 2


@contextmanager
def bounded() -> Iterator[None]:
    _left.update(seconds=process_time() + MAX_SECONDS, characters=MAX_EXPANDED, nodes=MAX_NODES)
    try:
        yield
    finally:
        _left.update(dict.fromkeys(_left, math.inf))
