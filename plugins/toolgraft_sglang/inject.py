"""SGLang's entry point. It runs in every SGLang process, so it imports nothing of SGLang's itself.

SGLang does much by a parser's name: call ids, thinking switches, prompt encoders, grammars. So a
`graft_` name on the command line is swapped for the built-in name, and our class is put under that
name. Child processes learn of the swap through the environment.
"""

import os
from argparse import ArgumentParser, Namespace
from functools import cache, partial, wraps
from importlib import import_module
from types import ModuleType
from typing import Any

from toolgraft.adapter import (
    ROLES,
    Graft,
    Role,
    offered_grafts,
    override_is_set,
    refuse,
    when_imported,
)
from toolgraft_sglang.serving import watch_serving

_SWAPS_VARIABLE = "_TOOLGRAFT_SGLANG_SWAPS"
_ARGUMENTS: dict[Role, str] = {"tool": "tool_call_parser", "reasoning": "reasoning_parser"}
_MODULES: dict[Role, str] = {
    "tool": "sglang.srt.function_call.function_call_parser",
    "reasoning": "sglang.srt.parser.reasoning_parser",
}


@cache
def inject() -> None:
    grafts = offered_grafts("sglang")
    if override_is_set() or _SWAPS_VARIABLE in os.environ:
        watch_serving()
    for role in ROLES:
        when_imported(_MODULES[role], partial(_register, role, grafts))
    when_imported("sglang.srt.server_args", partial(_wrap_server_args, grafts))


def _table(role: Role) -> dict[str, type]:
    module = import_module(_MODULES[role])
    table: dict[str, type] = (
        module.FunctionCallParser.ToolCallParserEnum
        if role == "tool"
        else module.ReasoningParser.DetectorMap
    )
    return table


def _register(role: Role, grafts: list[Graft], module: ModuleType) -> None:
    swaps = os.environ.get(_SWAPS_VARIABLE, "").split()
    for graft in (graft for graft in grafts if graft.role == role):
        builtin = _builtin_names(graft)
        _table(role)[graft.name] = _detector_class(graft, builtin[0] if builtin else None)
        for name in builtin:
            if name in graft.overrides or _swap_word(graft, name) in swaps:
                _take_over(graft, name)


def _builtin_names(graft: Graft) -> list[str]:
    return [name for name in graft.builtin if name in _table(graft.role)]


def _swap_word(graft: Graft, name: str) -> str:
    return f"{graft.role}:{name}={graft.format}"


def _detector_class(graft: Graft, builtin: str | None) -> type:
    stock = _table(graft.role)[builtin] if builtin else None
    if graft.role == "tool":
        from toolgraft_sglang.tool_detector import tool_detector_class

        return tool_detector_class(graft, stock)
    from toolgraft_sglang.reasoning_detector import reasoning_detector_class

    return reasoning_detector_class(graft, stock)


def _take_over(graft: Graft, name: str) -> None:
    if getattr(_table(graft.role)[name], "graft", None) is not graft:
        _table(graft.role)[name] = _detector_class(graft, name)


def _wrap_server_args(grafts: list[Graft], module: ModuleType) -> None:
    add_cli_args = module.ServerArgs.add_cli_args
    from_cli_args = module.ServerArgs.from_cli_args.__func__

    @wraps(add_cli_args)
    def add_with_grafts(parser: ArgumentParser) -> None:
        add_cli_args(parser)
        for action in parser._actions:
            names = [graft.name for graft in grafts if _ARGUMENTS[graft.role] == action.dest]
            if names and action.choices is not None:
                action.choices = list(dict.fromkeys([*action.choices, *names]))

    @wraps(from_cli_args)
    def from_swapped_args(cls: type, args: Namespace) -> Any:
        for graft in grafts:
            named = getattr(args, _ARGUMENTS[graft.role], None)
            if named == graft.name or named in graft.overrides:
                _refuse_other_frontends(args)
            if named == graft.name:
                setattr(args, _ARGUMENTS[graft.role], _swap(graft))
        return from_cli_args(cls, args)

    module.ServerArgs.add_cli_args = staticmethod(add_with_grafts)
    module.ServerArgs.from_cli_args = classmethod(from_swapped_args)


def _swap(graft: Graft) -> str:
    name = next(iter(_builtin_names(graft)), graft.name)
    _take_over(graft, name)
    watch_serving()
    earlier = os.environ.get(_SWAPS_VARIABLE, "")
    os.environ[_SWAPS_VARIABLE] = f"{earlier} {_swap_word(graft, name)}"
    return name


def _refuse_other_frontends(args: Namespace) -> None:
    if os.environ.get("SGLANG_RUST_SERVER", "").lower() in ("1", "true", "yes", "y"):
        refuse("SGLang's Rust server passes Python parsers by; unset SGLANG_RUST_SERVER.")
    if getattr(args, "grpc_mode", False) or getattr(args, "smg_grpc_mode", False):
        refuse("over gRPC, SGLang leaves parsing to its router; serve HTTP to use toolgraft.")
