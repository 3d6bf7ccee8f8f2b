"""The built-in formats: one module for each model family, all of it data.

Each module has `DETECTORS` and `MODELS`, and shows its wire formats in its docstring.
"""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from toolgraft import hookimpl
from toolgraft.catalog import ModelFamily
from toolgraft.grammar import ReasoningDetector, ToolCallDetector
from toolgraft_formats._catalogue import with_models

_CASES = Path(__file__).parent / "cases"
MODULES = [
    import_module(f"{__name__}.{module.name}")
    for module in iter_modules(__path__)
    if not module.name.startswith("_")
]
_DETECTORS = [detector for module in MODULES for detector in module.DETECTORS]


@hookimpl
def toolgraft_reasoning_detectors() -> Iterator[ReasoningDetector]:
    return (each for each in _DETECTORS if isinstance(each, ReasoningDetector))


@hookimpl
def toolgraft_tool_call_detectors() -> Iterator[ToolCallDetector]:
    return (each for each in _DETECTORS if isinstance(each, ToolCallDetector))


@hookimpl
def toolgraft_models() -> Iterator[ModelFamily]:
    own: list[ModelFamily] = []
    borrowing: list[ModelFamily] = []
    for module in MODULES:
        formats = {detector.format for detector in module.DETECTORS}
        for family in module.MODELS:
            (own if family.format in formats else borrowing).append(family)
    # The first family with a format stands for it, as when an engine is given its `graft_` name.
    families = with_models(own + borrowing)
    return (replace(each, cases=_CASES / f"{each.format}.jsonl") for each in families)
