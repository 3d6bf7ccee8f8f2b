"""What a file uses from other code: imports, attributes, calls and registry entries."""

import ast
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from toolgraft_tools.backport.symbols import Function, bindings, tree_of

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


@lru_cache(maxsize=32)
def uses_in(text: str) -> set[Use]:
    finder = _Finder()
    finder.visit(tree_of(text))
    return finder.uses


class _Finder(ast.NodeVisitor):
    def __init__(self) -> None:
        self.uses: set[Use] = set()
        self._class: str | None = None
        self._depth = 0
        self._locals: dict[str, str | None] = {}
        """The class of each, where an annotation gives it."""
        self._optional = False

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        outer, self._class = self._class, None if self._depth else node.name
        if self._class:
            self.uses.add(Use("subclass", node.name, line=node.lineno))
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
            self.uses.add(Use("import", alias.name, line=node.lineno))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        for alias in () if self._optional else node.names:
            names = () if alias.name == "*" else (alias.name,)
            self.uses.add(Use("import", module, names, line=node.lineno))

    def visit_Dict(self, node: ast.Dict) -> None:
        for value in node.values:
            parts = value.elts if isinstance(value, ast.Tuple) else []
            texts = [each.value for each in parts if isinstance(each, ast.Constant)]
            words = [each for each in texts if isinstance(each, str) and each.isidentifier()]
            if len(words) == len(parts) == 2:
                self.uses.add(Use("entry", words[0], (words[1],), line=value.lineno))
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        keywords = [each.arg for each in node.keywords]
        plain = [each for each in node.args if not isinstance(each, ast.Starred)]
        unpacks = None in keywords or len(plain) < len(node.args)
        self._note(node.func, Call(len(plain), tuple(filter(None, keywords)), unpacks))
        if isinstance(node.func, ast.Attribute):
            for keyword in filter(None, keywords):
                self.uses.add(Use("keyword", node.func.attr, (keyword,), line=node.lineno))
        self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if isinstance(node.ctx, ast.Load):
            self.uses.add(Use("loose", "", (node.attr,), line=node.lineno))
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
            self.uses.add(Use(kind, root, names, call, node.lineno))


def _class_name(annotation: ast.expr | None) -> str | None:
    text = ast.unparse(annotation).strip("'") if annotation else ""
    text = text.removesuffix(" | None")
    text = text[9:-1].strip("'") if text.startswith("Optional[") else text
    return text if text.isidentifier() else None
