"""The built-in formats: one module for each model family, all of it data."""

from collections.abc import Iterator

from toolgraft import hookimpl
from toolgraft.catalog import ModelFamily
from toolgraft.grammar import ReasoningDetector, ToolCallDetector
from toolgraft_formats import hermes, kimi

_MODULES = (hermes, kimi)


@hookimpl
def toolgraft_reasoning_detectors() -> Iterator[ReasoningDetector]:
    for module in _MODULES:
        yield from module.REASONING


@hookimpl
def toolgraft_tool_call_detectors() -> Iterator[ToolCallDetector]:
    for module in _MODULES:
        yield from module.TOOL_CALLS


@hookimpl
def toolgraft_models() -> Iterator[ModelFamily]:
    for module in _MODULES:
        yield from module.MODELS
