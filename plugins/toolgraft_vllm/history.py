"""Fixes a request's history just before vLLM renders it. Every endpoint renders in this place."""

import logging
import sys
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from types import ModuleType
from typing import Any

from toolgraft.adapter import HistoryFixer, wrap
from toolgraft_vllm.stock_parser import ServedModel

Render = Callable[[list[Any]], Awaitable[Any]]

_FOR_A_PROBE = {"add_generation_prompt": True, "continue_final_message": False}
_THINKING = "toolgraft_thinking"


def wrap_renderer(renderer: Any) -> None:
    """From vLLM 0.15. In 0.15, the template's arguments are keywords and not an object."""
    stock = partial(type(renderer).render_messages_async, renderer)

    async def render(messages: list[Any], *args: Any, **kwargs: Any) -> Any:
        if params := args[0] if args else kwargs.pop("params", None):
            args, template, switches = (params,), params.chat_template, params.chat_template_kwargs
            plain = replace(params, chat_template_kwargs=switches | _FOR_A_PROBE | {"tools": None})
            probe = partial(stock, params=plain)
        else:
            template, switches = kwargs.get("chat_template"), kwargs
            probe = partial(stock, **kwargs | _FOR_A_PROBE | {"tools": None})
        return await _render(
            messages, lambda m: stock(m, *args, **kwargs), probe, template, switches
        )

    renderer.render_messages_async = render


def wrap_preprocessing(module: ModuleType) -> None:
    """Up to vLLM 0.14, which has no renderer."""

    @wrap(module.OpenAIServing, "_preprocess_chat")
    async def render(
        stock: Any, self: Any, request: Any, tokenizer: Any, messages: list[Any], **kwargs: Any
    ) -> Any:
        stock = partial(stock, self, request, tokenizer)
        probe = partial(stock, **kwargs | _FOR_A_PROBE | {"tool_dicts": None, "tool_parser": None})
        template, switches = kwargs["chat_template"], kwargs.get("chat_template_kwargs")
        return await _render(messages, partial(stock, **kwargs), probe, template, switches)


async def _render(
    messages: list[Any],
    render: Render,
    probe: Render,
    template: str | None,
    switches: Mapping[str, Any] | None,
) -> Any:
    if (fixer := ServedModel.history) is None:
        return await render(messages)
    _pass_thinking_on()
    for message in messages:
        # Older releases validate the calls lazily, as an iterator that can be read only once.
        if isinstance(message, dict) and not isinstance(message.get("tool_calls"), list | None):
            message["tool_calls"] = list(message["tool_calls"])
    key = HistoryFixer.key(template, switches)
    if probes := fixer.probes_for(key):
        fixer.learn(key, await _prompts(probes, probe))
    if (fixed := fixer.fix(messages, key)) is None:
        return await render(messages)
    try:
        return await render(_with_thinking(fixed, messages))
    except Exception as error:
        # A request that the stock server would serve must never fail because of a fix.
        try:
            return await render(messages)
        except Exception:
            raise error from None


async def _prompts(probes: Mapping[str, list[Any]], render: Render) -> dict[str, str]:
    # vLLM logs a traceback for each history that the template refuses, which some are meant to be.
    names = [name for name in list(sys.modules) if name.startswith("vllm.renderers")]
    loggers = [logging.getLogger(name) for name in (*names, "vllm.entrypoints.chat_utils")]
    prompts: dict[str, str] = {}
    for logger in loggers:
        logger.addFilter(_has_no_traceback)
    try:
        for name, messages in probes.items():
            try:
                _, prompt = await render(_with_thinking(messages, []))
            except Exception:
                if not prompts:  # not even the plain one renders, so the request itself is at fault
                    break
                continue
            prompt = prompt[0] if isinstance(prompt, list) else prompt
            prompts[name] = prompt.get("prompt") or ServedModel.tokenizer.decode(
                prompt["prompt_token_ids"]
            )
    finally:
        for logger in loggers:
            logger.removeFilter(_has_no_traceback)
    return prompts


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def _with_thinking(messages: list[Any], as_sent: list[Any]) -> list[Any]:
    """Mark the `thinking` fields that we added. vLLM drops that field, so a client's stays out."""
    sent = {id(each.get("thinking")) for each in as_sent if isinstance(each, dict)} | {id(None)}
    return [
        each | {_THINKING: each["thinking"]}
        if isinstance(each, dict) and id(each.get("thinking")) not in sent
        else each
        for each in messages
    ]


@cache
def _pass_thinking_on() -> None:
    for name in ("vllm.renderers.chat_utils", "vllm.entrypoints.chat_utils"):
        if hasattr(module := sys.modules.get(name), "_parse_chat_message_content"):

            @wrap(module, "_parse_chat_message_content")
            def parse(stock: Any, message: Any, *args: Any, **kwargs: Any) -> Any:
                parsed = stock(message, *args, **kwargs)
                for each in parsed if _THINKING in message else ():
                    each["thinking"] = message[_THINKING]
                return parsed

            return
