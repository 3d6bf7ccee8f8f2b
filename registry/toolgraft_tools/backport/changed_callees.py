"""Compares the functions that a fix's new lines call: in the target, and where the fix works."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from toolgraft_tools.backport import symbols
from toolgraft_tools.backport.broken_uses import function_called
from toolgraft_tools.backport.outcome import Problem
from toolgraft_tools.backport.reference_trees import ReferenceTrees
from toolgraft_tools.backport.statements import Statement, split
from toolgraft_tools.backport.symbols import Function, Symbol
from toolgraft_tools.backport.upstream_fix import Change
from toolgraft_tools.backport.uses import Use, all_uses
from toolgraft_tools.backport.workspace import Workspace


@dataclass(frozen=True)
class ChangedCallee:
    path: str
    line: int
    name: str
    here: list[Function]
    upstream: list[Function]

    @property
    def problem(self) -> Problem | None:
        """No caller works with both a value and a tuple, unless it was written for both."""
        here, upstream = _results(self.here), _results(self.upstream)
        if not upstream or here <= upstream:
            return None
        message = (
            f"{self.name} may return {min(here - upstream)} here, but not where the fix is from"
        )
        return Problem(self.path, self.line, self.name, message)


def changed_callees(
    after: Workspace, origins: Mapping[str, Sequence[Change]], upstream: ReferenceTrees
) -> Iterator[ChangedCallee]:
    for path, text in after.changed_code().items():
        for statement, use in _new_calls(after.sources.read(path) or "", text or ""):
            here = _functions(after, path, use)
            for change in origins.get(path, ()) if here else ():
                # A release's diff may apply to a base in which the new lines do not yet work.
                homes = (tree for tree in upstream.later if _has(tree, change.path, statement))
                home = next(homes, None) or upstream.tree_of(change)
                if home and (there := _functions(home, change.path, use)):
                    if list(map(_behaviour, here)) != list(map(_behaviour, there)):
                        yield ChangedCallee(path, use.line, _title(use), here, there)
                    break


def _new_calls(old: str, new: str) -> Iterator[tuple[Statement, Use]]:
    known = {(each.scope, each.text) for each in split(old)}
    by_line = {
        each.line + step: each
        for each in split(new)
        if (each.scope, each.text) not in known
        for step in range(each.text.count("\n") + 1)
    }
    return ((by_line[use.line], use) for use in all_uses(new) if use.call and use.line in by_line)


def _has(tree: Workspace, path: str, statement: Statement) -> bool:
    alike = (each for each in split(tree.read(path) or "") if each.scope == statement.scope)
    return any(each.key == statement.key for each in alike)


def _functions(tree: Workspace, path: str, use: Use) -> list[Function]:
    """What a call may run. Calling a torch module runs `forward`, or one like `forward_native`."""
    found = [function_called(tree, path, use)]
    owner = symbols.find_global(tree, path, use.maker) if use.maker else None
    if isinstance(owner, Symbol) and isinstance(owner.node, ast.ClassDef):
        classes = symbols.lineage(tree, owner)
        members = (
            symbols.class_member(tree, classes, name)
            for name in ("__call__", "forward", "forward_native")
        )
        found += [each for each in members if isinstance(each, Symbol)]
    return [each.node for each in found if each and isinstance(each.node, Function)]


def _behaviour(function: Function) -> list[str]:
    """Its code, less its annotations and its docstring."""
    arguments = function.args
    defaults = [*arguments.defaults, *filter(None, arguments.kw_defaults)]
    body = function.body[ast.get_docstring(function) is not None :]
    names = [each.arg for each in ast.walk(arguments) if isinstance(each, ast.arg)]
    return names + [ast.dump(node) for node in (*defaults, *body)]


def _results(functions: list[Function]) -> set[str]:
    """Whether the annotations allow a tuple, a single value, or both."""
    kinds, waiting = set(), [each.returns for each in functions]
    while waiting:
        match waiting.pop():
            case ast.BinOp(left, _, right):
                waiting += [left, right]
            case ast.Subscript(ast.Name("Union" | "Optional"), inner):
                waiting += inner.elts if isinstance(inner, ast.Tuple) else [inner]
            case ast.Subscript(ast.Name("tuple" | "Tuple")) | ast.Name("tuple" | "Tuple"):
                kinds.add("a tuple")
            case ast.Constant() | ast.Name("Any") | None:
                pass
            case _:
                kinds.add("a single value")
    return kinds


def _title(use: Use) -> str:
    return use.maker or ".".join(("super()" if use.kind == "super" else use.root, *use.names))
