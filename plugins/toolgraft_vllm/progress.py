"""What vLLM's serving code knows about a response, and does not tell a parser."""

from collections.abc import Iterator, Sequence
from typing import Any

from toolgraft import Event
from toolgraft_vllm.protocol import to_delta


class Progress:
    """Each era's module keeps one up to date, and shares it with both parsers."""

    def __init__(self, request: Any = None) -> None:
        self.request = request
        self.prompt_ids: Sequence[int] | None = None
        self.prior_calls = 0
        self.choice = 0
        self.finished = False

    def deliver(self, events: list[Event]) -> Any:
        """The delta that goes to the client at this step."""
        return to_delta(events)


def wants_calls(request: Any) -> bool:
    return request is not None and bool(request.tools) and request.tool_choice != "none"


def offered_tools(request: Any) -> Iterator[dict[str, Any]]:
    for tool in getattr(request, "tools", None) or ():
        yield tool.model_dump()
