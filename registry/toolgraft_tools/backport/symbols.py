"""Follows names through a package's modules and classes, by reading their source."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from posixpath import dirname

from toolgraft_tools.backport.statements import parse
from toolgraft_tools.backport.workspace import Workspace

_MAX_DEPTH = 12
_EMPTY_BASES = ("object", "ABC", "Generic", "Protocol")

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Unknown(Enum):
    UNKNOWN = "made at run time, or in another package"


UNKNOWN = Unknown.UNKNOWN


@dataclass(frozen=True)
class Symbol:
    path: str
    node: ast.AST


Found = Symbol | Unknown | None
"""None means that it certainly does not exist."""


@lru_cache(maxsize=128)
def tree_of(text: str) -> ast.Module:
    return parse(text) or ast.Module([], [])


def module_name(tree: Workspace, path: str) -> str:
    inside = path.removeprefix(_root(tree)).removesuffix(".py").removesuffix("/__init__")
    return inside.replace("/", ".")


def absolute(tree: Workspace, path: str, node: ast.ImportFrom) -> str:
    for _ in range(node.level):
        path = dirname(path)
    return ".".join(filter(None, [module_name(tree, path) if node.level else "", node.module]))


def is_inside(tree: Workspace, module: str) -> bool:
    return f"{_root(tree)}{module.partition('.')[0]}/" == tree.sources.package


def _root(tree: Workspace) -> str:
    return "".join(tree.sources.package.rstrip("/").rpartition("/")[:2])


def find_module(tree: Workspace, module: str) -> Found:
    if not is_inside(tree, module):
        return UNKNOWN
    stem = _root(tree) + module.replace(".", "/")
    for path in (f"{stem}/__init__.py", f"{stem}.py"):
        if (text := tree.read(path)) is not None:
            return Symbol(path, tree_of(text))
    is_folder = any(path.startswith(f"{stem}/") for path in tree.paths)
    return Symbol(f"{stem}/__init__.py", tree_of("")) if is_folder else None


def find_import(tree: Workspace, module: str, name: str | None, depth: int = 0) -> Found:
    found = find_module(tree, module)
    return member(tree, found, name, depth) if name and isinstance(found, Symbol) else found


def find_global(tree: Workspace, path: str, name: str, depth: int = 0) -> Found:
    """What a name means in a file. An import in any function counts."""
    module = tree_of(tree.read(path) or "")
    if name in bindings(module):
        return member(tree, Symbol(path, module), name, depth)
    nodes = [node for node in _all_imports(module) if name in map(bound_name, node.names)]
    return _follow(tree, path, nodes[0], name, depth) if len(nodes) == 1 else UNKNOWN


def member(tree: Workspace, owner: Symbol, name: str, depth: int = 0) -> Found:
    if depth > _MAX_DEPTH:
        return UNKNOWN
    if isinstance(owner.node, ast.Module):
        return _module_member(tree, owner.path, owner.node, name, depth + 1)
    return class_member(tree, lineage(tree, owner), name)


def _module_member(tree: Workspace, path: str, module: ast.Module, name: str, depth: int) -> Found:
    names = bindings(module)
    may_be_file = path.endswith("/__init__.py") and not _is_defined(names.get(name, []))
    if may_be_file and (submodule := find_module(tree, f"{module_name(tree, path)}.{name}")):
        return UNKNOWN if name in names else submodule
    if nodes := names.get(name):
        return _follow(tree, path, nodes[0], name, depth) if len(nodes) == 1 else UNKNOWN
    for star in (node for node in names.get("*", ()) if isinstance(node, ast.ImportFrom)):
        if found := find_import(tree, absolute(tree, path, star), name, depth):
            return found
    text = tree.read(path) or ""
    is_made = ("__getattr__" in names or "global" in text) and _has_word(module, name)
    is_unreadable = not module.body and parse(text) is None
    return UNKNOWN if is_made or is_unreadable or name.startswith("__") else None


def _is_defined(nodes: list[ast.AST]) -> bool:
    return any(not isinstance(node, ast.Import | ast.ImportFrom) for node in nodes)


def _has_word(module: ast.Module, name: str) -> bool:
    return any(
        (isinstance(node, ast.Constant) and node.value == name)
        or (isinstance(node, ast.Global) and name in node.names)
        for node in ast.walk(module)
    )


def _follow(tree: Workspace, path: str, node: ast.AST, name: str, depth: int) -> Found:
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return Symbol(path, node)
    alias = next(each for each in node.names if bound_name(each) == name)
    if isinstance(node, ast.Import):
        return find_module(tree, alias.name if alias.asname else name) or UNKNOWN
    return find_import(tree, absolute(tree, path, node), alias.name, depth) or UNKNOWN


def lineage(tree: Workspace, owner: Symbol, depth: int = 0) -> list[Symbol | Unknown]:
    """A class and its bases, nearest first."""
    if not isinstance(owner.node, ast.ClassDef) or depth > _MAX_DEPTH:
        return [UNKNOWN]
    found: list[Symbol | Unknown] = [owner]
    for base in owner.node.bases:
        name = ast.unparse(base).partition("[")[0]
        if name.rpartition(".")[2] not in _EMPTY_BASES:
            parent = find_global(tree, owner.path, name, depth)
            found += lineage(tree, parent, depth + 1) if isinstance(parent, Symbol) else [UNKNOWN]
    return list(dict.fromkeys(found[::-1]))[::-1]  # a shared base comes after all its subclasses


def class_member(tree: Workspace, classes: list[Symbol | Unknown], name: str) -> Found:
    """Bases from other packages are skipped; the caller decides what they may add."""
    for each in classes:
        if isinstance(each, Symbol) and (nodes := bindings(each.node).get(name)):
            is_sure = len(nodes) == 1 and UNKNOWN not in classes[: classes.index(each)]
            return Symbol(each.path, nodes[0]) if is_sure else UNKNOWN
    return None


@lru_cache(maxsize=1024)
def bindings(scope: ast.AST) -> dict[str, list[ast.AST]]:
    """What binds each name of a module, or each attribute of a class and its instances."""
    found: dict[str, list[ast.AST]] = {}
    for node in own_nodes(scope):
        if isinstance(node, Function | ast.ClassDef):
            found.setdefault(node.name, []).append(node)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found.setdefault(node.id, []).append(node)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                found.setdefault(bound_name(alias), []).append(node)
    for node in ast.walk(scope) if isinstance(scope, ast.ClassDef) else ():
        match node:
            case ast.Attribute(ast.Name("self" | "cls"), name, ast.Store()):
                found.setdefault(name, []).append(node)
    return found


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a scope, without the insides of the scopes within it."""
    waiting = list(getattr(scope, "body", ()))[::-1]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, Function | ast.ClassDef | ast.Lambda):
            waiting += list(ast.iter_child_nodes(node))[::-1]


@lru_cache(maxsize=128)
def _all_imports(module: ast.Module) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in ast.walk(module) if isinstance(node, ast.Import | ast.ImportFrom)]


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]
