"""llama.cpp's server behind `toolgraft proxy`. It has no Python, so there is nothing to graft."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from toolgraft_tools.proxy import (
    Caller,
    ChatRequest,
    Format,
    Json,
    Model,
    Prompt,
    RawRoutes,
    Refusal,
)


class LlamaCppRoutes(RawRoutes):
    title = "llama.cpp"
    owners = ("llamacpp",)
    constraints = ("grammar", "json_schema")
    tag_obstacle = "llama.cpp reads no structural tags"

    async def describe(self, upstream: Caller) -> Mapping[str, bytes]:
        with suppress(Refusal):
            properties = await upstream.get("/props")
            self.title += f" {properties.get('build_info', '')}".rstrip()
            config = {key: properties.get(key) for key in ("bos_token", "eos_token")}
            config["chat_template"] = properties.get("chat_template_tool_use") or properties.get(
                "chat_template"
            )
            return {"tokenizer_config.json": json.dumps(config).encode()}
        return {}

    async def prepare(self, upstream: Caller, format: Format, model: Model) -> Sequence[str]:
        """The server drops each special token from the text, unless a request names it."""
        detectors = filter(None, (format.reasoning, format.tool_calls))
        markers = " ".join(marker for detector in detectors for marker in detector.markers)
        found = await upstream.post("/tokenize", {"content": markers, "with_pieces": True})
        pieces = (token["piece"] for token in found["tokens"])
        self._markers = sorted({piece for piece in pieces if isinstance(piece, str)})
        return ()

    async def render(self, upstream: Caller, request: ChatRequest) -> list[int]:
        text = (await upstream.post("/apply-template", request.prompt_fields()))["prompt"]
        found = await upstream.post("/tokenize", {"content": text, "add_special": True})
        return list(found["tokens"])

    async def decode(self, upstream: Caller, ids: Sequence[int]) -> str:
        return str((await upstream.post("/detokenize", {"tokens": ids}))["content"])

    async def completion(self, upstream: Caller, request: ChatRequest, prompt: Prompt) -> Json:
        body: Json = request.sampling_fields() | {
            "prompt": prompt,
            "preserved_tokens": self._markers,
        }
        if request.max_tokens is not None:
            body["max_tokens"] = request.max_tokens
        if request.top_logprobs is not None:
            body["n_probs"] = max(1, request.top_logprobs)
        if request.response_type != "text":  # only the chat route reads `response_format`
            given = body.pop("response_format")
            holder = (
                given.get("json_schema") if isinstance(given.get("json_schema"), dict) else given
            )
            body["json_schema"] = holder.get("schema") or {"type": "object"}
        return body

    def stop_of(self, request: ChatRequest, choice: Json) -> str | int | None:
        """It does not say whether a stop string matched, so assume that one did."""
        return "" if request.body.get("stop") else None
