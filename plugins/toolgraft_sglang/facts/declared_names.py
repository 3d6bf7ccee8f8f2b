"""Reads the architectures and parser names that a release registers, from its source."""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from toolgraft import ToolgraftError
from toolgraft.catalog import Declared, Sources, scan, table_keys

_ROOT = "python/"
_MODELS = f"{_ROOT}sglang/srt/models"
_CONFIGS = f"{_ROOT}sglang/srt/configs"
# A module in older releases, and a package in newer ones.
_LOADERS = (f"{_ROOT}sglang/srt/hf_transformers", f"{_ROOT}sglang/srt/utils/hf_transformers")
_TOOL_PARSERS = f"{_ROOT}sglang/srt/function_call/function_call_parser.py"
_REASONING_PARSERS = f"{_ROOT}sglang/srt/parser/reasoning_parser.py"
_ENTRY = "EntryClass"
_MAX_ALIASES = 16


class _Import(NamedTuple):
    level: int
    module: str
    name: str


# A class's name, an imported name, a list of these, or None for anything else.
_Value = tuple[str | _Import | None, ...]
_Reader = Callable[[ast.AST], set[str]]


def declared(sources: Sources) -> Declared:
    registered = _registered(sources)
    return Declared(
        architectures=registered | _renamed_to(sources, registered),
        tool_parsers=table_keys(sources, [_TOOL_PARSERS], "ToolCallParserEnum"),
        reasoning_parsers=table_keys(sources, [_REASONING_PARSERS], "DetectorMap"),
    )


def _modules(sources: Sources, folder: str) -> list[str]:
    return [path for path in sources.blobs if path.rpartition("/")[0] == folder]


def _registered(sources: Sources) -> frozenset[str]:
    """The registry imports each module, but no package, and takes its entry classes' own names."""
    names = frozenset(
        name
        for path, values in scan(sources, _modules(sources, _MODELS), _globals).items()
        for name in _class_names(sources, path, values.get(_ENTRY, ()))
    )
    if not names:
        raise ToolgraftError(f"no module in {_MODELS} has an {_ENTRY}")
    return names


def _class_names(sources: Sources, path: str, value: _Value, depth: int = 0) -> Iterator[str]:
    for each in value:
        if each is None or depth > _MAX_ALIASES:
            raise ToolgraftError(f"{_ENTRY} in {path} is not a class or a plain list of classes")
        if isinstance(each, str):
            yield each
            continue
        start = f"{path.rsplit('/', each.level)[0]}/" if each.level else _ROOT
        stem = (start + each.module.replace(".", "/")).rstrip("/")
        homes = scan(sources, [f"{stem}.py", f"{stem}/__init__.py"], _globals)
        if not homes:  # a class from another distribution
            yield each.name
        for home, values in homes.items():
            yield from _class_names(sources, home, values.get(each.name, (None,)), depth + 1)


def _globals(module: ast.Module) -> dict[str, _Value]:
    values: dict[str, _Value] = {}

    def value_of(node: ast.expr) -> _Value:
        match node:
            case ast.Name(id=name):
                return values.get(name, (None,))
            case ast.List(elts=items):
                return tuple(each for item in items for each in value_of(item))
        return (None,)

    def bind(statements: list[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case ast.ClassDef(name=name):
                    values[name] = (name,)
                case ast.ImportFrom(level=level, module=home):
                    for alias in statement.names:
                        origin = _Import(level, home or "", alias.name)
                        values[alias.asname or alias.name] = (origin,)
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ):
                    values[name] = value_of(value)
                case ast.AugAssign(target=ast.Name(id=name), value=value) | ast.Expr(
                    ast.Call(ast.Attribute(ast.Name(id=name), "append" | "extend"), [value])
                ):
                    values[name] = values.get(name, (None,)) + value_of(value)
                case ast.If() | ast.Try():
                    # The first branch wins: the other is for when something is not installed.
                    bind(statement.orelse)
                    bind(statement.body)

    bind(module.body)
    return values


def _renamed_to(sources: Sources, registered: frozenset[str]) -> frozenset[str]:
    """Names that a model's config class, or the loader of configs, swaps for a registered one."""
    # This one is for all models. Its swaps pick draft models, or need more than config.json.
    configs = set(_modules(sources, _CONFIGS)) - {f"{_CONFIGS}/model_config.py"}
    loaders = {path for path in sources.blobs if path.startswith(_LOADERS)}
    swaps = (swap for found in scan(sources, configs | loaders, _swaps).values() for swap in found)
    return frozenset(old for old, new in swaps if new in registered)


def _swaps(module: ast.Module) -> list[tuple[str, str]]:
    """Pairs of an architecture in config.json and the one that the module puts in its place."""
    branches = [
        (node.test, statement)
        for node in ast.walk(module)
        if isinstance(node, ast.If)
        and isinstance(node.test, ast.Compare)
        and isinstance(node.test.ops[0], ast.Eq | ast.In)
        for statement in node.body
        if isinstance(statement, ast.Assign | ast.Expr)
    ]

    def steps(tested: _Reader, written: _Reader) -> list[tuple[str, str]]:
        return [(a, b) for test, body in branches for a in tested(test) for b in written(body)]

    # `if architectures == ["Old"]: architectures = ["New"]`, or the same by way of a model type.
    by_type = steps(_model_types_in, _architectures_in)
    return [
        *steps(_architectures_in, _architectures_in),
        *(
            (old, new)
            for old, given in steps(_architectures_in, _model_types_in)
            for tested, new in by_type
            if given == tested
        ),
        *_looked_up(module),
    ]


def _looked_up(module: ast.Module) -> Iterator[tuple[str, str]]:
    """Pairs from `TABLE = {"Old": "New"}`, if the module sets the architectures from that table."""
    used = {
        name.id
        for node in ast.walk(module)
        if isinstance(node, ast.Assign) and "architectures" in ast.unparse(node.targets[0])
        for name in ast.walk(node.value)
        if isinstance(name, ast.Name)
    }
    for statement in module.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=ast.Dict() as table)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.Dict() as table)
            ) if name in used:
                for pair in zip(table.keys, table.values, strict=True):
                    match pair:
                        case ast.Constant(str(old)), ast.Constant(str(new)) if old[:1].isupper():
                            yield old, new


def _architectures_in(node: ast.AST) -> set[str]:
    return {text for text in _strings(node, "architectures") if text[:1].isupper()}


def _model_types_in(node: ast.AST) -> set[str]:
    return _strings(node, "model_type")


def _strings(node: ast.AST, key: str) -> set[str]:
    """The strings in code that mentions this key of the config."""
    if key not in ast.unparse(node):
        return set()
    constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return {text for text in constants if isinstance(text, str)} - {key}
