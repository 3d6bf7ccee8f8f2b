"""Wraps a request's grammar for a model that decides for itself whether to think first.

vLLM would wait for the end of reasoning that may never start, and leave the answer unconstrained.
With this wrapper, the output must begin with either the opening reasoning tag or the answer. It
runs in the engine core.
"""

from concurrent.futures import Future
from itertools import takewhile
from typing import Any

from vllm.v1.structured_output.backend_types import StructuredOutputGrammar

from toolgraft_vllm.grammar_gate import GrammarGate

_LONGEST_CLOSER = 128
"""In tokens."""


def allow_optional_reasoning(manager: Any, request: Any, gate: GrammarGate) -> None:
    """Wrap the grammar that vLLM has started to compile, if the model may think or not."""
    state = request.structured_output_request
    if state.reasoning_ended or manager.enable_in_reasoning:
        return
    if not gate.is_undecided(request.prompt_token_ids or ()):
        return

    def wrap(answer: Any) -> Any:
        state.reasoning_ended = True  # vLLM then applies the grammar from the first token
        # Newer releases forbid a call inside reasoning where the answer could not begin with one.
        ends = (
            gate.implicit_reasoning_end_token_ids
            if hasattr(manager, "_masked_reasoning_ends")
            else ()
        )
        return OptionalReasoning(
            answer, gate, [end for end in ends if not answer.validate_tokens([end])]
        )

    def finish(compiled: "Future[Any]") -> None:
        try:
            wrapped.set_result(wrap(compiled.result()))
        except Exception as error:
            wrapped.set_exception(error)

    if isinstance(compiling := state._grammar, Future):
        state.grammar = wrapped = Future[Any]()
        compiling.add_done_callback(finish)
    else:
        state.grammar = wrap(compiling)


class OptionalReasoning(StructuredOutputGrammar):
    """Tokens that may still become an opening tag are kept back from the answer's grammar."""

    def __init__(self, answer: Any, gate: GrammarGate, not_in_reasoning: list[int]) -> None:
        self._answer = answer
        self._not_in_reasoning = not_in_reasoning
        self._gate = gate
        self._openers = gate.openers
        self._reasoning: list[int] = []
        """The reasoning so far with its tags, or the start of an opening tag."""
        self._closed = False
        self._answered = 0
        self._false_start: list[int] = []
        """The answer's first tokens, if they looked like the start of an opener."""

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        if self._is_false_start(tokens):
            combined = [*self._reasoning, *tokens]
            if not self._answer.accept_tokens(request_id, combined):
                return False
            self._false_start = combined[: self._shared_with_an_opener(combined)]
            self._reasoning, self._answered = [], len(combined)
            return True
        count, closed = self._leading_reasoning(tokens)
        if tokens[count:] and not self._answer.accept_tokens(request_id, tokens[count:]):
            return False
        self._reasoning += tokens[:count]
        self._closed = closed
        self._answered += len(tokens) - count
        return True

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        if self._is_false_start(tokens):
            combined = [*self._reasoning, *tokens]
            valid = max(
                len(self._answer.validate_tokens(combined)), self._shared_with_an_opener(combined)
            )
            return combined[len(self._reasoning) : valid]
        count, _ = self._leading_reasoning(tokens)
        return [*tokens[:count], *self._answer.validate_tokens(tokens[count:])]

    def rollback(self, num_tokens: int) -> None:
        of_answer = min(num_tokens, self._answered)
        left = self._answered - of_answer
        # Back inside the tokens that looked like an opening tag, both readings are possible again.
        if self._false_start and left <= len(self._false_start):
            of_answer, num_tokens = self._answered, 0
            self._reasoning, self._false_start = self._false_start[:left], []
        if of_answer:
            self._answer.rollback(of_answer)
            self._answered -= of_answer
        if num_tokens > of_answer:
            del self._reasoning[of_answer - num_tokens :]
            self._closed = False

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        begun = self._reasoning
        if self._closed or self._answered:
            self._answer.fill_bitmask(bitmask, batch_index)
            return
        # Inside reasoning, allow every token except those that would open a forbidden call.
        if self._opener_length(begun):
            bitmask[batch_index].fill_(-1)
            for token in self._not_in_reasoning:
                _words(bitmask, batch_index)[token // 32] ^= 1 << token % 32
            return
        # No opening tag is complete yet. Allow what the answer allows, plus each tag's next token.
        if not begun:
            self._answer.fill_bitmask(bitmask, batch_index)
        elif self._answer.validate_tokens(begun) == begun and self._answer.accept_tokens("", begun):
            self._answer.fill_bitmask(bitmask, batch_index)
            self._answer.rollback(len(begun))
        else:
            bitmask[batch_index].fill_(0)
        for opener in self._openers:
            if list(opener[: len(begun)]) == begun:
                word, bit = divmod(opener[len(begun)], 32)
                _words(bitmask, batch_index)[word] |= 1 << bit

    def is_terminated(self) -> bool:
        return bool(self._answer.is_terminated())

    def reset(self) -> None:
        self._answer.reset()
        self._reasoning, self._false_start, self._closed, self._answered = [], [], False, 0

    def _opener_length(self, tokens: list[int]) -> int:
        """The length of the shortest opening tag that the tokens begin with, or 0."""
        lengths = (len(each) for each in self._openers if tuple(tokens[: len(each)]) == each)
        return min(lengths, default=0)

    def _shared_with_an_opener(self, tokens: list[int]) -> int:
        pairs = (zip(opener, tokens, strict=False) for opener in self._openers)
        return max(len(list(takewhile(lambda pair: pair[0] == pair[1], each))) for each in pairs)

    def _is_false_start(self, tokens: list[int]) -> bool:
        """Whether these tokens show that the output began with the answer."""
        if self._answered or self._opener_length(self._reasoning):
            return False
        combined = [*self._reasoning, *tokens]
        return not self._opener_length(combined) and self._shared_with_an_opener(combined) < len(
            combined
        )

    def _leading_reasoning(self, tokens: list[int]) -> tuple[int, bool]:
        """How many of these tokens are reasoning or its tags, and whether its closer has come."""
        if self._closed or self._answered:
            return 0, self._closed
        seen = self._reasoning[-_LONGEST_CLOSER:]
        opens_call = self._gate.implicit_reasoning_end_token_ids
        for count, token in enumerate(tokens):
            if token in opens_call and self._answer.validate_tokens([token]):
                return count, False
            seen.append(token)
            if self._gate.is_reasoning_end_streaming(seen, [token]):
                return count + 1, True
        return len(tokens), False


def _words(bitmask: Any, row: int) -> Any:
    return bitmask[row].numpy().view("uint32")
