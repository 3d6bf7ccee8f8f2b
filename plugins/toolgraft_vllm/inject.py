"""vLLM's entry point. It runs in every vLLM process, so it imports nothing of vLLM's itself.

It only makes vLLM's two registries accept our names. All else happens in `register`, which is
imported when the first of them is asked for.
"""

import sys
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

from toolgraft.adapter import Choices, is_graft_name, override_is_set, when_imported

_REGISTRIES = {
    "tool": ("vllm.tool_parsers", "ToolParserManager"),
    "reasoning": ("vllm.reasoning", "ReasoningParserManager"),
}


@cache
def inject() -> None:
    if override_is_set() or any(is_graft_name(word.rpartition("=")[2]) for word in sys.argv[1:]):
        _register_module().engage()
    for role, (module, _) in _REGISTRIES.items():
        when_imported(module, partial(_offer, role))


def _register_module() -> ModuleType:
    return import_module(f"{__package__}.register")


def _offer(role: str, module: ModuleType) -> None:
    manager = getattr(module, _REGISTRIES[role][1], None)
    if manager is None or not hasattr(manager, "lazy_parsers"):
        if override_is_set():
            from toolgraft.adapter import refuse

            refuse("this vLLM has no parser registry to take over; use vLLM 0.13.0 or later.")
        return

    def register() -> list[str]:
        names: list[str] = _register_module().register(role, manager)
        return names

    if override_is_set():
        register()
    lookup = f"get_{role}_parser"
    list_registered, get_parser = manager.list_registered, getattr(manager, lookup)

    def get_with_grafts(name: str) -> Any:
        if is_graft_name(name):
            register()
            _register_module().serving.adopt_pending()
        return get_parser(name)

    manager.list_registered = staticmethod(lambda: Choices(list_registered(), register))
    setattr(manager, lookup, staticmethod(get_with_grafts))
