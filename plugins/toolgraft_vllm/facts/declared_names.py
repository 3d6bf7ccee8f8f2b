"""Reads the architectures and parser names that a release registers, from its source."""

import ast

from toolgraft import ToolgraftError
from toolgraft.catalog import Declared, Sources, scan, table_keys

_MODELS = "vllm/model_executor/models/registry.py"
_TOOL_PACKAGES = ("vllm/tool_parsers/", "vllm/entrypoints/openai/tool_parsers/")
_REASONING_PACKAGES = ("vllm/reasoning/",)


def declared(sources: Sources) -> Declared:
    return Declared(
        # The file's other tables include models that are no longer supported.
        architectures=table_keys(sources, [_MODELS], "_VLLM_MODELS"),
        tool_parsers=_parsers(sources, _TOOL_PACKAGES, "_TOOL_PARSERS_TO_REGISTER"),
        reasoning_parsers=_parsers(sources, _REASONING_PACKAGES, "_REASONING_PARSERS_TO_REGISTER"),
    )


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
