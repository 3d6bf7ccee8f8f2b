"""The base of the classes that replace some methods of one of vLLM's serving objects."""

from typing import Any

from toolgraft_vllm.parsers_in_use import ParsersInUse


class Endpoint:
    replaces: tuple[str, ...] = ()

    def __init__(self, serving: Any, in_use: ParsersInUse) -> None:
        self._serving, self._stock, self._in_use = serving, type(serving), in_use

    def take_over(self) -> None:
        for name in self.replaces:
            setattr(self._serving, name, getattr(self, name))
