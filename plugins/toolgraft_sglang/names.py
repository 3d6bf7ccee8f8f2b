"""Puts our detectors in SGLang's two tables of parser names.

SGLang does much by a parser's name: call ids, thinking switches, prompt encoders, grammars. So a
`graft_` name is swapped for the built-in name, and our class is put under that name. Child
processes learn of the swap through the environment.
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


def grafts() -> list[Graft]:
    return offered_grafts("sglang")


@cache
def table(role: Role) -> dict[str, type]:
    module = import_module(_MODULES[role])
    classes: dict[str, type] = (
        module.FunctionCallParser.ToolCallParserEnum
        if role == "tool"
        else module.ReasoningParser.DetectorMap
    )
    return classes


def graft_under(role: Role, name: str | None) -> Graft | None:
    return getattr(table(role).get(name or ""), "graft", None)


def grafts_in(serving: Any) -> list[Graft]:
    """Those that one of SGLang's serving objects parses with."""
    tool = graft_under("tool", serving.tool_call_parser)
    return list(filter(None, (tool, graft_under("reasoning", serving.reasoning_parser))))


def stock_class(detector_class: type | None) -> type | None:
    """The class that one of ours stands in for. Any other class is its own."""
    return getattr(detector_class, "stock", detector_class)


def _swaps() -> list[str]:
    return os.environ.get(SWAPS_VARIABLE, "").split()


def register_when_imported() -> None:
    for role in ROLES:
        when_imported(_MODULES[role], partial(_register, role))


def swap(graft: Graft, usual: str | None) -> str:
    """Returns the name that SGLang is to use: the usual one for the model, if it has that."""
    builtin = _builtin_names(graft)
    name = usual if usual in builtin else next(iter(builtin), graft.name)
    _put(graft, name, name)
    os.environ[SWAPS_VARIABLE] = " ".join([*_swaps(), _swap_word(graft, name)])
    return name


def undo_swaps() -> None:
    os.environ.pop(SWAPS_VARIABLE, None)
    for role in ROLES:
        classes = table(role)
        classes.update({name: stock_class(each) or each for name, each in classes.items()})
        _register(role)


def _register(role: Role, module: ModuleType | None = None) -> None:
    for graft in (graft for graft in grafts() if graft.role == role):
        builtin = _builtin_names(graft)
        _put(graft, graft.name, next(iter(builtin), None))
        for name in builtin:
            if name in graft.overrides and not graft_under(role, name):
                _put(graft, name, name)
            if _swap_word(graft, name) in _swaps():
                _put(graft, name, name)


def _builtin_names(graft: Graft) -> list[str]:
    return [name for name in graft.builtin if name in table(graft.role)]


def _swap_word(graft: Graft, name: str) -> str:
    return f"{graft.role}:{name}={graft.format}"


def _put(graft: Graft, name: str, stock_name: str | None) -> None:
    classes = table(graft.role)
    stock = stock_class(classes.get(stock_name or ""))
    if graft.role == "tool":
        from toolgraft_sglang.tool_detector import tool_detector_class

        classes[name] = tool_detector_class(graft, stock)
    else:
        from toolgraft_sglang.reasoning_detector import reasoning_detector_class

        classes[name] = reasoning_detector_class(graft, stock)
