"""A module's syntax tree as text that ignores comments, docstrings and layout.

The text is the same on every Python version. That of `ast.dump` is not: Python 3.12 added fields,
and splits the text of an f-string differently.
"""

import ast
from collections.abc import Iterable, Iterator
from itertools import groupby


def syntax_of(source: str) -> str:
    try:
        return _text(ast.parse(source))
    except SyntaxError:  # it cannot run, so it differs from any code that was measured
        return source


def _text(node: object) -> str:
    if isinstance(node, ast.Constant):
        return ascii(node.value)  # `repr` depends on this Python's Unicode tables
    if isinstance(node, ast.JoinedStr):
        return f"f[{','.join(_pieces(node.values))}]"
    if isinstance(node, ast.FormattedValue):
        spec = node.format_spec
        parts = spec.values if isinstance(spec, ast.JoinedStr) else [spec] if spec else []
        return f"{{{_text(node.value)}!{node.conversion}:{','.join(_pieces(parts))}}}"
    if isinstance(node, ast.AST):
        fields = ((name, _text(value)) for name, value in sorted(ast.iter_fields(node)))
        given = (f"{name}={text}" for name, text in fields if text not in ("", "[]"))
        return f"{type(node).__name__}({','.join(given)})"
    if isinstance(node, list):
        return f"[{','.join(_text(each) or '_' for each in node if not _does_nothing(each))}]"
    return "" if node is None else ascii(node)


def _pieces(parts: Iterable[ast.expr]) -> Iterator[str]:
    """The parts of an f-string, with adjacent pieces of plain text joined."""
    for is_plain, run in groupby(parts, lambda part: isinstance(part, ast.Constant)):
        if not is_plain:
            yield from map(_text, run)
        elif plain := "".join(str(ast.literal_eval(part)) for part in run):
            yield ascii(plain)


def _does_nothing(node: object) -> bool:
    """Whether it is a docstring, or the `pass` that an otherwise empty body needs."""
    is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_constant or isinstance(node, ast.Pass)
