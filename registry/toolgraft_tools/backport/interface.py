"""What a file offers to other code."""

import ast

from toolgraft_tools.backport.symbols import Function, bindings, tree_of


def interface(text: str, module: str) -> dict[tuple[str, str], str]:
    """What a file offers, by owner and name, with enough of its shape to see it change."""
    top = tree_of(text)
    scopes: list[tuple[str, ast.AST]] = [(module, top)]
    scopes += [(node.name, node) for node in top.body if isinstance(node, ast.ClassDef)]
    return {
        (owner, name): _shape(nodes[0])
        for owner, scope in scopes
        for name, nodes in bindings(scope).items()
    }


def _shape(node: ast.AST) -> str:
    if isinstance(node, Function):
        arguments = node.args
        named = [each.arg for each in ast.walk(arguments) if isinstance(each, ast.arg)]
        defaults = len(arguments.defaults), [each is None for each in arguments.kw_defaults]
        return f"{'@' * bool(node.decorator_list)}{named}{defaults}"
    if isinstance(node, ast.ClassDef):
        return "@" * bool(node.decorator_list) + "class"
    return "import" if isinstance(node, ast.Import | ast.ImportFrom) else "value"
