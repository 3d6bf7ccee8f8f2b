"""SGLang's entry point. It runs in every SGLang process, so it imports nothing of SGLang's."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import cache, partial, wraps
from types import ModuleType
from typing import Any

from toolgraft.adapter import (
    ROLES,
    Choices,
    Role,
    announce,
    is_graft_name,
    override_is_set,
    refuse,
    when_imported,
    wrap,
)
from toolgraft_sglang import names

_ARGUMENTS: dict[Role, str] = {"tool": "tool_call_parser", "reasoning": "reasoning_parser"}


@cache
def inject() -> None:
    if override_is_set() or names.swaps():
        _engage()
    when_imported("sglang.srt.server_args", _wrap_server_args)


@cache
def _engage() -> None:
    """All that is done only once a graft is asked for."""
    from toolgraft_sglang.era_0_5 import load_in_tokenizer_workers
    from toolgraft_sglang.serving import watch_serving

    names.grafts()  # it refuses a mistyped override
    names.register_when_imported()
    watch_serving()
    load_in_tokenizer_workers(inject)


def is_engaged() -> bool:
    return _engage.cache_info().currsize > 0


def swap_names(arguments: Any, assign: Callable[[str, str], None]) -> None:
    """Put a built-in name in the place of each `graft_` name among SGLang's arguments."""
    given = (getattr(arguments, name, None) for name in _ARGUMENTS.values())
    if not (override_is_set() or any(map(is_graft_name, given))):
        return
    for graft in names.grafts():
        named = getattr(arguments, _ARGUMENTS[graft.role], None)
        if named == graft.name or named in graft.overrides:
            _refuse_other_frontends(arguments)
            _engage()
        if named == graft.name:
            assign(_ARGUMENTS[graft.role], names.swap(graft, str(arguments.model_path)))


def _offered(role: Role) -> list[str]:
    return [graft.name for graft in names.grafts() if graft.role == role]


def _wrap_server_args(module: ModuleType) -> None:
    server_args = module.ServerArgs
    add_cli_args = server_args.add_cli_args
    from_cli_args = server_args.from_cli_args.__func__

    @wraps(add_cli_args)
    def add_with_grafts(parser: ArgumentParser) -> None:
        add_cli_args(parser)
        for role in ROLES:
            for action in parser._actions:
                if action.dest == _ARGUMENTS[role] and action.choices is not None:
                    action.choices = Choices(action.choices, partial(_offered, role))

    @wraps(from_cli_args)
    def from_swapped_args(cls: type, arguments: Namespace) -> Any:
        swap_names(arguments, partial(setattr, arguments))
        return from_cli_args(cls, arguments)

    server_args.add_cli_args = staticmethod(add_with_grafts)
    server_args.from_cli_args = classmethod(from_swapped_args)

    # `Engine(...)` and `launch_server(ServerArgs(...))` have no command line. This is their first
    # step after plugins load, and by then newer releases guard the record against assignment.
    @wrap(server_args, "check_server_args")
    def check_swapped_args(check: Any, self: Any) -> Any:
        swap_names(self, super(server_args, self).__setattr__)
        # Tokenizer workers log only warnings, and `Engine` builds no serving object.
        if is_engaged() and (in_use := names.grafts_in(self)):
            announce("sglang", in_use)
        return check(self)


def _refuse_other_frontends(arguments: Any) -> None:
    if os.environ.get("SGLANG_RUST_SERVER", "").lower() in ("1", "true", "yes", "y"):
        refuse("SGLang's Rust server passes Python parsers by; unset SGLANG_RUST_SERVER.")
    if getattr(arguments, "grpc_mode", False) or getattr(arguments, "smg_grpc_mode", False):
        refuse("over gRPC, SGLang leaves parsing to its router; serve HTTP to use toolgraft.")
