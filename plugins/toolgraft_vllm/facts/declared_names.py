"""Reads the architectures and parser names that a release registers, from its source."""

import ast
import re
from collections.abc import Iterator

from toolgraft import ToolgraftError
from toolgraft.catalog import Declared, Sources, scan, table_keys

_MODELS = "vllm/model_executor/models/registry.py"
_CONFIGS = re.compile(r"vllm/(transformers_utils|models/\w+)/config")
_TOOL_PACKAGES = ("vllm/tool_parsers/", "vllm/entrypoints/openai/tool_parsers/")
_REASONING_PACKAGES = ("vllm/reasoning/",)


def declared(sources: Sources) -> Declared:
    # The file's other tables include models that are no longer supported.
    registered = table_keys(sources, [_MODELS], "_VLLM_MODELS")
    return Declared(
        architectures=registered | _renamed_to(sources, registered),
        tool_parsers=_parsers(sources, _TOOL_PACKAGES, "_TOOL_PARSERS_TO_REGISTER"),
        reasoning_parsers=_parsers(sources, _REASONING_PACKAGES, "_REASONING_PARSERS_TO_REGISTER"),
    )


def _renamed_to(sources: Sources, registered: frozenset[str]) -> frozenset[str]:
    """Names that a model's config class swaps for a registered one."""
    found = scan(sources, filter(_CONFIGS.match, sources.blobs), _swaps).values()
    return frozenset(old for swaps in found for old, new in swaps if new in registered)


def _swaps(module: ast.Module) -> list[tuple[str, str]]:
    classes = (each for each in module.body if isinstance(each, ast.ClassDef))
    return [swap for config in classes for swap in _class_swaps(config)]


def _class_swaps(config: ast.ClassDef) -> Iterator[tuple[str, str]]:
    """Pairs from `[self.new if name in ("Old",) else name for name in architectures]`."""
    attributes = {
        f"self.{ast.unparse(each.targets[0])}": each.value
        for each in config.body
        if isinstance(each, ast.Assign)
    }
    for node in ast.walk(config):
        match node:
            case ast.ListComp(
                ast.IfExp(ast.Compare(ops=[ast.Eq() | ast.In()], comparators=[olds]), body),
                [ast.comprehension(iter=names)],
            ) if "architectures" in ast.unparse(names):
                for new in _strings(attributes.get(ast.unparse(body), body)):
                    yield from ((old, new) for old in _strings(olds))


def _strings(node: ast.expr) -> list[str]:
    constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return [each for each in constants if isinstance(each, str)]


def _parsers(sources: Sources, packages: tuple[str, ...], table: str) -> frozenset[str]:
    try:
        return table_keys(sources, [f"{package}__init__.py" for package in packages], table)
    except ToolgraftError:
        if sources.containing([table]):
            raise
        # 0.11.0 has no table: each parser registers itself.
        modules = (path for path in sources.blobs if path.startswith(packages))
        if names := frozenset[str]().union(*scan(sources, modules, _decorated).values()):
            return names
        raise


def _decorated(module: ast.Module) -> list[str]:
    names: list[str] = []
    for parser in (each for each in module.body if isinstance(each, ast.ClassDef)):
        for decorator in parser.decorator_list:
            match decorator:
                case ast.Call(ast.Attribute(attr="register_module"), [argument, *_]):
                    given = ast.literal_eval(argument)
                    names += [given] if isinstance(given, str) else given
    return names
