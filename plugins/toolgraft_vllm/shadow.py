"""Shadow mode: watches the input and output of a stock chat serving object, and changes neither."""

from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

from toolgraft.adapter import compare_in_shadow, never_raises
from toolgraft_vllm.protocol import count_calls


def watch(serving: Any, tokenizer: Any) -> None:
    # From 0.33, the Messages endpoint streams from chunk objects and not from their text.
    has_raw = hasattr(serving, "chat_completion_stream_generator_raw")
    streaming = "chat_completion_stream_generator" + "_raw" * has_raw
    stream, respond = getattr(serving, streaming), serving.chat_completion_full_generator

    async def watch_stream(
        request: Any, results: Any, *args: Any, **kwargs: Any
    ) -> AsyncGenerator[Any, None]:
        seen, chunks = _Seen(results), []
        async with aclosing(stream(request, seen.results(), *args, **kwargs)) as stock:
            async for chunk in stock:
                chunks.append(chunk)
                yield chunk
        seen.compare(request, tokenizer, args, chunks)

    async def watch_response(request: Any, results: Any, *args: Any, **kwargs: Any) -> Any:
        seen = _Seen(results)
        response = await respond(request, seen.results(), *args, **kwargs)
        seen.compare(request, tokenizer, args, [response])
        return response

    setattr(serving, streaming, watch_stream)
    serving.chat_completion_full_generator = watch_response


class _Seen:
    def __init__(self, results: AsyncIterator[Any]) -> None:
        self._results = results
        self._prompt: list[int] = []
        self._texts: dict[int, list[str]] = defaultdict(list)
        self._ids: dict[int, list[int]] = defaultdict(list)
        self._endings: dict[int, tuple[Any, Any]] = {}

    async def results(self) -> AsyncIterator[Any]:
        async for result in self._results:
            self._prompt = self._prompt or result.prompt_token_ids
            for output in result.outputs:
                self._texts[output.index].append(output.text)
                self._ids[output.index] += output.token_ids
                self._endings[output.index] = output.finish_reason, output.stop_reason
            yield result

    @never_raises
    def compare(self, request: Any, tokenizer: Any, args: Any, answer: list[Any]) -> None:
        if request.echo:
            return
        outputs = {
            index: ("".join(self._texts[index]), self._ids[index], *ending)
            for index, ending in self._endings.items()
        }
        _id, _model, conversation, *_ = args
        compare_in_shadow(
            request, tokenizer, self._prompt, count_calls(conversation), outputs, answer
        )
