"""What a file uses from other code: imports, attributes, calls and registry entries."""

import ast
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from toolgraft_tools.backport.symbols import Function, bindings, own_nodes, tree_of

Kind = Literal[
    "import", "global", "instance", "self", "super", "loose", "keyword", "entry", "subclass"
]


@dataclass(frozen=True)
class Call:
    positional: int
    keywords: tuple[str, ...]
    unpacks: bool


@dataclass(frozen=True)
class Use:
    kind: Kind
    root: str
    """A module as written, a global name, or the class of an instance.

    Where the owner is unknown, it is empty for a `loose` attribute and the method for a `keyword`.
    """
    names: tuple[str, ...] = ()
    call: Call | None = None
    line: int = field(default=0, compare=False)
    maker: str = ""
    """The global name that this unknown owner, or a `self` attribute, plainly comes from."""


@lru_cache(maxsize=32)
def uses_in(text: str) -> set[Use]:
    return set(all_uses(text))


@lru_cache(maxsize=32)
def all_uses(text: str) -> list[Use]:
    """With one for each place."""
    finder = _Finder()
    finder.visit(tree_of(text))
    return finder.uses


class _Finder(ast.NodeVisitor):
    def __init__(self) -> None:
        self.uses: list[Use] = []
        self._class: str | None = None
        self._depth = 0
        self._locals: dict[str, str | None] = {}
        """The class of each, where an annotation gives it."""
        self._makers: dict[str, str] = {}
        """For `x = Maker()` and `self.x = Maker()` in the enclosing scopes."""
        self._optional = False

    def visit(self, node: ast.AST) -> None:
        outer = self._makers
        if isinstance(node, ast.Module | ast.ClassDef | Function):
            self._makers = outer | _makers(node)
        super().visit(node)
        self._makers = outer

    def _maker(self, owner: ast.expr) -> str:
        name = ast.unparse(owner) if isinstance(owner, ast.Name | ast.Attribute) else ""
        if name in self._makers:
            return self._makers[name]
        root = _root(owner)
        return (self._locals[root] or "") * (name == root) if root in self._locals else root

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        outer, self._class = self._class, None if self._depth else node.name
        if self._class:
            self.uses.append(Use("subclass", node.name, line=node.lineno))
        self._depth += 1
        self.generic_visit(node)
        self._class, self._depth = outer, self._depth - 1

    def visit_FunctionDef(self, node: Function) -> None:
        outer, self._depth = self._locals, self._depth + 1
        arguments = (each for each in ast.walk(node.args) if isinstance(each, ast.arg))
        assigned = [
            name
            for name, binders in bindings(node).items()
            if not isinstance(binders[0], ast.Import | ast.ImportFrom)
        ]
        typed = {each.arg: _class_name(each.annotation) for each in arguments}
        self._locals = {**outer, **dict.fromkeys(assigned), **typed}
        self.generic_visit(node)
        self._locals, self._depth = outer, self._depth - 1

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> None:
        self.visit_FunctionDef(node)

    def visit_Try(self, node: ast.Try) -> None:
        outer = self._optional
        caught = " ".join(ast.unparse(each.type) for each in node.handlers if each.type)
        self._optional |= "ImportError" in caught or "ModuleNotFoundError" in caught
        for statement in node.body:
            self.visit(statement)
        self._optional = outer
        for part in (*node.handlers, *node.orelse, *node.finalbody):
            self.visit(part)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in () if self._optional else node.names:
            self.uses.append(Use("import", alias.name, line=node.lineno))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        for alias in () if self._optional else node.names:
            names = () if alias.name == "*" else (alias.name,)
            self.uses.append(Use("import", module, names, line=node.lineno))

    def visit_Dict(self, node: ast.Dict) -> None:
        for value in node.values:
            parts = value.elts if isinstance(value, ast.Tuple) else []
            texts = [each.value for each in parts if isinstance(each, ast.Constant)]
            words = [each for each in texts if isinstance(each, str) and each.isidentifier()]
            if len(words) == len(parts) == 2:
                self.uses.append(Use("entry", words[0], (words[1],), line=value.lineno))
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        keywords = [each.arg for each in node.keywords]
        plain = [each for each in node.args if not isinstance(each, ast.Starred)]
        unpacks = None in keywords or len(plain) < len(node.args)
        self._note(node.func, Call(len(plain), tuple(filter(None, keywords)), unpacks))
        if isinstance(node.func, ast.Attribute):
            for keyword in filter(None, keywords):
                maker = self._maker(node.func.value)
                self.uses.append(
                    Use("keyword", node.func.attr, (keyword,), None, node.lineno, maker)
                )
        self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if isinstance(node.ctx, ast.Load):
            self.uses.append(
                Use("loose", "", (node.attr,), None, node.lineno, self._maker(node.value))
            )
            self._note(node, None)
        self.generic_visit(node)

    def _note(self, node: ast.expr, call: Call | None) -> None:
        names: tuple[str, ...] = ()
        while isinstance(node, ast.Attribute):
            names, node = (node.attr, *names), node.value
        kind: Kind = "instance"
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "super":
            kind, root = "super", self._class
        elif not isinstance(node, ast.Name):
            return
        elif node.id not in self._locals:
            kind, root = "global", node.id
        elif not (root := self._locals[node.id]) and node.id in ("self", "cls"):
            kind, root = "self", self._class
        if root and (kind == "global" or len(names) == 1):
            maker = self._makers.get(f"self.{names[0]}", "") if kind == "self" else ""
            self.uses.append(Use(kind, root, names, call, node.lineno, maker))


def _root(node: ast.expr) -> str:
    """`a` for `a.b.c` and for `a.b()`."""
    node = node.func if isinstance(node, ast.Call) else node
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _makers(scope: ast.AST) -> dict[str, str]:
    """A variable that is set from several things, or not by a call, has none."""
    found: dict[str, set[str]] = {}
    is_class = isinstance(scope, ast.ClassDef)
    for node in ast.walk(scope) if is_class else own_nodes(scope):
        match node:
            case (
                ast.Assign([target], value)
                | ast.AnnAssign(target, _, ast.expr() as value)
                | ast.withitem(value, ast.expr() as target)
            ) if isinstance(target, ast.Attribute if is_class else ast.Name):
                maker = _root(value) if isinstance(value, ast.Call) else ""
                found.setdefault(ast.unparse(target), set()).add(maker)
    return {name: makers.pop() if len(makers) == 1 else "" for name, makers in found.items()}


def _class_name(annotation: ast.expr | None) -> str | None:
    text = ast.unparse(annotation).strip("'") if annotation else ""
    text = text.removesuffix(" | None")
    text = text[9:-1].strip("'") if text.startswith("Optional[") else text
    return text if text.isidentifier() else None
