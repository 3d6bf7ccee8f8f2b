"""How an engine's server is launched."""

from collections.abc import Callable
from dataclasses import dataclass

from toolgraft.catalog._models import ParserNames


@dataclass(frozen=True, kw_only=True)
class Launcher:
    command: Callable[[str, ParserNames], list[str]]
    """The words of a command that serves a model with these parsers, on any release."""
