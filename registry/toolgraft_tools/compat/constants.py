"""Reads what a stand-in model borrows from an engine's source, so that no copy of it ships."""

import ast
from typing import Any

from toolgraft._errors import ToolgraftError
from toolgraft._registry import installed
from toolgraft.catalog import ReleasedConstant
from toolgraft_tools.releases import Mirror
from toolgraft_tools.source_tables import scan


def value_of(constant: ReleasedConstant) -> Any:
    sources = Mirror(report=lambda _: None).open(installed().release(constant.release))
    assigned = scan(sources, [constant.path], _assignments).get(constant.path, {})
    try:
        return ast.literal_eval(assigned[constant.name])
    except (KeyError, ValueError):
        raise ToolgraftError(
            f"{constant.path} of {constant.release} has no literal named {constant.name}."
        ) from None


def _assignments(module: ast.Module) -> dict[str, ast.expr]:
    found = {}
    for statement in module.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                found[name] = value
    return found
