"""Makes up for the grammars that vLLM builds in a Parser class of one model's own.

vLLM picks such a class by a stock parser's name or base class, so it never does for a graft.
"""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any, ClassVar

from vllm.parser.abstract_parser import Parser

from toolgraft.adapter import Graft, refuse
from toolgraft_vllm.parsers_in_use import ParsersInUse
from toolgraft_vllm.protocol import constraint_on, is_forced, wants_calls
from toolgraft_vllm.strict_calls import our_tag, put_tag

_MESSAGE_START = {"type": "const_string", "value": "<|start|>assistant"}


def grammar_keepers(composed: Any, in_use: ParsersInUse) -> list[type]:
    """The base classes, one at most, to put in front of `composed`, the graft's Parser."""
    if in_use.reasoning and hasattr(composed, "_apply_structural_tags"):
        refuse("vLLM's Cohere tool parser cannot follow a graft; graft both parsers, or neither.")
    if in_use.stock_calls or in_use.stock_reasoning:  # vLLM has then chosen by that parser
        return []
    ours = composed.tool_parser_cls, composed.reasoning_parser_cls
    tool, reasoning = (each and each.stock.parser_class() for each in ours)
    if hasattr(tool, "melody_preset") and find_spec("vllm.parser.cohere_command"):
        return [_Cohere]
    if not hasattr(stock := tool or reasoning, "unified_parser_cls"):
        return []
    members = {
        "tool_parser_cls": tool,
        "reasoning_parser_cls": reasoning,
        "tool_strict_level": composed.tool_strict_level,
        "_enable_auto_tools": tool is not None,
    }
    as_stock = type("StockParser", (stock.unified_parser_cls(),), members)
    return [type("Beam", (_Beam,), {"stock_class": as_stock})]


class _Beam(Parser):
    """Keeps the grammar that vLLM derives from the checkpoint's `response_template`."""

    in_use: ClassVar[ParsersInUse]
    stock_class: ClassVar[type]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._stock_arguments = args, kwargs
        self._stock_prompt: Sequence[int] | None = None

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._stock_prompt = prompt_token_ids
        super().set_prompt_token_ids(prompt_token_ids)

    def adjust_request(self, request: Any) -> Any:
        # The grammar forces message headers, which only a graft that is at work removes.
        is_parsed = self.in_use.reasoning or wants_calls(request)
        tag, covers_reasoning = self._stock_tag(request) if is_parsed else (None, False)
        request = super().adjust_request(request)
        if tag:
            put_tag(request, tag if covers_reasoning else _after_our_gate(tag))
            request._grammar_from_parser = covers_reasoning
        return request

    def _stock_tag(self, request: Any) -> tuple[str | None, bool]:
        """The tag that a stock server would add, and whether it also covers the reasoning."""
        args, kwargs = self._stock_arguments
        try:
            parser = self.stock_class(*args, **kwargs)
            if self._stock_prompt is not None:
                parser.set_prompt_token_ids(self._stock_prompt)
            adjusted = parser.adjust_request(request.model_copy())
        except Exception as error:  # it needs the model's own tokenizer, and we do not
            _log_once(type(error).__name__)
            return None, False
        if (constraint := constraint_on(adjusted)) is constraint_on(request):
            return None, False
        return constraint.structural_tag, adjusted._grammar_from_parser


def _after_our_gate(tag: str) -> str:
    """Our reasoning ends at `<|end|>`, and stock's only at the start of the next message."""
    elements = [{"type": "optional", "content": _MESSAGE_START}, json.loads(tag)["format"]]
    return _as_tag("sequence", elements)


@cache
def _log_once(error: str) -> None:
    logging.getLogger("toolgraft").warning(
        "vLLM's parser for Beam raised %s, so a request lacks its grammar. Logged once.", error
    )


class _Cohere(Parser):
    """Lets the model call a tool in a request for JSON, as it may on a stock server.

    vLLM's own tag for that allows any prose, and breaks on some names of tools and keys.
    """

    in_use: ClassVar[ParsersInUse]

    def adjust_request(self, request: Any) -> Any:
        request = super().adjust_request(request)
        if self.in_use.calls and wants_calls(request) and not is_forced(request):
            with suppress(Exception):  # vLLM and the tool parser report a bad schema themselves
                if tag := _json_or_calls(request, self.in_use.calls):
                    put_tag(request, tag)
        return request


def _json_or_calls(request: Any, graft: Graft) -> str | None:
    from vllm.v1.structured_output.backend_xgrammar import has_xgrammar_unsupported_json_features

    wanted = request.extract_structured_outputs()
    if wanted is None or not (wanted.json or wanted.json_object):
        return None
    schema = json.loads(wanted.json) if isinstance(wanted.json, str) else wanted.json
    answer = {"type": "json_schema", "json_schema": schema or {"type": "object"}}
    if has_xgrammar_unsupported_json_features(answer["json_schema"]):
        return None  # vLLM gives such a schema to another back end
    calls = our_tag(request.model_copy(update={"tool_choice": "required"}), graft)
    return calls and _compiled(_as_tag("or", [answer, json.loads(calls)["format"]]))


@lru_cache(maxsize=32)
def _compiled(tag: str) -> str:
    """The same tag. Raises if xgrammar cannot compile it."""
    from xgrammar import Grammar

    Grammar.from_structural_tag(tag)
    return tag


def _as_tag(kind: str, elements: list[Any]) -> str:
    return json.dumps({"type": "structural_tag", "format": {"type": kind, "elements": elements}})
