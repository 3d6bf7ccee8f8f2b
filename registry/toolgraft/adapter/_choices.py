"""Tells whether a graft is asked for. An engine's list of parser names gains ours only then.

Finding our names means loading every plugin. An engine that does not use them should not wait.
"""

import os
from collections.abc import Callable, Iterable

PREFIX = "graft_"
OVERRIDE_VARIABLE = "TOOLGRAFT_OVERRIDE"


class Choices(list[str]):
    def __init__(self, stock: Iterable[str], ours: Callable[[], Iterable[str]]) -> None:
        super().__init__(stock)
        self._ours = ours

    def __contains__(self, name: object) -> bool:
        if is_graft_name(name):
            self[:] = dict.fromkeys([*self, *self._ours()])
        return super().__contains__(name)


def is_graft_name(name: object) -> bool:
    return isinstance(name, str) and name.startswith(PREFIX)


def override_is_set() -> bool:
    return bool(override_words())


def override_words() -> list[str]:
    return os.environ.get(OVERRIDE_VARIABLE, "").replace(",", " ").split()
