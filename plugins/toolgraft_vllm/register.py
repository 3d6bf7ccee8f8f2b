"""Puts our parsers in vLLM's registries. vLLM looks a class up here only when it needs it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from toolgraft.adapter import Graft, Role, offered_grafts
from toolgraft_vllm import serving
from toolgraft_vllm.stock import Stock

_class_makers: dict[str, Callable[[], type]] = {}


def __getattr__(name: str) -> type:
    if name not in _class_makers:
        raise AttributeError(name)
    return _class_makers[name]()


@cache
def engage() -> None:
    offered_grafts("vllm")  # it refuses a mistyped override
    serving.refuse_rust_frontend()
    serving.watch()


@cache
def register(role: Role, manager: Any) -> list[str]:
    engage()
    grafts = [graft for graft in offered_grafts("vllm") if graft.role == role]
    known, resolved = dict(manager.lazy_parsers), getattr(manager, f"{role}_parsers")
    for graft in grafts:
        builtin = {name: known[name] for name in graft.builtin if name in known}
        replaced = {(graft.name, graft.name): builtin}
        replaced |= {(n, serving.unkeyed(n)): {n: known[n]} for n in graft.overrides if n in known}
        for names, places in replaced.items():
            key = f"{role}:{names[0]}"
            _class_makers[key] = cache(partial(_make_class, graft, Stock(graft, places)))
            for name in names:
                resolved.pop(name, None)  # it would win over a lazy entry
                manager.register_lazy_module(name, __name__, key)
    return [graft.name for graft in grafts]


def _make_class(graft: Graft, stock: Stock) -> type:
    serving.refuse_unseen_chat()
    if graft.role == "reasoning":
        from toolgraft_vllm.reasoning_parser import reasoning_parser_class

        return reasoning_parser_class(graft, stock)
    from toolgraft_vllm.tool_parser import tool_parser_class

    return tool_parser_class(graft, stock)
