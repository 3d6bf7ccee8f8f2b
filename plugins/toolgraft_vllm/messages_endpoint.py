"""Works around the Anthropic Messages endpoint, which converts to and from a chat request."""

from typing import Any

from toolgraft_vllm.protocol import NEEDS_OBJECTS


def take_over(serving: Any) -> None:
    create_chat, create_messages = serving.create_chat_completion, serving.create_messages

    async def create_marked_chat(request: Any, *args: Any, **kwargs: Any) -> Any:
        vars(request)[NEEDS_OBJECTS] = True
        return await create_chat(request, *args, **kwargs)

    async def create_with_result_ids(request: Any, raw_request: Any = None) -> Any:
        _restore_result_ids(request, getattr(raw_request, "_json", {}))
        return await create_messages(request, raw_request)

    serving.create_chat_completion = create_marked_chat
    serving.create_messages = create_with_result_ids


def _restore_result_ids(request: Any, body: Any) -> None:
    """Up to 0.16, vLLM drops `tool_use_id` and reads `id`. Starlette still has the parsed body."""
    for message, sent in zip(request.messages, body.get("messages", ()), strict=False):
        if isinstance(message.content, list):
            for block, sent_block in zip(message.content, sent["content"], strict=False):
                if block.type == "tool_result" and not hasattr(block, "tool_use_id"):
                    block.id = sent_block.get("tool_use_id") or block.id
