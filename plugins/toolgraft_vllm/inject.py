"""vLLM's entry point. It runs in every vLLM process, so it imports nothing of vLLM's itself.

Names are registered when the first of them is asked for, and vLLM looks a class up in this module
only when it needs it. The wrapped seams pass straight through unless one of our names is in use.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

from toolgraft.adapter import (
    Choices,
    Graft,
    Role,
    is_graft_name,
    offered_grafts,
    override_is_set,
    refuse,
    when_imported,
)
from toolgraft_vllm import seams

_REGISTRIES: dict[Role, tuple[str, str, str]] = {
    "tool": ("vllm.tool_parsers", "ToolParserManager", "tool_parsers"),
    "reasoning": ("vllm.reasoning", "ReasoningParserManager", "reasoning_parsers"),
}

_class_makers: dict[str, Callable[[], type]] = {}


@cache
def inject() -> None:
    if override_is_set() or any(is_graft_name(word.rpartition("=")[2]) for word in sys.argv[1:]):
        offered_grafts("vllm")  # it refuses a mistyped override
        seams.refuse_rust_frontend()
    for role, (module, _, _) in _REGISTRIES.items():
        when_imported(module, partial(_offer, role))
    seams.watch_serving()


def __getattr__(name: str) -> type:
    if name not in _class_makers:
        raise AttributeError(name)
    return _class_makers[name]()


def _offer(role: Role, module: ModuleType) -> None:
    manager = getattr(module, _REGISTRIES[role][1], None)
    if manager is None or not hasattr(manager, "lazy_parsers"):
        if override_is_set():
            refuse("this vLLM has no parser registry to take over; use vLLM 0.13.0 or later.")
        return
    if override_is_set():
        _register(role, manager)
    lookup = f"get_{role}_parser"
    list_registered, get_parser = manager.list_registered, getattr(manager, lookup)

    def get_with_grafts(name: str) -> Any:
        if is_graft_name(name):
            _register(role, manager)
        return get_parser(name)

    ours = partial(_register, role, manager)
    manager.list_registered = staticmethod(lambda: Choices(list_registered(), ours))
    setattr(manager, lookup, staticmethod(get_with_grafts))


@cache
def _register(role: Role, manager: Any) -> list[str]:
    grafts = [graft for graft in offered_grafts("vllm") if graft.role == role]
    stock, resolved = dict(manager.lazy_parsers), getattr(manager, _REGISTRIES[role][2])
    for graft in grafts:
        builtin = [name for name in graft.builtin if name in stock]
        replaced = {(graft.name, graft.name): stock[builtin[0]] if builtin else None}
        replaced |= {(n, seams.unkeyed(n)): stock[n] for n in graft.overrides if n in stock}
        for names, stock_class in replaced.items():
            key = f"{role}:{names[0]}"
            _class_makers[key] = cache(partial(_make_class, graft, stock_class))
            for name in names:
                resolved.pop(name, None)  # it would win over a lazy entry
                manager.register_lazy_module(name, __name__, key)
    return [graft.name for graft in grafts]


def _make_class(graft: Graft, stock: tuple[str, str] | None) -> type:
    seams.refuse_rust_frontend()
    seams.check()
    if graft.role == "reasoning":
        from toolgraft_vllm.reasoning_parser import reasoning_parser_class

        return reasoning_parser_class(graft)
    from toolgraft_vllm.tool_parser import tool_parser_class

    try:
        stock_class = stock and getattr(import_module(stock[0]), stock[1])
    except ImportError:  # a few need a vendor's library, which we do not
        stock_class = None
    return tool_parser_class(graft, stock_class)
