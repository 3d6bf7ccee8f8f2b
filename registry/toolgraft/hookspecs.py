"""The hooks of a toolgraft plugin. Plugins are found in the entry-point group `toolgraft`."""

from collections.abc import Iterable
from pathlib import Path

import pluggy

from toolgraft.catalog import Engine, ModelFamily
from toolgraft.grammar import ReasoningDetector, ToolCallDetector

hookspec = pluggy.HookspecMarker("toolgraft")
hookimpl = pluggy.HookimplMarker("toolgraft")


@hookspec
def toolgraft_reasoning_detectors() -> Iterable[ReasoningDetector]:
    """Detectors that split reasoning from the rest, each with a format name."""
    return ()


@hookspec
def toolgraft_tool_call_detectors() -> Iterable[ToolCallDetector]:
    """Detectors that split content from tool calls, each with a format name."""
    return ()


@hookspec
def toolgraft_models() -> Iterable[ModelFamily]:
    """Model families: their ids, their format, and each engine's built-in parsers for them."""
    return ()


@hookspec
def toolgraft_engines() -> Iterable[Engine]:
    """Inference engines."""
    return ()


@hookspec
def toolgraft_patch_dirs() -> Iterable[Path]:
    """Folders of patch files."""
    return ()
