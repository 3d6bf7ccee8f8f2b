"""vLLM behind `toolgraft proxy`. Its Python and Rust frontends have the same routes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from packaging.version import InvalidVersion, Version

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

_HARMONY_STOPS = [200012, 200002]


class VllmRoutes(RawRoutes):
    title = "vLLM"
    owners = ("vllm", "vllm-frontend-rs")
    reasoning_fields: tuple[str, ...] = ("reasoning",)
    response_fields = ("prompt_token_ids", "prompt_logprobs")
    named_call_reason = "stop"
    chat_only: ClassVar[Mapping[str, Any]] = {
        "truncate_prompt_tokens": None,  # the room for the output would not be known
        "return_prompt_text": False,
    }
    constraints = ("structured_outputs",)
    may_delay_grammar = True  # with --reasoning-parser

    _version: Version | None = None
    _stop_ids: Sequence[int] = ()
    _keeps_markers = False

    async def describe(self, upstream: Caller) -> Mapping[str, bytes]:
        with suppress(Refusal, InvalidVersion):
            self._version = Version(str((await upstream.get("/version")).get("version")))
            self.title += f" {self._version}"
        if self.card.get("owned_by") == "vllm-frontend-rs":
            self.title += " (Rust frontend)"
        if self._is_before("0.16"):
            self.reasoning_fields = ("reasoning", "reasoning_content")
        return {}

    async def prepare(self, upstream: Caller, format: Format, model: Model) -> Sequence[str]:
        self._is_harmony = format.name == "gpt_oss"
        # Some releases add these ids only on the chat route, and old checkpoints do not list them.
        if (
            self._is_harmony
            and await self._encode(upstream, "<|call|><|return|>") == _HARMONY_STOPS
        ):
            self._stop_ids = _HARMONY_STOPS
        if format.name == "mistral":
            # Mistral's own tokenizer spells a marker out in a prompt. In an output it always keeps
            # its markers, and breaks multi-byte text if told to keep all special tokens.
            self._keeps_markers = len(await self._encode(upstream, "[TOOL_CALLS]")) > 2
        return ()

    async def _encode(self, upstream: Caller, text: str) -> list[int]:
        body = {"model": self.card["id"], "prompt": text, "add_special_tokens": False}
        return list((await upstream.post("/tokenize", body))["tokens"])

    async def render(self, upstream: Caller, request: ChatRequest) -> list[int]:
        # Harmony's prompt does not depend on it, and there `/tokenize` refuses a JSON schema.
        body = request.prompt_fields(*() if self._is_harmony else ["response_format"])
        body["messages"] = list(map(_with_reasoning, request.messages))
        if self._is_before("0.35"):
            body["chat_template_kwargs"] = self._switches(request)
        return list((await upstream.post("/tokenize", body))["tokens"])

    def _switches(self, request: ChatRequest) -> Json:
        """What the chat route passes to the template, and an older `/tokenize` leaves out."""
        switches, effort = dict(request.switches), request.body.get("reasoning_effort")
        if (documents := request.body.get("documents")) is not None:
            switches["documents"] = documents
        if effort is not None and (self._is_harmony or not self._is_before("0.14")):
            switches["reasoning_effort"] = effort
        if effort is not None and not self._is_before("0.22"):
            switches.setdefault("enable_thinking", effort != "none")
        return switches

    async def decode(self, upstream: Caller, ids: Sequence[int]) -> str:
        body = {"model": self.card["id"], "tokens": ids}
        return str((await upstream.post("/detokenize", body))["prompt"])

    async def completion(self, upstream: Caller, request: ChatRequest, prompt: Prompt) -> Json:
        body: Json = request.sampling_fields() | {
            "prompt": prompt,
            "logprobs": request.top_logprobs,
        }
        body.pop("include_reasoning", None)
        if (limit := request.max_tokens) is None and self.card.get("max_model_len"):
            limit = max(1, self.card["max_model_len"] - len(prompt))
        body["max_tokens"] = limit
        if not self._keeps_markers:
            body |= {"skip_special_tokens": False, "spaces_between_special_tokens": False}
        if self._stop_ids:
            body["stop_token_ids"] = [*body.get("stop_token_ids", ()), *self._stop_ids]
        return body

    def stop_of(self, request: ChatRequest, choice: Json) -> str | int | None:
        return choice.get("stop_reason")

    def _is_before(self, version: str) -> bool:
        return self._version is not None and self._version < Version(version)


def _with_reasoning(message: Json) -> Json:
    """The chat route accepts either name for it, and `/tokenize` only one."""
    if message.get("reasoning_content") and not message.get("reasoning"):
        return message | {"reasoning": message["reasoning_content"]}
    return message
