"""Where reasoning ends, on token ids alone.

vLLM's engine core starts a request's grammar there. It may share one instance between all
requests, so these answers depend on nothing but their arguments.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from vllm.reasoning import ReasoningParser

from toolgraft.adapter import Graft, may_think, thinking_from_prompt
from toolgraft.grammar import ReasoningDetector, Thinking


class ReasoningEnd(NamedTuple):
    offset: int
    implicit: bool
    """The token belongs to the answer as well: it opens a call."""


class GrammarGate(ReasoningParser):
    graft: ClassVar[Graft]
    detector: ClassVar[ReasoningDetector]

    @property
    def reasoning_start_str(self) -> str:
        return self.detector.tags.open

    @property
    def reasoning_end_str(self) -> str:
        return self.detector.tags.close

    @property
    def reasoning_end_token_ids(self) -> frozenset[int]:
        return self._token(self.reasoning_end_str) | self.implicit_reasoning_end_token_ids

    @property
    def implicit_reasoning_end_token_ids(self) -> frozenset[int]:
        calls = self.graft.tool_calls
        return self._token(calls.openers[0]) if calls and calls.openers else frozenset()

    @property
    def opener_ids(self) -> list[int]:
        return list(self.model_tokenizer.encode(self.reasoning_start_str, add_special_tokens=False))

    def is_undecided(self, prompt_ids: Sequence[int]) -> bool:
        """Whether this prompt leaves it to the model to think or not."""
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
        closer, delta = self.reasoning_end_str, list(delta_ids)
        if token := self._token(closer):
            return not token.isdisjoint(delta)
        window = list(input_ids[max(0, len(input_ids) - len(delta) - len(closer.encode())) :])
        decode = self.model_tokenizer.decode
        before = window[: len(window) - len(delta)]
        return bool(decode(window).count(closer) > decode(before).count(closer))

    def find_reasoning_end(self, token_ids: Sequence[int]) -> ReasoningEnd | None:
        if not self._token(self.reasoning_end_str):
            return None  # vLLM then asks token by token
        ends = self.reasoning_end_token_ids
        offset = min((token_ids.index(end) for end in ends if end in token_ids), default=None)
        if offset is None:
            return ReasoningEnd(len(token_ids), False)
        return ReasoningEnd(offset, token_ids[offset] in self.implicit_reasoning_end_token_ids)

    def reasoning_length(self, token_ids: Sequence[int], thinking: Thinking) -> int:
        """How many of the generated tokens are reasoning, without its tags."""
        opened = bool(token_ids) and token_ids[0] in self._token(self.reasoning_start_str)
        if thinking == "off" or (thinking == "auto" and not opened):
            return 0
        end = self.find_reasoning_end(token_ids)
        return end.offset - opened if end else 0

    def _token(self, marker: str) -> frozenset[int]:
        return _token(self.model_tokenizer, marker)


@lru_cache(maxsize=64)
def _token(tokenizer: Any, marker: str) -> frozenset[int]:
    """The marker's id, or nothing if it takes several tokens."""
    ids = tokenizer.encode(marker, add_special_tokens=False)
    return frozenset(ids if len(ids) == 1 else ())
