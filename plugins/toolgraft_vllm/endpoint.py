"""Stands in for some methods of one of vLLM's serving objects."""

from typing import Any

from toolgraft_vllm.pair import Pair


class Endpoint:
    replaces: tuple[str, ...] = ()

    def __init__(self, serving: Any, pair: Pair) -> None:
        self._serving, self._stock, self._pair = serving, type(serving), pair

    def take_over(self) -> None:
        for name in self.replaces:
            setattr(self._serving, name, getattr(self, name))
