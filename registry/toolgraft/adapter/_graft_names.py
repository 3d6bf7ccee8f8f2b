"""Tells whether a graft is requested, by a `graft_` name or by `TOOLGRAFT_OVERRIDE`.

Listing our names means loading every plugin, and an engine that uses none should not wait for that.
"""

import os
from collections.abc import Callable, Iterable

PREFIX = "graft_"
OVERRIDE_VARIABLE = "TOOLGRAFT_OVERRIDE"


class Choices(list[str]):
    """An engine's list of parser names. Ours are added when one of them is first looked up."""

    def __init__(self, stock: Iterable[str], ours: Callable[[], Iterable[str]]) -> None:
        super().__init__(stock)
        self._ours = ours

    def __contains__(self, name: object) -> bool:
        if is_graft_name(name):
            self[:] = dict.fromkeys([*self, *self._ours()])
        return super().__contains__(name)


def is_graft_name(name: object) -> bool:
    return isinstance(name, str) and name.startswith(PREFIX)


def graft_is_requested(parser_names: Iterable[object]) -> bool:
    return override_is_set() or any(map(is_graft_name, parser_names))


def has_settings() -> bool:
    """Whether a variable of `_settings.py` is set, and so must be checked as the engine starts."""
    names = ("INVALID_CALLS", "HOLD", "HISTORY", "SHADOW", "CAPTURE", "STRICT")
    return any(os.environ.get(f"TOOLGRAFT_{name}") for name in names)


def override_is_set() -> bool:
    return bool(override_words())


def override_words() -> list[str]:
    return os.environ.get(OVERRIDE_VARIABLE, "").replace(",", " ").split()
