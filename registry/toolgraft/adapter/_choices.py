"""An engine's list of parser names, which gains ours only when one of them is asked for.

Finding our names means loading every plugin. An engine that does not use them should not wait.
"""

from collections.abc import Callable, Iterable

from toolgraft.adapter._grafts import PREFIX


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
