"""SGLang behind `toolgraft proxy`."""

import asyncio
import json
import re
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
    Prompt,
    RawRoutes,
    Refusal,
)

_FROM_THE_MODEL = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty")
"""Only the chat route takes their defaults from the model's generation config."""
_FLAGS = (
    *(
        "sampling_defaults",
        "chat_template",
        "allow_auto_truncate",
        "grammar_backend",
        "max_total_num_tokens",
    ),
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
        if (backend := self._flags.get("grammar_backend")) not in ("xgrammar", None):
            self.tag_obstacle = f"the grammar back end is {backend}, which reads no structural tags"
        if not await self._renders(upstream):
            self._old_prompts = await self._load_template(upstream, model)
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
        """`/v1/tokenize` takes messages from 0.5.12.

        In older releases it also fails for any text, if the tokenizer has no maximum length.
        """
        try:
            await upstream.post("/v1/tokenize", {"messages": [{"role": "user", "content": "Hi"}]})
        except Refusal as refusal:
            if refusal.status not in (400, 404, 405, 422, 500):
                raise
            return False
        return True

    async def _load_template(self, upstream: Caller, model: Model) -> OldPrompts:
        cause = "This SGLang cannot render a prompt for the proxy"
        if self._flags.get("chat_template") and not model.is_given:
            raise UsageError(
                f"{cause}, and it has a --chat-template of its own; give a copy of the "
                "model's folder with that template as chat_template.jinja, as --model."
            )
        if (template := await asyncio.to_thread(model.template)) is None:
            raise UsageError(
                f"{cause}, and no chat template of {model.name!r} can be read here; give the "
                "folder that has it as --model."
            )
        adds_bos = await self._count(upstream, "a", generates=bool(self._reserved)) > 1
        return OldPrompts(template, self._version or Version("0.5.9"), adds_bos)

    async def render(self, upstream: Caller, request: ChatRequest) -> Prompt:
        if self._old_prompts is None:
            body = request.prompt_fields("task", "response_format")
            # The chat route ignores these two, and this one would not.
            body.pop("add_generation_prompt", None)
            body.pop("add_special_tokens", None)
            return list((await upstream.post("/v1/tokenize", body))["tokens"])
        return await asyncio.to_thread(self._old_prompts.render, request)

    async def decode(self, upstream: Caller, ids: Sequence[int]) -> str:
        body = {"tokens": ids, "skip_special_tokens": False}
        return str((await upstream.post("/v1/detokenize", body))["text"])

    async def completion(self, upstream: Caller, request: ChatRequest, prompt: Prompt) -> Json:
        body = self._defaults | request.sampling_fields()
        body.pop("json_schema", None)  # only the raw route has it
        limit = (
            await self._room(upstream, prompt) if request.max_tokens is None else request.max_tokens
        )
        body |= {"prompt": prompt, "max_tokens": limit, "logprobs": request.top_logprobs}
        return body | {"skip_special_tokens": False}

    def stop_of(self, request: ChatRequest, choice: Json) -> str | int | None:
        return choice.get("matched_stop")

    @property
    def _reserved(self) -> int:
        """The tokens that speculative decoding may add to the length of a prompt."""
        flag = self._flags.get
        drafts = (flag("speculative_eagle_topk") or 0) * (flag("speculative_num_steps") or 0)
        return int(max(drafts, flag("speculative_num_draft_tokens") or 0))

    async def _room(self, upstream: Caller, prompt: Prompt) -> int:
        """The raw route needs a number, and refuses one that the context or cache cannot hold."""
        sizes = self.card.get("max_model_len"), self._flags.get("max_total_num_tokens")
        room = int(min(filter(None, sizes), default=0)) - 1 - self._reserved
        if not isinstance(prompt, str):
            return max(1, room - len(prompt))
        at_most = len(prompt.encode(errors="replace")) + 1  # a token has at least one byte
        return max(
            1, room - (at_most if at_most < room / 4 else await self._count(upstream, prompt))
        )

    async def _count(self, upstream: Caller, text: str, generates: bool = False) -> int:
        """The tokens in a prompt. It tells them with no prefill when it refuses a huge limit.

        That count may include reserved tokens. The one after it `generates` a token is exact.
        """
        limit = 1 if generates or self._flags.get("allow_auto_truncate") else 2**30
        body = {"model": self.card["id"], "prompt": text, "max_tokens": limit}
        try:
            return int((await upstream.post("/v1/completions", body))["usage"]["prompt_tokens"])
        except Refusal as refusal:
            if not (found := re.search(rb"(\d+) tokens from the input", refusal.body)):
                raise
            return int(found[1])
