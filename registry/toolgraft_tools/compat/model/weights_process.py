"""A process that computes a real model's greedy next token on the CPU, with Transformers.

All servers of a run share it, so a token is computed once for each prompt and mask. It runs in an
engine's environment, but in its own process, because the engine replaces parts of Transformers.
"""

import hashlib
import sys
from multiprocessing.connection import Listener
from typing import Any

import torch
from transformers import AutoModelForCausalLM

_KEPT = 32
"""This many of the likeliest tokens are cached. Most masks allow one of them."""


class Model:
    def __init__(self, folder: str, trust_remote_code: bool) -> None:
        self._model = AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, trust_remote_code=trust_remote_code
        )
        self._likeliest: dict[tuple[bytes, bytes | None], list[int]] = {}
        self._ids: list[int] = []
        self._past: Any = None

    def next_token(self, ids: list[int], mask: bytes | None) -> int:
        """`mask` has a byte for each token, which is 0 where the token is forbidden."""
        prefix = _digest(repr(ids).encode())
        for token in self._likeliest.get((prefix, None), ()):
            if mask is None or mask[token]:
                return token
        key = prefix, mask and _digest(mask)
        if key not in self._likeliest:
            logits = self._logits(ids)
            self._likeliest[prefix, None] = logits.topk(_KEPT).indices.tolist()
            if mask is not None:
                allowed = torch.frombuffer(bytearray(mask), dtype=torch.bool)[: len(logits)]
                masked = logits[: len(allowed)].masked_fill(~allowed, -torch.inf)
                self._likeliest[key] = [int(masked.argmax())]
        return self._likeliest[key][0]

    def _logits(self, ids: list[int]) -> Any:
        continues = ids[:-1] == self._ids
        inputs = self._model.prepare_inputs_for_generation(
            torch.tensor([ids[-1:] if continues else ids]),
            past_key_values=self._past if continues else None,
            cache_position=torch.arange(len(ids) - 1 if continues else 0, len(ids)),
            use_cache=True,
        )
        with torch.inference_mode():
            output = self._model(**inputs)
        self._ids, self._past = ids, output.past_key_values
        return output.logits[0, -1]


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def serve(folder: str, socket: str, trust_remote_code: bool) -> None:
    model = Model(folder, trust_remote_code)
    with Listener(socket) as listener:
        while True:
            with listener.accept() as worker:
                worker.send(model.next_token(*worker.recv()))


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], "--trust-remote-code" in sys.argv[3:])
