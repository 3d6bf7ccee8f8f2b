"""Names that would raise NameError: bound never, only for type checkers, or too late."""

import ast
import builtins
import symtable
from collections.abc import Iterator
from functools import lru_cache

from toolgraft_tools.backport.statements import Statement, split
from toolgraft_tools.backport.symbols import Function, bindings, own_nodes, tree_of
from toolgraft_tools.patching.compile_check import try_compiling

_ALWAYS = {*dir(builtins), "__file__", "__path__", "__class__", "__module__", "__qualname__"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

Place = tuple[str, str]
"""A scope's name, and a name that it uses."""


@lru_cache(maxsize=32)
def undefined(text: str) -> set[Place]:
    top = try_compiling(symtable.symtable, text.removeprefix("\ufeff"), "", "exec")
    if isinstance(top, Exception):
        return set()
    tables = [top]
    for table in tables:
        tables += table.get_children()
    symbols = [(table, symbol) for table in tables for symbol in table.get_symbols()]
    bound = {
        symbol.get_name()
        for table, symbol in symbols
        if (table is top or symbol.is_declared_global())
        and (symbol.is_assigned() or symbol.is_imported())
    }
    return {
        (table.get_name(), symbol.get_name())
        for table, symbol in symbols
        if symbol.is_referenced() and symbol.is_global()
        if symbol.get_name() not in bound and symbol.get_name() not in _ALWAYS
    }


def for_type_checkers(statement: Statement) -> bool:
    parent = statement.parent
    return (
        parent is not None
        and parent.keyword == "if"
        and parent.tokens[-2:] == ["TYPE_CHECKING", ":"]
    )


def unbound_at_run_time(text: str) -> set[Place]:
    """Names in use that only `if TYPE_CHECKING:` imports."""
    if "TYPE_CHECKING" not in text:
        return set()
    running = "".join(
        " " * each.indent + "pass\n" if each.is_import and for_type_checkers(each) else each.text
        for each in split(text)
    )
    return undefined(running) - undefined(text)


def used_too_early(text: str) -> set[Place]:
    """Names that a function or the module reads above the first line that binds them."""
    module = tree_of(text)
    functions = [node for node in ast.walk(module) if isinstance(node, Function)]
    return {
        (getattr(scope, "name", "top"), name)
        for scope in (module, *functions)
        for name in _early_reads(scope)
    }


def _early_reads(scope: ast.Module | Function) -> Iterator[str]:
    nodes = list(own_nodes(scope))
    exempt = set(_ALWAYS)
    if isinstance(scope, Function):
        exempt |= {node.arg for node in ast.walk(scope.args) if isinstance(node, ast.arg)}
    for node in nodes:
        if isinstance(node, ast.Global | ast.Nonlocal):
            exempt.update(node.names)
        elif isinstance(node, _COMPREHENSIONS):
            targets = (each for loop in node.generators for each in ast.walk(loop.target))
            exempt.update(each.id for each in targets if isinstance(each, ast.Name))
    first = {
        name: min(getattr(node, "lineno", 0) for node in binders)
        for name, binders in bindings(scope).items()
    }
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            if node.id not in exempt and node.lineno < first.get(node.id, 0):
                yield node.id
        elif isinstance(node, ast.ClassDef):
            bases = (base.id for base in node.bases if isinstance(base, ast.Name))
            yield from (name for name in bases if node.lineno < first.get(name, 0))
