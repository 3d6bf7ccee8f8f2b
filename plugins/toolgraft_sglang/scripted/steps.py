"""Splits a script into steps, with the stop checks that SGLang's scheduler applies to a model."""

from collections.abc import Callable
from typing import Any

from toolgraft.adapter import read_script


class Steps:
    def __init__(self, request: Any, decode: Callable[[list[int]], str]) -> None:
        parameters = request.sampling_params
        self.sent: list[int] = []
        self.finish_reason: dict[str, Any] | None = None
        self._script = read_script(parameters.custom_params, request.input_ids)
        self._limit = parameters.max_new_tokens
        self._stops: list[str] = parameters.stop_strs or []
        self._decode = decode

    def take(self) -> list[int]:
        """The next step, extended while the text ends in part of a stop string."""
        start = len(self.sent)
        self._add_step()
        while not self.finish_reason and self._ends_in_half_a_stop():
            self._add_step()
        return self.sent[start:]

    def _add_step(self) -> None:
        for token in self._script.popleft():
            if len(self.sent) == self._limit:  # it is 0 where SGLang only caches a prompt, for `n`
                break
            self.sent.append(token)
            if stop := next((stop for stop in self._stops if stop in self._tail()), None):
                self.finish_reason = {"type": "stop", "matched": stop}
                return
        if len(self.sent) == self._limit:
            self.finish_reason = {"type": "length", "length": self._limit}
        elif not self._script:
            self.finish_reason = {"type": "stop", "matched": self.sent[-1]}

    def _ends_in_half_a_stop(self) -> bool:
        return any(
            self._tail().endswith(stop[:size])
            for stop in self._stops
            for size in range(1, len(stop))
        )

    def _tail(self) -> str:
        longest = max(len(stop.encode()) for stop in self._stops)
        return self._decode(self.sent[-longest - 1 :])
