"""Reading a release's tables of names from its syntax trees. Nothing is imported or run."""

import ast
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from toolgraft._errors import ToolgraftError
from toolgraft_tools.engine_facts import Sources

T = TypeVar("T")


class _Key(NamedTuple):
    text: str
    is_certain: bool
    """False where only running the code would tell whether the table has it."""


_Keys = tuple[_Key, ...]
_UNKNOWN = (_Key("", is_certain=False),)
_scanned: dict[tuple[Callable[[ast.Module], Any], str], Any] = {}


def scan(sources: Sources, paths: Iterable[str], read: Callable[[ast.Module], T]) -> dict[str, T]:
    """What `read` finds in each of the files that the release has.

    Releases share most of their files, so the answer is kept for each `read` and content.
    """
    keys = {path: (read, sources.blobs[path]) for path in paths if path in sources.blobs}
    new = (path for path, key in keys.items() if key not in _scanned)
    for path, content in sources.read_many(new).items():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # such as for an engine's invalid escapes
                _scanned[keys[path]] = read(ast.parse(content))
        except (SyntaxError, ValueError, RecursionError) as error:
            raise ToolgraftError(f"{path} cannot be read ({error})") from None
    return {path: _scanned[key] for path, key in keys.items()}


def table_keys(sources: Sources, paths: Iterable[str], name: str) -> frozenset[str]:
    """The keys of the dict that a module or a class calls `name`, in the first file that has it."""
    candidates = list(paths)
    for path, tables in scan(sources, candidates, _tables).items():
        if name in tables:
            certain = frozenset(key.text for key in tables[name] if key.is_certain)
            if certain and all(key.text in certain for key in tables[name]):
                return certain
            raise ToolgraftError(f"{name} in {path} is not a plain table of names")
    raise ToolgraftError(f"{name} is not in {' or '.join(candidates)}")


def _tables(module: ast.Module) -> dict[str, _Keys]:
    tables: dict[str, _Keys] = {}

    def keys(value: ast.expr) -> _Keys:
        match value:
            case ast.Name(id=name):
                return tables.get(name, _UNKNOWN)
            case ast.Dict():
                pairs = zip(value.keys, value.values, strict=True)
                return sum((_key(key) if key else keys(spread) for key, spread in pairs), ())
            case ast.BinOp(op=ast.BitOr()):
                return keys(value.left) + keys(value.right)
            case ast.DictComp(
                key=ast.Name(id=key),
                generators=[
                    ast.comprehension(
                        target=ast.Tuple(elts=[ast.Name(id=first), _]),
                        iter=ast.Call(func=ast.Attribute(value=whole, attr="items")),
                    )
                ],
            ) if key == first:  # some of another table's keys
                return tuple(_Key(each.text, is_certain=False) for each in keys(whole))
        return _UNKNOWN

    for statement in _statements(module):
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                tables[name] = keys(value)
            case ast.Assign(targets=[ast.Subscript(value=ast.Name(id=name), slice=key)]):
                tables[name] = tables.get(name, _UNKNOWN) + _key(key)
            case ast.AugAssign(target=ast.Name(id=name), value=value) | ast.Expr(
                ast.Call(ast.Attribute(ast.Name(id=name), "update"), [value])
            ):
                tables[name] = tables.get(name, _UNKNOWN) + keys(value)
    return tables


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Those that can run when the module is imported, in order."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _statements(child)


def _key(node: ast.expr) -> _Keys:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return (_Key(node.value, is_certain=True),)
    return _UNKNOWN
