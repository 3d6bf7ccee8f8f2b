"""Generates the output that the mailbox asks for, token by token, within the engine's masks."""

import hashlib
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any

from toolgraft.adapter import decode_output, encode_output
from toolgraft_tools.scripted._mailbox import MAILBOX_VARIABLE, Given, Mailbox, Order, Step

Mask = Any
"""A NumPy array with a truth value for each token, or None where all are allowed."""


class TokenGenerator:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.mailbox = Mailbox(Path(os.environ[MAILBOX_VARIABLE]))
        self.encode = partial(encode_output, tokenizer)
        self.decode = partial(decode_output, tokenizer)
        self.closers = [self.encode(mark)[0] for mark in '"}]']

    def begin(
        self,
        prompt: Sequence[int],
        stops: Collection[int],
        sampling: Mapping[str, Any],
        grammar: Mapping[str, Any],
    ) -> "Generation":
        order, quoted, stop = self.mailbox.order(), "", ""
        if order.quote_after is not None:
            pairs = zip(prompt, order.quote_after, strict=False)
            rest = prompt[sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) :]
            turn = list(takewhile(lambda token: token not in stops, rest))
            quoted, stop = self.decode(turn), self.decode(rest[len(turn) :][:1])
        constraint = {name: value for name, value in grammar.items() if value}
        given = Given(self.decode(prompt), list(prompt), dict(sampling), constraint, quoted, stop)
        self.mailbox.note(order, given)
        return Generation(self, order, list(prompt), stops)


class Generation:
    def __init__(
        self, generator: TokenGenerator, order: Order, prompt: list[int], stops: Collection[int]
    ) -> None:
        self._generator, self._order, self._prompt = generator, order, prompt
        end = generator.tokenizer.eos_token_id
        self._stops = sorted(stops, key=lambda token: token != end)
        self._written: list[int] = []
        self._scripts = {
            choice: [*generator.encode(text), *self._stops[:1]]
            for choice, text in enumerate(order.texts)
        }

    def next_token(self, allowed: Mask) -> int:
        if allowed is not None and allowed.all():
            allowed = None
        weights = self._order.weights
        token = self._generated(weights, allowed) if weights else self._scripted(allowed)
        self._written.append(token)
        text = self._generator.decode([each for each in self._written if each not in self._stops])
        mask = None if allowed is None else hashlib.sha256(allowed.tobytes()).hexdigest()[:16]
        choice = next(iter(self._scripts), None)
        self._generator.mailbox.note(
            self._order, Step(token, token in self._stops, mask, text, choice)
        )
        return token

    def _scripted(self, allowed: Mask) -> int:
        def is_allowed(ids: Sequence[int]) -> bool:
            return bool(ids) and (allowed is None or allowed[ids[0]])

        if not any(map(is_allowed, self._scripts.values())):
            self._scripts = {
                choice: next(filter(is_allowed, self._respaced(ids)), [])
                for choice, ids in self._scripts.items()
            }
        # If the grammar allows no script, end the output as soon as it lets us.
        endings = ([token] for token in (*self._stops, *self._generator.closers))
        found = next(filter(is_allowed, [*self._scripts.values(), *endings]), None)
        token = found[0] if found else int(allowed.argmax())
        self._scripts = {n: ids[1:] for n, ids in self._scripts.items() if ids[:1] == [token]}
        return token

    def _respaced(self, ids: list[int]) -> Iterator[list[int]]:
        """The rest of a script as a model writes it where a grammar forbids or demands a space."""
        encode, rest = self._generator.encode, self._generator.decode(ids[:-1]).lstrip()
        yield [*encode(rest), *ids[-1:]]
        yield [*encode(rest[:1]), *encode(rest[1:]), *ids[-1:]]
        if self._written[-1:] != encode(" "):
            yield [*encode(" "), *ids]

    def _generated(self, weights: str, allowed: Mask) -> int:
        with Client(weights) as model:
            model.send(
                ([*self._prompt, *self._written], None if allowed is None else bytes(allowed))
            )
            return int(model.recv())
