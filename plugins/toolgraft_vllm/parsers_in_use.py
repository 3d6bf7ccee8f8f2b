"""The two parsers that a server was started with. Each is a graft, a stock parser or absent."""

from dataclasses import dataclass
from typing import Any

from toolgraft.adapter import Graft
from toolgraft_vllm.protocol import wants_calls


@dataclass(frozen=True)
class ParsersInUse:
    reasoning: Graft | None
    calls: Graft | None
    stock_reasoning: bool
    stock_calls: bool

    @property
    def grafts(self) -> list[Graft]:
        return [graft for graft in (self.calls, self.reasoning) if graft]

    def needs_no_stock_parser(self, request: Any) -> bool:
        """Whether our parsers alone handle this request."""
        # Even with no tool parser, vLLM parses a forced call itself.
        is_auto = request.tool_choice in ("auto", None)
        stock_reads_calls = self.calls is None and (self.stock_calls or not is_auto)
        return not (self.stock_reasoning or (wants_calls(request) and stock_reads_calls))
