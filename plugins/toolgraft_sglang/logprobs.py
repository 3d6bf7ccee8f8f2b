"""Streams the logprobs of every token. Most releases drop those of a step that sends no content."""

import copy
import json
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from toolgraft.adapter import wrap
from toolgraft_sglang.registration import grafts_in

_DATA = "data: "


def keep_streamed_logprobs(chat: type) -> None:
    @wrap(chat, "_generate_chat_stream")
    def stream(generate: Any, self: Any, adapted: Any, request: Any, *args: Any) -> Any:
        if request.logprobs and grafts_in(self):
            return _with_every_logprob(generate, self, adapted, request, *args)
        return generate(self, adapted, request, *args)


async def _with_every_logprob(generate: Any, serving: Any, *args: Any) -> AsyncGenerator[str, None]:
    """Attach all unsent logprobs to the choice's next chunk. There is always a final chunk."""
    unsent: dict[int, list[Any]] = defaultdict(list)

    def note(output: Any, *args: Any) -> Any:
        logprobs = serving._process_streaming_logprobs(output, *args)
        unsent[output.get("index", 0)] += json.loads(logprobs.model_dump_json())["content"]
        return logprobs

    noting = copy.copy(serving)  # for this request alone
    noting._process_streaming_logprobs = note
    async with aclosing(generate(noting, *args)) as chunks:
        async for chunk in chunks:
            yield _with_unsent(chunk, unsent) if unsent and chunk.startswith(_DATA + "{") else chunk


def _with_unsent(chunk: str, unsent: dict[int, list[Any]]) -> str:
    body = json.loads(chunk.removeprefix(_DATA))
    for choice in body.get("choices", ()):
        if choice["index"] in unsent and not choice["delta"].get("role"):
            choice["logprobs"] = {"content": unsent.pop(choice["index"])}
    return f"{_DATA}{json.dumps(body, ensure_ascii=False, separators=(',', ':'))}\n\n"
