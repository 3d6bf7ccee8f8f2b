"""Puts our parsers in vLLM's registries. vLLM imports a class from here only when it needs it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from toolgraft.adapter import Graft, Role, offered_grafts
from toolgraft_vllm import serving
from toolgraft_vllm.stock_parser import StockParser

_class_makers: dict[str, Callable[[], type]] = {}


def __getattr__(name: str) -> type:
    """vLLM resolves a lazy entry by reading it as an attribute of this module."""
    if name not in _class_makers:
        raise AttributeError(name)
    return _class_makers[name]()


@cache
def activate() -> None:
    offered_grafts("vllm")  # this refuses a mistyped override
    serving.refuse_rust_frontend()
    serving.watch()


@cache
def register(role: Role, manager: Any) -> list[str]:
    activate()
    grafts = [graft for graft in offered_grafts("vllm") if graft.role == role]
    known, resolved = dict(manager.lazy_parsers), getattr(manager, f"{role}_parsers")
    for graft in grafts:
        builtin = {name: known[name] for name in graft.builtin if name in known}
        # Maps the two names that a class is registered under to the stock parsers that it replaces.
        replaced = {(graft.name, graft.name): builtin}
        replaced |= {
            (n, serving.override_alias(n)): {n: known[n]} for n in graft.overrides if n in known
        }
        for names, places in replaced.items():
            key = f"{role}:{names[0]}"
            _class_makers[key] = cache(partial(_make_class, graft, StockParser(graft, places)))
            for name in names:
                resolved.pop(name, None)  # a resolved class would take precedence over a lazy entry
                manager.register_lazy_module(name, __name__, key)
    return [graft.name for graft in grafts]


def _make_class(graft: Graft, stock: StockParser) -> type:
    serving.refuse_unknown_chat_serving()
    if graft.role == "reasoning":
        from toolgraft_vllm.reasoning_parser import reasoning_parser_class

        return reasoning_parser_class(graft, stock)
    from toolgraft_vllm.tool_parser import tool_parser_class

    return tool_parser_class(graft, stock)
