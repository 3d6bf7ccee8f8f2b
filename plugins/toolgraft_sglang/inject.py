"""SGLang's entry point. It runs in every SGLang process, so it imports nothing from SGLang itself.

It only makes SGLang's arguments accept the `graft_` names. Everything else is in `startup`, which
is imported when a graft is first requested.
"""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from toolgraft.adapter import (
    Choices,
    graft_is_requested,
    has_settings,
    override_is_set,
    when_imported,
    wrap,
)

if TYPE_CHECKING:
    from toolgraft.adapter import Role

ARGUMENTS: "dict[Role, str]" = {"tool": "tool_call_parser", "reasoning": "reasoning_parser"}
SWAPS_VARIABLE = "_TOOLGRAFT_SGLANG_SWAPS"
"""Tells child processes which built-in names stand for our parsers."""


@cache
def inject() -> None:
    if has_settings():
        _startup().check_settings()
    if _is_grafted():
        _startup().activate()
    when_imported("sglang.srt.server_args", _wrap_server_args)


def swap_names(
    arguments: Any, assign: Callable[[str, str], None], model_type: str | None = None
) -> None:
    """Replace each `graft_` name among SGLang's arguments with a built-in name."""
    if graft_is_requested(getattr(arguments, name, None) for name in ARGUMENTS.values()):
        _startup().swap_names(arguments, assign, model_type)


def _is_grafted() -> bool:
    return override_is_set() or bool(os.environ.get(SWAPS_VARIABLE))


def _startup() -> ModuleType:
    from toolgraft_sglang import startup

    return startup


def _graft_names(role: str) -> list[str]:
    from toolgraft.adapter import offered_grafts

    return [graft.name for graft in offered_grafts("sglang") if graft.role == role]


def _wrap_server_args(module: ModuleType) -> None:
    server_args = module.ServerArgs

    @wrap(server_args, "add_cli_args")
    def add_with_grafts(add_cli_args: Any, parser: ArgumentParser) -> None:
        add_cli_args(parser)
        for role, name in ARGUMENTS.items():
            for action in parser._actions:
                if action.dest == name and action.choices is not None:
                    action.choices = Choices(action.choices, partial(_graft_names, role))

    @wrap(server_args, "from_cli_args")
    def from_swapped_args(from_cli_args: Any, arguments: Namespace) -> Any:
        swap_names(arguments, partial(setattr, arguments))
        return from_cli_args(arguments)

    # `Engine(...)` and `launch_server(ServerArgs(...))` have no command line. This is their first
    # step after plugins load, and by then newer releases forbid ordinary assignment to the object.
    @wrap(server_args, "check_server_args")
    def check_swapped_args(check_server_args: Any, self: Any) -> Any:
        swap_names(self, super(server_args, self).__setattr__)
        if _is_grafted():
            _startup().check_and_announce(self)
        return check_server_args(self)
