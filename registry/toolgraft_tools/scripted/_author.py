"""Writes the answer that is ordered on the desk, token by token, within the engine's masks."""

import hashlib
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any

from toolgraft.adapter import decode_output, encode_output
from toolgraft_tools.scripted._desk import DESK_VARIABLE, Desk, Given, Order, Step

Mask = Any
"""A NumPy array with a truth value for each token, or None where all are allowed."""


def has_desk() -> bool:
    return DESK_VARIABLE in os.environ


class Author:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.desk = Desk(Path(os.environ[DESK_VARIABLE]))
        self.encode = partial(encode_output, tokenizer)
        self.decode = partial(decode_output, tokenizer)
        self.closers = [self.encode(mark)[0] for mark in '"}]']

    def begin(
        self,
        prompt: Sequence[int],
        stops: Collection[int],
        sampling: Mapping[str, Any],
        grammar: Mapping[str, Any],
    ) -> "Answer":
        order, quoted, stop = self.desk.order(), "", ""
        if order.quote_after is not None:
            pairs = zip(prompt, order.quote_after, strict=False)
            rest = prompt[sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) :]
            turn = list(takewhile(lambda token: token not in stops, rest))
            quoted, stop = self.decode(turn), self.decode(rest[len(turn) :][:1])
        constraint = {name: value for name, value in grammar.items() if value}
        given = Given(self.decode(prompt), list(prompt), dict(sampling), constraint, quoted, stop)
        self.desk.note(order, given)
        return Answer(self, order, list(prompt), stops)


class Answer:
    def __init__(
        self, author: Author, order: Order, prompt: list[int], stops: Collection[int]
    ) -> None:
        self._author, self._order, self._prompt = author, order, prompt
        end = author.tokenizer.eos_token_id
        self._stops = sorted(stops, key=lambda token: token != end)
        self._written: list[int] = []
        self._scripts = {
            choice: [*author.encode(text), *self._stops[:1]]
            for choice, text in enumerate(order.texts)
        }

    def next_token(self, allowed: Mask) -> int:
        if allowed is not None and allowed.all():
            allowed = None
        weights = self._order.weights
        token = self._generated(weights, allowed) if weights else self._scripted(allowed)
        self._written.append(token)
        text = self._author.decode([each for each in self._written if each not in self._stops])
        mask = None if allowed is None else hashlib.sha256(allowed.tobytes()).hexdigest()[:16]
        choice = next(iter(self._scripts), None)
        self._author.desk.note(self._order, Step(token, token in self._stops, mask, text, choice))
        return token

    def _scripted(self, allowed: Mask) -> int:
        def is_allowed(ids: Sequence[int]) -> bool:
            return bool(ids) and (allowed is None or allowed[ids[0]])

        if not any(map(is_allowed, self._scripts.values())):
            self._scripts = {
                choice: next(filter(is_allowed, self._respaced(ids)), [])
                for choice, ids in self._scripts.items()
            }
        # With no script left, end as soon as the grammar lets us.
        endings = ([token] for token in (*self._stops, *self._author.closers))
        found = next(filter(is_allowed, [*self._scripts.values(), *endings]), None)
        token = found[0] if found else int(allowed.argmax())
        self._scripts = {n: ids[1:] for n, ids in self._scripts.items() if ids[:1] == [token]}
        return token

    def _respaced(self, ids: list[int]) -> Iterator[list[int]]:
        """The rest of a script as a model writes it where a grammar forbids or demands a space."""
        encode, rest = self._author.encode, self._author.decode(ids[:-1]).lstrip()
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
