"""Puts our detectors in SGLang's two tables of parser names.

SGLang chooses call ids, thinking switches, prompt encoders and grammars by the parser's name. So a
`graft_` name is swapped for the built-in name, and our class is registered under that name. Child
processes learn of the swap from an environment variable.
"""

import os
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

from toolgraft.adapter import ROLES, Graft, Role, offered_grafts, when_imported
from toolgraft_sglang.inject import SWAPS_VARIABLE

_MODULES: dict[Role, str] = {
    "tool": "sglang.srt.function_call.function_call_parser",
    "reasoning": "sglang.srt.parser.reasoning_parser",
}


@cache
def parser_table(role: Role) -> dict[str, type]:
    module = import_module(_MODULES[role])
    classes: dict[str, type] = (
        module.FunctionCallParser.ToolCallParserEnum
        if role == "tool"
        else module.ReasoningParser.DetectorMap
    )
    return classes


def graft_under(role: Role, name: str | None) -> Graft | None:
    return getattr(parser_table(role).get(name or ""), "graft", None)


def grafts_in(serving: Any) -> list[Graft]:
    """The grafts that a serving object, or the server's arguments, select."""
    tool = graft_under("tool", serving.tool_call_parser)
    return list(filter(None, (tool, graft_under("reasoning", serving.reasoning_parser))))


def stock_class(detector_class: type | None) -> type | None:
    """The stock class that one of ours replaces. Any other class is returned as it is."""
    return getattr(detector_class, "stock", detector_class)


def _swaps() -> list[str]:
    return os.environ.get(SWAPS_VARIABLE, "").split()


def register_when_imported() -> None:
    for role in ROLES:
        when_imported(_MODULES[role], partial(_register, role))


def swap(graft: Graft, usual: str | None) -> str:
    """Returns the name that SGLang should use: the model's usual one, if this release has it."""
    builtin = _builtin_names(graft)
    name = usual if usual in builtin else next(iter(builtin), graft.name)
    _put(graft, name, name)
    os.environ[SWAPS_VARIABLE] = " ".join([*_swaps(), _swap_word(graft, name)])
    return name


def undo_swaps() -> None:
    """For a scripted server, which switches parsers while it runs."""
    os.environ.pop(SWAPS_VARIABLE, None)
    for role in ROLES:
        classes = parser_table(role)
        classes.update({name: stock_class(each) or each for name, each in classes.items()})
        _register(role)


def _register(role: Role, module: ModuleType | None = None) -> None:
    for graft in (graft for graft in offered_grafts("sglang") if graft.role == role):
        builtin = _builtin_names(graft)
        _put(graft, graft.name, next(iter(builtin), None))
        for name in builtin:
            # An explicit swap takes precedence over an override of the same name.
            if name in graft.overrides and not graft_under(role, name):
                _put(graft, name, name)
            if _swap_word(graft, name) in _swaps():
                _put(graft, name, name)


def _builtin_names(graft: Graft) -> list[str]:
    return [name for name in graft.builtin if name in parser_table(graft.role)]


def _swap_word(graft: Graft, name: str) -> str:
    return f"{graft.role}:{name}={graft.format}"


def _put(graft: Graft, name: str, stock_name: str | None) -> None:
    classes = parser_table(graft.role)
    stock = stock_class(classes.get(stock_name or ""))
    if graft.role == "tool":
        from toolgraft_sglang.tool_detector import tool_detector_class

        classes[name] = tool_detector_class(graft, stock)
    else:
        from toolgraft_sglang.reasoning_detector import reasoning_detector_class

        classes[name] = reasoning_detector_class(graft, stock)
