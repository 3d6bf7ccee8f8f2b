"""vLLM's entry point. It runs in every vLLM process, so it imports nothing from vLLM itself.

It only makes vLLM's two parser registries accept the `graft_` names. Everything else is in
`registration`, which is imported when a graft is first requested.
"""

import sys
from functools import cache, partial
from types import ModuleType
from typing import Any

from toolgraft.adapter import (
    Choices,
    graft_is_requested,
    has_settings,
    is_graft_name,
    override_is_set,
    when_imported,
    wrap,
)

_REGISTRIES = {
    "tool": ("vllm.tool_parsers", "ToolParserManager"),
    "reasoning": ("vllm.reasoning", "ReasoningParserManager"),
}


@cache
def inject() -> None:
    if has_settings():
        from toolgraft.adapter import settings

        if settings().shadow:
            from toolgraft_vllm import serving

            serving.watch()
    # A flag's value is either a word of its own or follows "=".
    if graft_is_requested(word.rpartition("=")[2] for word in sys.argv[1:]):
        from toolgraft_vllm import registration

        registration.activate()
    for role, (module, _) in _REGISTRIES.items():
        when_imported(module, partial(_wrap_registry, role))


def _wrap_registry(role: Any, module: ModuleType) -> None:
    manager = getattr(module, _REGISTRIES[role][1], None)
    if manager is None or not hasattr(manager, "lazy_parsers"):
        if override_is_set():
            from toolgraft.adapter import refuse

            refuse("this vLLM has no parser registry to override; use vLLM 0.13.0 or later.")
        return

    def register() -> list[str]:
        from toolgraft_vllm import registration

        return registration.register(role, manager)

    if override_is_set():
        register()

    @wrap(manager, "list_registered")
    def list_with_grafts(list_registered: Any) -> Choices:
        return Choices(list_registered(), register)

    @wrap(manager, f"get_{role}_parser")
    def get_with_grafts(get_parser: Any, name: str) -> Any:
        if is_graft_name(name):
            from toolgraft_vllm import serving

            register()
            serving.attach_pending()
        return get_parser(name)
