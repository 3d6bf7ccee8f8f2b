"""Puts our structural tag on a request, where vLLM has no grammar in the model's own syntax."""

from typing import Any

from vllm.sampling_params import StructuredOutputsParams

from toolgraft.adapter import Graft, strict_tag
from toolgraft_vllm.protocol import (
    STRUCTURAL_TAG,
    constraint_on,
    is_forced,
    named_tool,
    offered_tools,
)
from toolgraft_vllm.stock_parser import ServedModel


class _Constraint(StructuredOutputsParams):
    def all_non_structural_tag_constraints_none(self) -> bool:
        """If it is True, /v1/responses lets the reasoning parser replace the tag, with None."""
        return False


def has_own_constraint(request: Any) -> bool:
    """Ask before a stock parser adjusts the request, since that may add one."""
    text = getattr(request, "text", None)
    wanted = getattr(request, "response_format", None) or getattr(text, "format", None)
    is_plain = getattr(wanted, "type", "text") == "text"
    return not is_plain or getattr(request, "structured_outputs", None) is not None


def constrain(request: Any, graft: Graft, had_own_constraint: bool) -> None:
    """A forced call overrides the request's own constraint, as it does in vLLM."""
    stock = constraint_on(request)
    if stock and (stock.structural_tag or stock.grammar):
        return
    if had_own_constraint and not is_forced(request):
        return
    if tag := our_tag(request, graft):
        put_tag(request, tag)


def our_tag(request: Any, graft: Graft) -> str | None:
    choice = request.tool_choice
    if name := named_tool(request):
        choice = {"type": getattr(choice, "type", "function"), "name": name}
    parallel = getattr(request, "parallel_tool_calls", None) is not False
    obstacle = ServedModel.grammar_obstacle
    return strict_tag(graft.format, offered_tools(request), choice, parallel, obstacle=obstacle)


def put_tag(request: Any, tag: str) -> None:
    """The tag takes the place of any other constraint."""
    constraint = _Constraint(structural_tag=tag)
    vars(request)[STRUCTURAL_TAG] = constraint
    if hasattr(request, "response_format"):
        request.structured_outputs, request.response_format = constraint, None
    elif is_forced(request) and getattr(request.text, "format", None):
        request.text = None


def as_all_strict(request: Any) -> Any:
    """A copy for vLLM's own grammars, which check the arguments only of strict tools."""

    def strict(tool: Any) -> Any:
        if hasattr(tool, "function"):
            return tool.model_copy(update={"function": strict(tool.function)})
        return tool.model_copy(update={"strict": True}) if hasattr(tool, "parameters") else tool

    return request.model_copy(update={"tools": list(map(strict, request.tools or ()))})
