"""SGLang behind `toolgraft proxy`."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from packaging.version import InvalidVersion, Version

from toolgraft import UsageError
from toolgraft_sglang.facts.old_prompts import OldPrompts
from toolgraft_tools.proxy import (
    Caller,
    ChatRequest,
    Failure,
    Format,
    Json,
    Model,
    RawRoutes,
    Refusal,
)

_FROM_THE_MODEL = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty")
"""Only the chat route takes their defaults from the model's generation config."""
_FLAGS = (
    *("sampling_defaults", "chat_template", "max_total_num_tokens"),
    *("speculative_eagle_topk", "speculative_num_steps", "speculative_num_draft_tokens"),
)
"""What we keep of the server's flags. The others may include its API key."""
_SCHEDULER_SECONDS = 3


class SglangRoutes(RawRoutes):
    title = "SGLang"
    owners = ("sglang",)
    chat_only: ClassVar[Mapping[str, Any]] = {
        **dict.fromkeys(("separate_reasoning", "stream_reasoning"), True),
        **dict.fromkeys(("return_meta_info", "return_prompt_token_ids"), False),
        **dict.fromkeys(("return_input_ids_in_sglext", "return_output_ids_in_sglext"), False),
        "return_sampling_mask": False,
        "input_ids": None,
    }
    constraints = ("regex", "ebnf")

    _version: Version | None = None
    _old_prompts: OldPrompts | None = None

    async def describe(self, upstream: Caller) -> Mapping[str, bytes]:
        self._flags: Json = {}
        # This route waits for the scheduler, and the proxy can do without it.
        with suppress(Failure, Refusal, InvalidVersion):
            flags = await upstream.get("/server_info", _SCHEDULER_SECONDS)
            self._flags = {name: flags.get(name) for name in _FLAGS}
            self._version = Version(str(flags.get("version")))
            self.title += f" {self._version}"
        with suppress(Refusal):
            return {"config.json": json.dumps(await upstream.get("/model_info")).encode()}
        return {}

    async def prepare(self, upstream: Caller, format: Format, model: Model) -> Sequence[str]:
        if not await self._renders(upstream):
            self._old_prompts = await self._load_template(model)
        self._defaults: Json = {}
        if self._flags.get("sampling_defaults") == "openai":
            return ()
        if (config := await asyncio.to_thread(model.generation_config)) is None:
            return [
                "the model's files cannot be read here, so its default temperature and top_p "
                "are not applied (give its folder as --model)"
            ]
        self._defaults = {
            key: config[key] for key in _FROM_THE_MODEL if config.get(key) is not None
        }
        return ()

    async def _renders(self, upstream: Caller) -> bool:
        """Whether `/v1/tokenize` takes messages, as it does from 0.5.12."""
        if self._version and not self._version.is_devrelease:
            return self._version >= Version("0.5.12")
        try:
            await upstream.post("/v1/tokenize", {"messages": [{"role": "user", "content": "Hi"}]})
        except Refusal as refusal:
            if refusal.status not in (400, 422):
                raise
            return False
        return True

    async def _load_template(self, model: Model) -> OldPrompts:
        cause = "SGLang before 0.5.12 cannot render a prompt for the proxy"
        if self._flags.get("chat_template") and not model.is_given:
            raise UsageError(
                f"{cause}, and this server has a --chat-template of its own; give a copy of the "
                "model's folder with that template as chat_template.jinja, as --model."
            )
        if (template := await asyncio.to_thread(model.template)) is None:
            raise UsageError(
                f"{cause}, and no chat template of {model.name!r} can be read here; give the "
                "folder that has it as --model."
            )
        return OldPrompts(template, self._version or Version("0.5.9"))

    async def render(self, upstream: Caller, request: ChatRequest) -> list[int]:
        if self._old_prompts is None:
            body = request.prompt_fields("task", "response_format")
            # The chat route ignores these two, and this one would not.
            body.pop("add_generation_prompt", None)
            body.pop("add_special_tokens", None)
            return list((await upstream.post("/v1/tokenize", body))["tokens"])
        texts = await asyncio.to_thread(self._old_prompts.render, request)
        body = {"prompt": texts, "add_special_tokens": False}
        return [n for ids in (await upstream.post("/v1/tokenize", body))["tokens"] for n in ids]

    async def decode(self, upstream: Caller, ids: Sequence[int]) -> str:
        body = {"tokens": ids, "skip_special_tokens": False}
        return str((await upstream.post("/v1/detokenize", body))["text"])

    def completion(self, request: ChatRequest, prompt: list[int]) -> Json:
        body = self._defaults | request.sampling_fields()
        body.pop("json_schema", None)  # only the raw route has it
        limit = self._room(prompt) if request.max_tokens is None else request.max_tokens
        body |= {"prompt": prompt, "max_tokens": limit, "logprobs": request.top_logprobs}
        return body | {"skip_special_tokens": False}

    def stop_of(self, request: ChatRequest, choice: Json) -> str | int | None:
        return choice.get("matched_stop")

    def _room(self, prompt: list[int]) -> int:
        """The raw route needs a number, and refuses one that the context or cache cannot hold."""
        flag = self._flags.get
        drafts = (flag("speculative_eagle_topk") or 0) * (flag("speculative_num_steps") or 0)
        reserved = max(drafts, flag("speculative_num_draft_tokens") or 0)
        sizes = self.card.get("max_model_len"), flag("max_total_num_tokens")
        return max(1, int(min(filter(None, sizes), default=0)) - 1 - reserved - len(prompt))
