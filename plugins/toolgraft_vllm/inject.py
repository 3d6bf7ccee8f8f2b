"""vLLM's entry point. It runs in every vLLM process, so it imports nothing of vLLM's itself.

Names are registered lazily: vLLM looks a class up in this module only when that name is asked
for. The two wrapped seams pass straight through unless one of our classes is in use.
"""

import inspect
import os
import sys
from collections.abc import Callable
from functools import cache, partial, wraps
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from toolgraft.adapter import (
    Graft,
    Role,
    announce,
    offered_grafts,
    override_is_set,
    refuse,
    when_imported,
)

_SPLIT_SEAM = "vllm.entrypoints.openai.serving_chat"
_UNIFIED_SEAM = "vllm.parser.parser_manager"
_REGISTRIES: dict[Role, tuple[str, str, str]] = {
    "tool": ("vllm.tool_parsers", "ToolParserManager", "tool_parsers"),
    "reasoning": ("vllm.reasoning", "ReasoningParserManager", "reasoning_parsers"),
}

_class_makers: dict[str, Callable[[], type]] = {}


@cache
def inject() -> None:
    grafts = offered_grafts("vllm")
    values = {word.rpartition("=")[2] for word in sys.argv[1:]}
    if any(graft.overrides or graft.name in values for graft in grafts):
        _refuse_rust_frontend()
    for role, (module, _, _) in _REGISTRIES.items():
        when_imported(module, partial(_register, role, grafts))
    when_imported(_SPLIT_SEAM, _wrap_serving_chat)
    when_imported(_UNIFIED_SEAM, _wrap_get_parser)


def __getattr__(name: str) -> type:
    if name not in _class_makers:
        raise AttributeError(name)
    return _class_makers[name]()


def _register(role: Role, grafts: list[Graft], module: ModuleType) -> None:
    _, manager_name, resolved_table = _REGISTRIES[role]
    manager = getattr(module, manager_name, None)
    if manager is None or not hasattr(manager, "lazy_parsers"):
        if override_is_set():
            refuse("this vLLM has no parser registry to take over; use vLLM 0.13.0 or later.")
        return
    stock = dict(manager.lazy_parsers)
    for graft in (graft for graft in grafts if graft.role == role):
        builtin = [name for name in graft.builtin if name in stock]
        replaced = {graft.name: stock[builtin[0]] if builtin else None}
        replaced |= {name: stock[name] for name in graft.overrides if name in stock}
        for name, stock_class in replaced.items():
            _class_makers[f"{role}:{name}"] = partial(_make_class, graft, stock_class)
            getattr(manager, resolved_table).pop(name, None)  # it would win over a lazy entry
            manager.register_lazy_module(name, __name__, f"{role}:{name}")


def _make_class(graft: Graft, stock: tuple[str, str] | None) -> type:
    _refuse_rust_frontend()
    if not (find_spec(_SPLIT_SEAM) or _has_unified_seam()):
        refuse(
            "this vLLM serves chat in a way that toolgraft cannot graft into; use a release "
            "that `toolgraft list` shows, or the stock parsers."
        )
    if graft.role == "reasoning":
        from toolgraft_vllm.reasoning_parser import reasoning_parser_class

        return reasoning_parser_class(graft)
    from toolgraft_vllm.tool_parser import tool_parser_class

    return tool_parser_class(graft, stock and getattr(import_module(stock[0]), stock[1]))


def _has_unified_seam() -> bool:
    try:
        parse_delta = import_module("vllm.parser.abstract_parser").Parser.parse_delta
    except (ImportError, AttributeError):
        return False
    return "finished" in inspect.signature(parse_delta).parameters


def _wrap_serving_chat(module: ModuleType) -> None:
    stock = module.OpenAIServingChat.__init__

    @wraps(stock)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **kwargs)
        if _start(self.tool_parser, self.reasoning_parser, self.use_harmony):
            from toolgraft_vllm.era_split import take_over

            take_over(self)

    module.OpenAIServingChat.__init__ = __init__


def _wrap_get_parser(module: ModuleType) -> None:
    stock = module.ParserManager.get_parser.__func__

    @wraps(stock)
    def get_parser(*args: Any, **kwargs: Any) -> Any:
        parser = stock(*args, **kwargs)
        harmony = bool(kwargs.get("is_harmony"))
        if parser and _start(parser.tool_parser_cls, parser.reasoning_parser_cls, harmony):
            from toolgraft_vllm.era_unified import take_over

            return take_over(parser)
        return parser

    module.ParserManager.get_parser = classmethod(get_parser)


def _start(tool_class: Any, reasoning_class: Any, harmony: bool) -> bool:
    """Whether either class is ours. If so, say so."""
    in_use = [
        graft for cls in (tool_class, reasoning_class) if (graft := getattr(cls, "graft", None))
    ]
    if hasattr(reasoning_class, "graft"):
        reasoning_class.graft = reasoning_class.graft.beside(getattr(tool_class, "graft", None))
    if in_use and harmony:
        refuse("vLLM parses gpt-oss with Harmony, whatever parser is named; use the stock names.")
    if in_use:
        announce("vllm", in_use)
    return bool(in_use)


def _refuse_rust_frontend() -> None:
    if os.environ.get("VLLM_USE_RUST_FRONTEND", "0") not in ("", "0"):
        refuse("vLLM's Rust frontend passes Python parsers by; unset VLLM_USE_RUST_FRONTEND.")
