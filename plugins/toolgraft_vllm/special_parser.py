"""Keeps a model's grammar where vLLM builds it in a Parser class of that model's own.

vLLM picks such a class by a stock parser's name or base class, so it never does for a graft.
"""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, ClassVar

from vllm.parser.abstract_parser import Parser

from toolgraft import UsageError
from toolgraft.adapter import refuse
from toolgraft_vllm.parsers_in_use import ParsersInUse
from toolgraft_vllm.protocol import constraint_on, is_forced, wants_calls
from toolgraft_vllm.stock_parser import imported
from toolgraft_vllm.strict_calls import as_all_strict, has_own_constraint, our_tag, put_tag

_MESSAGE_START = {"type": "const_string", "value": "<|start|>assistant"}


def grammar_keepers(composed: Any, in_use: ParsersInUse) -> list[type]:
    """The base classes, one at most, to put in front of `composed`, the graft's Parser."""
    if in_use.reasoning and hasattr(composed, "_apply_structural_tags"):
        refuse("vLLM's Cohere tool parser cannot follow a graft; graft both parsers, or neither.")
    if in_use.stock_calls or in_use.stock_reasoning:  # vLLM has then chosen by that parser
        return []
    ours = composed.tool_parser_cls, composed.reasoning_parser_cls
    tool, reasoning = (each and each.stock.parser_class() for each in ours)
    keeper: type
    if hasattr(stock := tool or reasoning, "unified_parser_cls"):
        keeper, special = _Beam, stock.unified_parser_cls()
    elif hasattr(stock, "melody_preset"):
        keeper, special = _Cohere, imported("vllm.parser.cohere_command", "CohereCommandParser")
    else:
        return []
    members = {
        "tool_parser_cls": tool,
        "reasoning_parser_cls": reasoning,
        "tool_strict_level": getattr(composed, "tool_strict_level", None),
        "_enable_auto_tools": tool is not None,
    }
    as_stock = special and type(special.__name__, (special,), members)
    return [type(keeper.__name__, (keeper,), {"special": as_stock})] if as_stock else []


class _Keeper(Parser):
    in_use: ClassVar[ParsersInUse]
    special: ClassVar[type]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._special_arguments = args, kwargs
        self._special_prompt: Sequence[int] | None = None

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._special_prompt = prompt_token_ids
        super().set_prompt_token_ids(prompt_token_ids)

    def _stock_tag(self, request: Any) -> tuple[str | None, bool]:
        """The tag that a stock server would add, and whether it also covers the reasoning."""
        args, kwargs = self._special_arguments
        try:
            parser = self.special(*args, **kwargs)
            if self._special_prompt is not None:
                parser.set_prompt_token_ids(self._special_prompt)
            adjusted = parser.adjust_request(request.model_copy())
        except Exception as error:  # it needs the model's own tokenizer and architecture
            _log_once(self.special.__name__, type(error).__name__)
            return None, False
        if (constraint := constraint_on(adjusted)) is None or constraint is constraint_on(request):
            return None, False
        return constraint.structural_tag, getattr(adjusted, "_grammar_from_parser", False)


class _Beam(_Keeper):
    def adjust_request(self, request: Any) -> Any:
        # The grammar forces message headers, which only a graft that is at work removes.
        is_parsed = self.in_use.reasoning or wants_calls(request)
        tag, covers_reasoning = self._stock_tag(request) if is_parsed else (None, False)
        request = super().adjust_request(request)
        if tag:
            put_tag(request, tag if covers_reasoning else _after_our_gate(tag))
            request._grammar_from_parser = covers_reasoning
        return request


def _after_our_gate(tag: str) -> str:
    """Our reasoning ends at `<|end|>`, and stock's only at the start of the next message."""
    whole = json.loads(tag)
    elements = [{"type": "optional", "content": _MESSAGE_START}, whole["format"]]
    return json.dumps(whole | {"format": {"type": "sequence", "elements": elements}})


class _Cohere(_Keeper):
    """vLLM checks every call of these models, and lets them choose between a call and JSON."""

    def adjust_request(self, request: Any) -> Any:
        tag = None if is_forced(request) else self._tag(request)
        request = super().adjust_request(request)
        if tag:
            put_tag(request, tag)
        return request

    def _tag(self, request: Any) -> str | None:
        stock, _ = self._stock_tag(request)
        if stock and has_own_constraint(request):
            return stock if _has_json_in_chat(request) and _compiles(stock) else None
        if stock and self.in_use.calls and wants_calls(request):
            # Ours, since vLLM's breaks on some names of tools and keys. A bad schema is an error
            # only for a strict tool, and the tool parser raises that.
            with suppress(UsageError):
                return our_tag(as_all_strict(request), self.in_use.calls)
        return None


def _has_json_in_chat(request: Any) -> bool:
    """vLLM's tag for Cohere leaves out any other constraint."""
    wanted = getattr(getattr(request, "response_format", None), "type", None)
    direct = request.structured_outputs
    is_direct = direct is not None and bool(direct.json or direct.json_object)
    return is_direct or wanted in ("json_schema", "json_object")


@lru_cache(maxsize=32)
def _compiles(tag: str) -> bool:
    from xgrammar import Grammar

    with suppress(Exception):
        return bool(Grammar.from_structural_tag(tag))
    return False


@cache
def _log_once(parser: str, error: str) -> None:
    logging.getLogger("toolgraft").warning(
        "vLLM's %s raised %s, so a request lacks its grammar. Logged once.", parser, error
    )
