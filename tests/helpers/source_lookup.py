"""Finds a name in a release's source without importing it, through imports and base classes."""

import ast
from functools import cache
from importlib.util import resolve_name


class Source:
    def __init__(self, snapshot):
        self.snapshot = snapshot
        self.body = cache(self._body)

    def has(self, target):
        module, _, path = target.partition(":")
        name, _, attribute = path.partition(".")
        found = self.definition(module, name)
        return found is not None and (not attribute or self.has_member(*found, attribute))

    def _body(self, module):
        stem = self.snapshot.release.engine.source_prefix + module.replace(".", "/")
        for path, package in (
            (f"{stem}.py", module.rpartition(".")[0]),
            (f"{stem}/__init__.py", module),
        ):
            if (text := self.snapshot.read(path)) is not None:
                return package, list(statements(ast.parse(text).body))
        return module, []

    def definition(self, module, name):
        """The module that defines it, and the statement."""
        package, body = self.body(module)
        for node in body:
            if name in bound_by(node):
                return module, node
            if isinstance(node, ast.ImportFrom):
                for alias in (each for each in node.names if name == (each.asname or each.name)):
                    origin = resolve_name("." * node.level + (node.module or ""), package)
                    is_own = origin.startswith(self.snapshot.release.engine.name)
                    return self.definition(origin, alias.name) if is_own else (module, node)
        return None

    def has_member(self, module, node, attribute):
        if attribute == "__init__" or not isinstance(node, ast.ClassDef):
            return attribute == "__init__"
        if any(attribute in bound_by(each) for each in node.body):
            return True
        bases = (self.definition(module, ast.unparse(base)) for base in node.bases)
        return any(self.has_member(*base, attribute) for base in bases if base)


def statements(body):
    for node in body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            yield from statements(node.orelse)
        elif isinstance(node, ast.If | ast.Try):
            yield from statements([*node.body, *node.orelse])
        else:
            yield node


def bound_by(node):
    if isinstance(node, ast.Assign):
        return list(map(ast.unparse, node.targets))
    if isinstance(node, ast.AnnAssign):
        return [ast.unparse(node.target)]
    return [getattr(node, "name", None)]
