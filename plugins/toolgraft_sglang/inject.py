"""SGLang's entry point. It runs in every SGLang process, so it imports nothing of SGLang's.

It only makes SGLang's arguments accept our names. All else happens in `swap`, which is imported
when the first of them is asked for.
"""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import cache, partial, wraps
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from toolgraft.adapter import Choices, is_graft_name, override_is_set, when_imported

if TYPE_CHECKING:
    from toolgraft.adapter import Role

ARGUMENTS: "dict[Role, str]" = {"tool": "tool_call_parser", "reasoning": "reasoning_parser"}
SWAPS_VARIABLE = "_TOOLGRAFT_SGLANG_SWAPS"
"""Tells child processes which built-in names stand for our parsers."""


@cache
def inject() -> None:
    if override_is_set() or os.environ.get(SWAPS_VARIABLE):
        _swap_module().engage()
    when_imported("sglang.srt.server_args", _wrap_server_args)


def _swap_module() -> ModuleType:
    return import_module(f"{__package__}.swap")


def swap_names(
    arguments: Any, assign: Callable[[str, str], None], model_type: str | None = None
) -> None:
    """Put a built-in name in the place of each `graft_` name among SGLang's arguments."""
    given = (getattr(arguments, name, None) for name in ARGUMENTS.values())
    if override_is_set() or any(map(is_graft_name, given)):
        _swap_module().swap_names(arguments, assign, model_type)


def _offered(role: str) -> list[str]:
    return [graft.name for graft in _swap_module().names.grafts() if graft.role == role]


def _wrap_server_args(module: ModuleType) -> None:
    server_args = module.ServerArgs
    add_cli_args = server_args.add_cli_args
    from_cli_args = server_args.from_cli_args.__func__
    check_server_args = server_args.check_server_args

    @wraps(add_cli_args)
    def add_with_grafts(parser: ArgumentParser) -> None:
        add_cli_args(parser)
        for role, name in ARGUMENTS.items():
            for action in parser._actions:
                if action.dest == name and action.choices is not None:
                    action.choices = Choices(action.choices, partial(_offered, role))

    @wraps(from_cli_args)
    def from_swapped_args(cls: type, arguments: Namespace) -> Any:
        swap_names(arguments, partial(setattr, arguments))
        return from_cli_args(cls, arguments)

    # `Engine(...)` and `launch_server(ServerArgs(...))` have no command line. This is their first
    # step after plugins load, and by then newer releases guard the record against assignment.
    @wraps(check_server_args)
    def check_swapped_args(self: Any) -> Any:
        swap_names(self, super(server_args, self).__setattr__)
        if override_is_set() or os.environ.get(SWAPS_VARIABLE):
            _swap_module().check_and_announce(self)
        return check_server_args(self)

    server_args.add_cli_args = staticmethod(add_with_grafts)
    server_args.from_cli_args = classmethod(from_swapped_args)
    server_args.check_server_args = check_swapped_args
