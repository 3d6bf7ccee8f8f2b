"""The plugin author's test kit. It never runs in a server, so its code is with the tools."""

from toolgraft_tools.testing import format_tests

__all__ = ["format_tests"]
