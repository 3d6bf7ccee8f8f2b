"""Middleware that switches a running scripted server to other parsers, through vLLM's own setup."""

import asyncio
import json
import os
import sys
from collections.abc import Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import PlainTextResponse

from toolgraft.adapter import SERVE_PATH, catch_up, settings
from toolgraft_vllm.scripted import has_real_tokenizer
from toolgraft_vllm.scripted.tekken import allow_any_output

_SET_UP_MODULES = (
    "vllm.entrypoints.launchers.api_server.app_state",
    "vllm.entrypoints.openai.api_server",
)


class Reconfigure:
    def __init__(self, app: Any) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope.get("path") != SERVE_PATH:
            await self._app(scope, receive, send)
            return
        try:
            if scope["method"] == "POST":
                await _serve(scope["app"].state, json.loads(await Request(scope, receive).body()))
            else:
                await _receive_tokens(scope["app"].state, Request(scope).query_params)
                await catch_up()
            response = PlainTextResponse("")
        except (Exception, SystemExit) as refusal:
            response = PlainTextResponse(str(refusal) or repr(refusal), 400)
        await response(scope, receive, send)


async def _receive_tokens(state: Any, counts: Mapping[str, str]) -> None:
    """Waits, for about a second at most, until this many tokens of each request have arrived."""
    running = state.engine_client.output_processor.request_states
    for request, count in counts.items():
        for _ in range(1000):
            known = running.get(request)
            if known is None or len(known.detokenizer.output_token_ids) >= int(count):
                break
            await asyncio.sleep(0.001)


async def _serve(state: Any, wanted: dict[str, Any]) -> None:
    """The engine core keeps the reasoning parser that it started with; it only gates grammars."""
    os.environ.update(wanted.get("settings", {}))
    settings.cache_clear()
    args, engine = state.args, state.engine_client
    args.tool_call_parser, args.enable_auto_tool_choice = wanted["tool"], bool(wanted["tool"])
    args.reasoning_parser = wanted["reasoning"] or ""
    for config in (args, engine.vllm_config):
        config.structured_outputs_config.reasoning_parser = args.reasoning_parser
    if "chat_template" in wanted:
        args.chat_template = engine.tokenizer.chat_template = wanted["chat_template"]
    if not has_real_tokenizer():
        allow_any_output()
    engine.model_config.hf_config.model_type = wanted["model_type"]
    # Cohere's parsers ignore the switch for tool grammars, but add none without an architecture.
    is_cohere = wanted["model_type"].startswith("cohere")
    engine.model_config._architecture = None if is_cohere else "LlamaForCausalLM"
    module = next(sys.modules[name] for name in _SET_UP_MODULES if name in sys.modules)
    await module.init_app_state(engine, state, args)
