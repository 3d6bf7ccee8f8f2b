"""What an engine's plugin tells the proxy: how to render a prompt, and how to complete one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points
from typing import Any, ClassVar, Protocol

from toolgraft._registry import Format
from toolgraft_tools.proxy.model import Model
from toolgraft_tools.proxy.request import ChatRequest
from toolgraft_tools.proxy.request import Json as Json

Prompt = list[int] | str
"""Token ids or, if the upstream cannot tokenize, text."""
GROUP = "toolgraft.proxy"


class Caller(Protocol):
    """Calls the upstream with one client's credentials. It raises `Refusal` or `Failure`."""

    async def get(self, path: str, seconds: float | None = None) -> Json: ...

    async def post(self, path: str, body: Json) -> Json: ...


class RawRoutes(ABC):
    """One upstream. The proxy calls `describe`, finds the format, and then calls `prepare`."""

    title: str
    """The engine's name for the log. `describe` may add its version."""
    owners: ClassVar[tuple[str, ...]]
    """The values of `owned_by` on `/v1/models` by which the engine is recognized."""
    reasoning_fields: tuple[str, ...] = ("reasoning_content",)
    """Where its chat route puts the reasoning."""
    response_fields: ClassVar[tuple[str, ...]] = ()
    """Fields of a raw choice that its chat route puts at the top of the response."""
    named_call_reason: ClassVar[str] = "tool_calls"
    """The `finish_reason` of a call to the tool that `tool_choice` names."""
    chat_only: ClassVar[Mapping[str, Any]] = {}
    """Request fields that only its chat route can honor, each with the value that is harmless."""
    constraints: ClassVar[tuple[str, ...]] = ()
    """Its own request fields that constrain the output, besides `response_format`."""
    tag_obstacle: str | None = None
    """Why its raw route cannot enforce a structural tag, which is given as `response_format`."""
    may_delay_grammar: ClassVar[bool] = False
    """Whether some launch flags make its raw route apply a grammar only after the reasoning."""

    def __init__(self, card: Json) -> None:
        self.card = card
        """The model's entry on `/v1/models`."""

    async def describe(self, upstream: Caller) -> Mapping[str, bytes]:
        """Learn about the server. Returns what it reveals of the model's files, by file name."""
        return {}

    async def prepare(self, upstream: Caller, format: Format, model: Model) -> Sequence[str]:
        """Returns warnings for the log. It raises `UsageError` if the proxy cannot work."""
        return ()

    @abstractmethod
    async def render(self, upstream: Caller, request: ChatRequest) -> Prompt:
        """The prompt that its chat route would build."""

    @abstractmethod
    async def decode(self, upstream: Caller, ids: Sequence[int]) -> str:
        """The text of these tokens, including the special ones."""

    async def text_of(self, upstream: Caller, prompt: Prompt) -> str:
        return prompt if isinstance(prompt, str) else await self.decode(upstream, prompt)

    @abstractmethod
    async def completion(self, upstream: Caller, request: ChatRequest, prompt: Prompt) -> Json:
        """The body for `/v1/completions`, with the chat route's defaults and the markers kept."""

    @abstractmethod
    def stop_of(self, request: ChatRequest, choice: Json) -> str | int | None:
        """The stop string or token id that ended a choice of the raw completion, if any."""


def engines() -> dict[str, type[RawRoutes]]:
    return {point.name: point.load() for point in entry_points(group=GROUP)}
