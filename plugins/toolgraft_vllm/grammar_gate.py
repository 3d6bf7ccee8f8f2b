"""Finds the end of reasoning from token ids alone.

vLLM's engine core starts a request's grammar there. It may share one instance between all requests,
so these methods depend only on their arguments.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

from vllm.reasoning import ReasoningParser

from toolgraft.adapter import (
    Graft,
    control_tokens,
    decode_output,
    encode_output,
    may_think,
    thinking_from_prompt,
)
from toolgraft.grammar import ReasoningDetector, Thinking

_LONGEST_OPENER = 32
"""In tokens."""


class ReasoningEnd(NamedTuple):
    offset: int
    implicit: bool
    """Whether the token is also part of the answer, because it opens a call."""


class GrammarGate(ReasoningParser):
    graft: ClassVar[Graft]
    detector: ClassVar[ReasoningDetector]

    @property
    def reasoning_start_str(self) -> str:
        return self._as_served(self.detector.any_tags.openers)

    @property
    def reasoning_end_str(self) -> str:
        return self._as_served(self.closers)

    @cached_property
    def closers(self) -> tuple[str, ...]:
        """Every spelling of the closing tag, except one that is a prefix of another."""
        every = self.detector.any_tags.closers
        return tuple(c for c in every if not any(o != c and o.startswith(c) for o in every))

    @cached_property
    def reasoning_end_token_ids(self) -> frozenset[int]:
        return self._tokens(self.closers) | self.implicit_reasoning_end_token_ids

    @cached_property
    def implicit_reasoning_end_token_ids(self) -> frozenset[int]:
        calls = self.graft.tool_calls
        openers = calls and (calls.outer.openers or calls.openers)
        return self._tokens([self._as_served(openers)] if openers else [])

    @cached_property
    def openers(self) -> frozenset[tuple[int, ...]]:
        """The ways in which a model opens reasoning. Some write a line break first."""
        tags, control = self.detector.any_tags.openers, _control_ids(self.model_tokenizer)
        served = [tag for tag in tags if self._ids(tag)[0] in control]
        return frozenset(self._ids(lead + tag) for tag in served or tags for lead in ("", "\n"))

    def is_undecided(self, prompt_ids: Sequence[int]) -> bool:
        """Whether this prompt lets the model decide whether to think."""
        thinking = thinking_from_prompt(self.detector, self.model_tokenizer, prompt_ids, True)
        return thinking == "auto" and may_think(self.detector, self.model_tokenizer)

    def is_reasoning_end(self, input_ids: Sequence[int]) -> bool:
        """Whether the answer begins straight after this prompt."""
        if not input_ids:
            return False
        thinking = thinking_from_prompt(self.detector, self.model_tokenizer, input_ids, True)
        if thinking == "auto":
            return not may_think(self.detector, self.model_tokenizer)
        return thinking == "off"

    def is_reasoning_end_streaming(
        self, input_ids: Sequence[int], delta_ids: Iterable[int]
    ) -> bool:
        delta = list(delta_ids)
        if not self._closer_tokens.isdisjoint(delta):
            return True
        if not self._long_closers:
            return False
        longest = max(len(closer.encode()) for closer in self._long_closers)
        window = list(input_ids[max(0, len(input_ids) - len(delta) - longest) :])
        count = self._count_closers(window)
        return count > 0 and count > self._count_closers(window[: len(window) - len(delta)])

    def find_reasoning_end(self, token_ids: Sequence[int]) -> ReasoningEnd | None:
        ends = self.reasoning_end_token_ids
        offset = min((token_ids.index(end) for end in ends if end in token_ids), default=None)
        if offset is None:
            # With None, vLLM asks token by token.
            return None if self._long_closers else ReasoningEnd(len(token_ids), False)
        return ReasoningEnd(offset, token_ids[offset] in self.implicit_reasoning_end_token_ids)

    def reasoning_length(self, token_ids: Sequence[int], thinking: Thinking) -> int:
        """How many of the generated tokens are reasoning, without its tags."""
        opened = (len(ids) for ids in self.openers if tuple(token_ids[: len(ids)]) == ids)
        start = max(opened, default=0)
        if thinking == "auto" and not start:  # a multi-token opener may merge with the next text
            text = decode_output(self.model_tokenizer, token_ids[:_LONGEST_OPENER]).lstrip()
            if not text.startswith(self.detector.any_tags.openers):
                return 0
            start = len(self._ids(self.reasoning_start_str))
        if thinking == "off":
            return 0
        ids = token_ids[start:]
        end = self.find_reasoning_end(ids)
        ids = ids[: end.offset] if end else ids
        if not (self._long_closers and self._count_closers(ids)):
            return len(ids)
        # Bisect for the closing tag's last token, and then for its first.
        places = range(len(ids) + 1)
        after = bisect_left(places, True, key=lambda at: self._count_closers(ids[:at]) > 0)
        return bisect_left(places, True, key=lambda at: not self._count_closers(ids[at:after])) - 1

    @cached_property
    def _closer_tokens(self) -> frozenset[int]:
        return self._tokens(self.closers)

    @cached_property
    def _long_closers(self) -> list[str]:
        """The closing tags that take several tokens, and so can be found only in decoded text."""
        return [closer for closer in self.closers if len(self._ids(closer)) > 1]

    def _count_closers(self, ids: Sequence[int]) -> int:
        return sum(map(decode_output(self.model_tokenizer, ids).count, self._long_closers))

    def _as_served(self, spellings: Sequence[str]) -> str:
        """The first spelling that begins with one of this model's control tokens, if any does."""
        control = _control_ids(self.model_tokenizer)
        return next((each for each in spellings if self._ids(each)[0] in control), spellings[0])

    def _tokens(self, markers: Iterable[str]) -> frozenset[int]:
        """The ids of the markers that are single tokens."""
        return frozenset(ids[0] for ids in map(self._ids, markers) if len(ids) == 1)

    def _ids(self, marker: str) -> tuple[int, ...]:
        return _ids(self.model_tokenizer, marker)


@lru_cache(maxsize=256)
def _ids(tokenizer: Any, marker: str) -> tuple[int, ...]:
    return tuple(encode_output(tokenizer, marker))


@lru_cache(maxsize=16)
def _control_ids(tokenizer: Any) -> frozenset[int]:
    return frozenset(control_tokens(tokenizer).values())
