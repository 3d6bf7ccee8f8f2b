"""Switches a running scripted server to other parsers, by rebuilding SGLang's serving objects."""

import logging
import os
from argparse import Namespace
from functools import partial
from importlib.metadata import version
from operator import setitem
from types import ModuleType
from typing import Any

from packaging.version import Version
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from toolgraft.adapter import ROLES, SERVE_PATH, catch_up, settings
from toolgraft_sglang import inject, registration

# SGLang's prompt encoders for these accept only the family's real tokenizer.
_NEED_THEIR_TOKENIZER = ("Inkling",)


def add_route(http_server: ModuleType) -> None:
    async def serve(request: Request) -> Any:
        try:
            if request.method == "POST":
                _serve(http_server, await request.json())
            else:
                await catch_up()
        except (Exception, SystemExit) as refusal:
            return PlainTextResponse(str(refusal) or repr(refusal), 400)
        return PlainTextResponse("")

    http_server.app.routes.insert(0, Route(SERVE_PATH, serve, methods=["HEAD", "POST"]))


def _serve(http_server: ModuleType, wanted: dict[str, Any]) -> None:
    os.environ.update(wanted.get("settings", {}))
    settings.cache_clear()
    shared, state = http_server._global_state, http_server.app.state
    manager = shared.tokenizer_manager
    parsers = _parser_names(wanted, manager.model_path)
    if Version(version("sglang")) >= Version("0.5.18"):
        manager.record_config_updates("toolgraft", **parsers)
    else:
        vars(manager.server_args).update(parsers)

    config = manager.model_config.hf_config
    config.model_type = wanted["model_type"]
    config.architectures = [
        "LlamaForCausalLM" if name.startswith(_NEED_THEIR_TOKENIZER) else name
        for name in wanted["architectures"]
    ]
    if "chat_template" in wanted:
        manager.tokenizer.chat_template = wanted["chat_template"]
    shared.template_manager = templates = type(shared.template_manager)()
    templates.initialize_templates(tokenizer_manager=manager, model_path=manager.model_path)

    state.openai_serving_chat = type(state.openai_serving_chat)(manager, templates)
    # Only the proxy uses this route, and it is tested in front of stock servers.
    if hasattr(tokenize := state.openai_serving_tokenize, "chat_serving") and not _is_loaded():
        state.openai_serving_tokenize = type(tokenize)(manager, templates)
    if hasattr(state, "anthropic_serving"):
        state.anthropic_serving = type(state.anthropic_serving)(state.openai_serving_chat)
    _serve_responses(state, manager, templates)


def _is_loaded() -> bool:
    return inject.inject.cache_info().currsize > 0


def _parser_names(wanted: dict[str, Any], model_path: str) -> dict[str, str | None]:
    """The values that SGLang's command line would leave, after the same checks and swaps."""
    if _is_loaded():
        registration.undo_swaps()
    for role in ROLES:
        if wanted[role] and wanted[role] not in registration.parser_table(role):
            raise ValueError(f"This release has no {role} parser named {wanted[role]}.")
    parsers = {"tool_call_parser": wanted["tool"], "reasoning_parser": wanted["reasoning"]}
    if _is_loaded():
        arguments = Namespace(model_path=model_path, **parsers)
        inject.swap_names(arguments, partial(setitem, parsers), wanted["model_type"])
    return parsers


def _serve_responses(state: Any, manager: Any, templates: Any) -> None:
    from sglang.srt.entrypoints.openai.serving_responses import OpenAIServingResponses

    try:
        state.openai_serving_responses = OpenAIServingResponses(manager, templates)
    except Exception:  # as at start-up, the other endpoints go on without it
        logging.getLogger("sglang.toolgraft").exception("/v1/responses is off")
        state.openai_serving_responses = None
