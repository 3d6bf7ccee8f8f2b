"""Shadow mode: watches the input and output of the stock chat serving code, and changes neither."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from types import ModuleType
from typing import Any

from toolgraft.adapter import (
    compare_in_shadow,
    never_raises,
    settings,
    start_shadow,
    when_imported,
    wrap,
)

_SEEN = "_toolgraft_seen"


class _Seen:
    def __init__(self, converted: Any) -> None:
        self.prompt = converted.text or converted.input_ids
        self.outputs: list[dict[str, Any]] = []
        self.is_incremental = False

    def add(self, output: dict[str, Any]) -> None:
        """Unless the server streams deltas, each step has all the text, so only the last counts."""
        finish_reason = output["meta_info"].get("finish_reason")
        if finish_reason or self.is_incremental:
            self.outputs.append(_snapshot(output, output.get("index", 0)))

    @never_raises
    def compare(self, chat: Any, request: Any, answer: list[Any]) -> None:
        texts: dict[int, list[str]] = {}
        outputs = {}
        for each in self.outputs:
            texts.setdefault(each["index"], []).append(each["text"])
            if each["type"]:
                outputs[each["index"]] = (
                    "".join(texts[each["index"]]),
                    each["type"],
                    each["matched"],
                )
        tokenizer, prior_calls = (
            chat.tokenizer_manager.tokenizer,
            chat._get_history_tool_calls_cnt(request),
        )
        compare_in_shadow(request, tokenizer, self.prompt, prior_calls, outputs, answer)


def _snapshot(output: dict[str, Any], index: int) -> dict[str, Any]:
    """SGLang overwrites the finish reason when it finds a call."""
    ending = output["meta_info"].get("finish_reason") or {}
    return {
        "index": index,
        "text": output["text"],
        "type": ending.get("type"),
        "matched": ending.get("matched"),
    }


@cache
def watch_serving() -> None:
    when_imported("sglang.srt.entrypoints.openai.serving_chat", _wrap_serving_chat)


def _wrap_serving_chat(module: ModuleType) -> None:
    chat = module.OpenAIServingChat

    @wrap(chat, "__init__")
    def start(stock: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **kwargs)
        if settings().shadow:
            start_shadow("sglang")
            _watch(self)


def _watch(chat: Any) -> None:
    manager = chat.tokenizer_manager
    convert, stream, build = (
        chat._convert_to_internal_request,
        chat._generate_chat_stream,
        chat._build_chat_response,
    )
    generate = type(manager).generate_request

    def convert_and_note(*args: Any, **kwargs: Any) -> Any:
        converted, request = convert(*args, **kwargs)
        vars(request)[_SEEN] = seen = _Seen(converted)
        seen.is_incremental = getattr(manager.server_args, "incremental_streaming_output", False)
        return converted, request

    async def watch_stream(
        converted: Any, request: Any, *args: Any, **kwargs: Any
    ) -> AsyncGenerator[str, None]:
        seen, chunks = vars(request).get(_SEEN) or _Seen(converted), []
        streaming[id(converted)] = seen
        try:
            async with aclosing(stream(converted, request, *args, **kwargs)) as stock:
                async for chunk in stock:
                    chunks.append(chunk)
                    yield chunk
        finally:
            del streaming[id(converted)]
            # Also if the caller stops reading at the last chunk. Unfinished choices are left out.
            seen.compare(chat, request, chunks)

    def generate_and_note(converted: Any, *args: Any, **kwargs: Any) -> Any:
        outputs = generate(manager, converted, *args, **kwargs)
        return _noting(outputs, seen) if (seen := streaming.get(id(converted))) else outputs

    def build_and_compare(request: Any, outputs: Any, *args: Any, **kwargs: Any) -> Any:
        if seen := vars(request).get(_SEEN):
            seen.outputs = [_snapshot(output, index) for index, output in enumerate(outputs)]
        response = build(request, outputs, *args, **kwargs)
        if seen and hasattr(response, "choices"):
            seen.compare(chat, request, [response])
        return response

    streaming: dict[int, _Seen] = {}
    chat._convert_to_internal_request, chat._generate_chat_stream = convert_and_note, watch_stream
    chat._build_chat_response, manager.generate_request = build_and_compare, generate_and_note


async def _noting(outputs: AsyncGenerator[Any, None], seen: _Seen) -> AsyncGenerator[Any, None]:
    async with aclosing(outputs):
        async for output in outputs:
            seen.add(output)
            yield output
