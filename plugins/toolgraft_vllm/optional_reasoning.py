"""A request's grammar, for a model that decides by itself whether to think first.

vLLM would wait for the end of reasoning that may never open, and leave the answer free. Here the
first token is either the reasoning's opener or the start of the answer, and nothing else.
This runs in the engine core.
"""

from concurrent.futures import Future
from typing import Any

from vllm.v1.structured_output.backend_types import StructuredOutputGrammar

from toolgraft_vllm.grammar_gate import GrammarGate

_LONGEST_CLOSER = 128
"""In tokens."""


def allow(manager: Any, request: Any, gate: GrammarGate) -> None:
    """Wrap the grammar that vLLM has begun to compile, if this request may go either way."""
    state = request.structured_output_request
    if state.reasoning_ended or manager.enable_in_reasoning:
        return
    if not gate.is_undecided(request.prompt_token_ids or ()):
        return

    def wrap(answer: Any) -> Any:
        opener = gate.opener_ids
        if len(opener) > 1 and answer.validate_tokens(opener[:1]):
            return answer  # the first token would not tell the two apart
        state.reasoning_ended = True  # vLLM then asks the grammar from the first token on
        return OptionalReasoning(answer, gate)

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
    def __init__(self, answer: Any, gate: GrammarGate) -> None:
        self._answer = answer
        self._gate = gate
        self._opener = gate.opener_ids
        self._reasoning: list[int] = []
        self._closed = False
        self._answered = 0

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        count, closed = self._leading_reasoning(tokens)
        if tokens[count:] and not self._answer.accept_tokens(request_id, tokens[count:]):
            return False
        self._reasoning += tokens[:count]
        self._closed = closed
        self._answered += len(tokens) - count
        return True

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        count, _ = self._leading_reasoning(tokens)
        return [*tokens[:count], *self._answer.validate_tokens(tokens[count:])]

    def rollback(self, num_tokens: int) -> None:
        if of_answer := min(num_tokens, self._answered):
            self._answer.rollback(of_answer)
            self._answered -= of_answer
        if num_tokens > of_answer:
            del self._reasoning[of_answer - num_tokens :]
            self._closed = False

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        position, answering = len(self._reasoning), self._closed or self._answered
        if answering or position == 0:
            self._answer.fill_bitmask(bitmask, batch_index)
        else:
            bitmask[batch_index].fill_(0 if position < len(self._opener) else -1)
        if not answering and position < len(self._opener):
            word, bit = divmod(self._opener[position], 32)
            bitmask[batch_index].numpy().view("uint32")[word] |= 1 << bit

    def is_terminated(self) -> bool:
        return bool(self._answer.is_terminated())

    def reset(self) -> None:
        self._answer.reset()
        self._reasoning, self._closed, self._answered = [], False, 0

    def _leading_reasoning(self, tokens: list[int]) -> tuple[int, bool]:
        """How many of these tokens are reasoning or its tags, and whether its closer has come."""
        if self._closed or self._answered:
            return 0, self._closed
        if not self._reasoning and tokens[:1] != self._opener[:1]:
            return 0, False
        seen = self._reasoning[-_LONGEST_CLOSER:]
        opens_call = self._gate.implicit_reasoning_end_token_ids
        for count, token in enumerate(tokens):
            if token in opens_call and self._answer.validate_tokens([token]):
                return count, False
            seen.append(token)
            if self._gate.is_reasoning_end_streaming(seen, [token]):
                return count + 1, True
        return len(tokens), False
