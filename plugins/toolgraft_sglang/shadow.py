"""Shadow mode: watches the input and output of the stock chat serving code, and changes neither."""

from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from types import ModuleType
from typing import Any

from toolgraft import adapter

_SEEN = "_toolgraft_seen"
_streaming: dict[int, "_Seen"] = {}
"""By the id of the request that goes to the tokenizer manager."""


class _Seen:
    def __init__(self, converted: Any, is_incremental: bool) -> None:
        self._prompt = converted.text or converted.input_ids
        self._is_incremental = is_incremental
        self._texts: dict[int, list[str]] = defaultdict(list)
        self._ids: dict[int, list[int]] = defaultdict(list)
        self._endings: dict[int, tuple[Any, Any]] = {}

    @adapter.never_raises
    def add(self, index: int, output: dict[str, Any]) -> None:
        ending = output["meta_info"].get("finish_reason")
        if ending or self._is_incremental:  # otherwise each step has all the text so far
            self._texts[index].append(output["text"])
            self._ids[index] += output.get("output_ids") or ()
        if ending:  # copied now, since SGLang overwrites it when it finds a call
            self._endings[index] = ending.get("type"), ending.get("matched")
            if len(self._ids[index]) != output["meta_info"]["completion_tokens"]:
                self._ids[index] = []  # some releases stream ids as deltas, and text not

    @adapter.never_raises
    def compare(self, chat: Any, request: Any, answer: list[Any]) -> None:
        outputs = {
            n: ("".join(self._texts[n]), self._ids[n], *ending)
            for n, ending in self._endings.items()
        }
        tokenizer = chat.tokenizer_manager.tokenizer
        prior_calls = chat._get_history_tool_calls_cnt(request)
        adapter.compare_in_shadow(request, tokenizer, self._prompt, prior_calls, outputs, answer)


@cache
def watch_serving() -> None:
    adapter.when_imported("sglang.srt.entrypoints.openai.serving_chat", _wrap_start)


def _wrap_start(module: ModuleType) -> None:
    @adapter.wrap(module.OpenAIServingChat, "__init__")
    def start(stock: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **kwargs)
        # The Responses endpoint is a subclass, but parses in a loop of its own.
        if adapter.settings().shadow and not hasattr(self, "create_responses"):
            adapter.start_shadow("sglang")
            _watch(self)


def _watch(chat: Any) -> None:
    manager, convert = chat.tokenizer_manager, chat._convert_to_internal_request
    stream, build = chat._generate_chat_stream, chat._build_chat_response
    is_incremental = getattr(manager.server_args, "incremental_streaming_output", False)

    def convert_and_note(*args: Any, **kwargs: Any) -> Any:
        converted, request = convert(*args, **kwargs)
        vars(request)[_SEEN] = _Seen(converted, is_incremental)
        return converted, request

    async def watch_stream(
        converted: Any, request: Any, *args: Any, **kwargs: Any
    ) -> AsyncGenerator[str, None]:
        seen, chunks = vars(request).get(_SEEN) or _Seen(converted, is_incremental), []
        _streaming[id(converted)] = seen
        try:
            async with aclosing(stream(converted, request, *args, **kwargs)) as stock:
                async for chunk in stock:
                    chunks.append(chunk)
                    # The Messages endpoint stops reading here, so nothing after the loop would run.
                    if chunk == "data: [DONE]\n\n":
                        seen.compare(chat, request, chunks)
                    yield chunk
        finally:
            del _streaming[id(converted)]

    def generate_and_note(converted: Any, *args: Any, **kwargs: Any) -> Any:
        outputs = type(manager).generate_request(manager, converted, *args, **kwargs)
        return _noting(outputs, seen) if (seen := _streaming.get(id(converted))) else outputs

    def build_and_compare(request: Any, outputs: Any, *args: Any, **kwargs: Any) -> Any:
        if (seen := vars(request).get(_SEEN)) is None:
            return build(request, outputs, *args, **kwargs)
        for index, output in enumerate(outputs):
            seen.add(index, output)
        response = build(request, outputs, *args, **kwargs)
        if hasattr(response, "choices"):
            seen.compare(chat, request, [response])
        return response

    chat._convert_to_internal_request, chat._generate_chat_stream = convert_and_note, watch_stream
    chat._build_chat_response, manager.generate_request = build_and_compare, generate_and_note


async def _noting(outputs: AsyncGenerator[Any, None], seen: _Seen) -> AsyncGenerator[Any, None]:
    async with aclosing(outputs):
        async for output in outputs:
            seen.add(output.get("index", 0), output)
            yield output
