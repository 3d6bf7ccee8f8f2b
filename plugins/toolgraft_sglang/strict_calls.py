"""Puts our structural tag on a request, where SGLang has no grammar in the model's own syntax."""

import json
from functools import partial
from typing import Any, NamedTuple

from toolgraft.adapter import Graft, settings, strict_tag
from toolgraft.grammar import Thinking


class StructuralTag(NamedTuple):
    """What SGLang needs of its own pydantic class."""

    text: str
    replaced: Any
    """SGLang's own constraint for the request, or None."""

    def model_dump(self, **_: Any) -> Any:
        return json.loads(self.text)


def constrain(
    serving: Any, request: Any, rendered: Any, graft: Graft, tools: Any, thinking: Thinking | None
) -> bool:
    """Whether the tag was set. The model then writes its own syntax, even for a forced call."""
    stock = rendered.tool_call_constraint
    is_native = stock is not None and stock[0] != "json_schema"
    # SGLang's own grammars check the arguments only of strict tools.
    if is_native and (not settings().strict or all(tool.function.strict for tool in tools)):
        return False
    wanted = getattr(request.response_format, "type", "text")
    if wanted != "text" or request.regex or request.ebnf:
        return False
    choice = request.tool_choice
    tag = strict_tag(
        graft.format,
        (tool.model_dump() for tool in tools),
        choice.model_dump() if hasattr(choice, "model_dump") else choice,
        getattr(request, "parallel_tool_calls", None) is not False,
        # SGLang holds the grammar back only for reasoning that it is sure of.
        thinking="auto" if thinking == "auto" else "off",
        obstacle=_obstacle_in(serving.tokenizer_manager),
    )
    if tag:
        rendered.tool_call_constraint = "structural_tag", StructuralTag(tag, stock)
        request.tool_choice = "auto"  # from here on, it only picks between JSON and the detector
    return tag is not None


def _obstacle_in(manager: Any) -> str | None:
    setting = getattr(manager, "config_value", None) or partial(getattr, manager.server_args)
    backend = setting("grammar_backend")
    if backend in ("xgrammar", None):
        return None
    return f"the grammar back end is {backend}, and only xgrammar reads structural tags"


def yield_to_text_format(convert: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    """Wraps `to_sampling_params` on /v1/responses, which refuses a request with two grammars."""
    _, ours = kwargs.get("tool_call_constraint") or (None, None)
    wanted = getattr(getattr(getattr(request, "text", None), "format", None), "type", "text")
    if isinstance(ours, StructuralTag) and wanted != "text":
        kwargs["tool_call_constraint"] = ours.replaced
    return convert(request, *args, **kwargs)
