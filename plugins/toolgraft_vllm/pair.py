"""The two parsers that a server was started with, as far as they are ours."""

from dataclasses import dataclass
from typing import Any

from toolgraft.adapter import Graft
from toolgraft_vllm.protocol import wants_calls


@dataclass(frozen=True)
class Pair:
    reasoning: Graft | None
    calls: Graft | None
    stock_reasoning: bool
    stock_calls: bool

    @property
    def grafts(self) -> list[Graft]:
        return [graft for graft in (self.calls, self.reasoning) if graft]

    def is_alone(self, request: Any) -> bool:
        """Whether no stock parser has a part in this request."""
        # With no tool parser at all, vLLM still reads a forced call itself.
        is_auto = request.tool_choice in ("auto", None)
        stock_reads_calls = self.calls is None and (self.stock_calls or not is_auto)
        return not (self.stock_reasoning or (wants_calls(request) and stock_reads_calls))
