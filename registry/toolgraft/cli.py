"""The target of the `toolgraft` script that earlier releases installed."""

from toolgraft_tools.cli import main

__all__ = ["main"]
