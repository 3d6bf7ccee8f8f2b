"""Works around the Anthropic Messages endpoint, which converts to and from a chat request."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from toolgraft_vllm.protocol import NEEDS_OBJECTS


def take_over(serving: Any) -> None:
    create_chat, create_messages = serving.create_chat_completion, serving.create_messages

    async def create_marked_chat(request: Any, *args: Any, **kwargs: Any) -> Any:
        vars(request)[NEEDS_OBJECTS] = True
        return await create_chat(request, *args, **kwargs)

    async def create_with_result_ids(request: Any, raw_request: Any = None) -> Any:
        _restore_result_ids(request, getattr(raw_request, "_json", {}))
        response = await create_messages(request, raw_request)
        return _with_role(response) if isinstance(response, AsyncGenerator) else response

    serving.create_chat_completion = create_marked_chat
    serving.create_messages = create_with_result_ids


async def _with_role(events: AsyncGenerator[str, None]) -> AsyncGenerator[str, None]:
    """Older releases start a message with no role, so the SDK's tool runner cannot send it back."""
    async with aclosing(events):
        async for event in events:
            if event.startswith("event: message_start") and '"role":' not in event:
                start = '"message":{'
                event = event.replace(start, start + '"type":"message","role":"assistant",', 1)
            yield event


def _restore_result_ids(request: Any, body: Any) -> None:
    """Up to 0.16, vLLM drops `tool_use_id` and reads `id`. Starlette still has the parsed body."""
    for message, sent in zip(request.messages, body.get("messages", ()), strict=False):
        if isinstance(message.content, list):
            for block, sent_block in zip(message.content, sent["content"], strict=False):
                if block.type == "tool_result" and not hasattr(block, "tool_use_id"):
                    block.id = sent_block.get("tool_use_id") or block.id
