"""Fixes a request's history just before SGLang renders it. Every endpoint renders in this place."""

from collections.abc import Callable, Mapping
from functools import cache
from types import ModuleType
from typing import Any

from toolgraft.adapter import HistoryFixer, wrap
from toolgraft_sglang.request_state import ServedModel

Render = Callable[[Any], Any]

_FOR_A_PROBE = {"continue_final_message": False, "tools": None, "tool_choice": "none"}


def render_fixed(request: Any, render: Render) -> Any:
    if (fixer := ServedModel.history) is None or getattr(request, "input_ids", None):
        return render(request)
    key, as_sent = HistoryFixer.key(None, request.chat_template_kwargs), request.messages
    if probes := fixer.probes_for(key):
        fixer.learn(key, _prompts(probes, request, render))
    dicts = list(map(_as_dict, as_sent))
    if (fixed := fixer.fix(dicts, key)) is None:
        return render(request)
    unchanged = dict(zip(map(id, dicts), as_sent, strict=True))
    try:
        request.messages = [unchanged.get(id(each)) or _as_message(each) for each in fixed]
        return render(request)
    except Exception as error:
        # A request that the stock server would serve must never fail because of a fix.
        request.messages = as_sent
        try:
            return render(request)
        except Exception:
            raise error from None


def _prompts(probes: Mapping[str, list[Any]], request: Any, render: Render) -> dict[str, str]:
    prompts: dict[str, str] = {}
    for name, messages in probes.items():
        try:
            changes = _FOR_A_PROBE | {"messages": list(map(_as_message, messages))}
            rendered = render(request.model_copy(update=changes))
        except Exception:
            if not prompts:  # not even the plain one renders, so the request itself is at fault
                break
            continue
        prompt = rendered.prompt or rendered.prompt_ids
        prompts[name] = prompt if isinstance(prompt, str) else ServedModel.tokenizer.decode(prompt)
    return prompts


def _as_dict(message: Any) -> dict[str, Any]:
    """Faster than `model_dump`, since content stays as it is."""
    fields = dict(vars(message))
    if calls := fields.get("tool_calls"):
        fields["tool_calls"] = [vars(each) | {"function": vars(each.function)} for each in calls]
    return fields


def _as_message(fields: dict[str, Any]) -> Any:
    return _message_class(fields["role"] == "user").model_validate(fields)


@cache
def _message_class(is_user: bool) -> Any:
    """SGLang's own class drops a reasoning field that it does not know, but a template may read."""
    from sglang.srt.entrypoints.openai import protocol

    if is_user:
        return protocol.ChatCompletionMessageUserParam
    stock = protocol.ChatCompletionMessageGenericParam
    return type(stock.__name__, (stock,), {"model_config": {"extra": "allow"}})


def keep_reasoning(module: ModuleType) -> None:
    """Older releases drop `reasoning` as they validate, but Starlette still has the parsed body."""

    @wrap(module.OpenAIServingChat, "_convert_to_internal_request")
    def convert(stock: Any, self: Any, request: Any, raw_request: Any = None, **kwargs: Any) -> Any:
        fixer = ServedModel.history
        if fixer and raw_request and raw_request.url.path.endswith("/chat/completions"):
            sent = getattr(raw_request, "_json", {}).get("messages", ())
            lost = [
                (message, fields["reasoning"])
                for message, fields in zip(request.messages, sent, strict=False)
                if message.role == "assistant" and not message.reasoning_content
                if fields.get("reasoning") and isinstance(fields["reasoning"], str)
            ]
            for message, reasoning in lost:
                message.reasoning_content = reasoning
            fixer.count(["reasoning"] if lost else [])
        return stock(self, request, raw_request, **kwargs)
