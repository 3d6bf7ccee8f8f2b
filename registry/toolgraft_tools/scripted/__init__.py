"""Replaces token generation when `compat --model` runs an engine's real server.

This code runs in that server's worker, and never in a production server.
"""

from toolgraft_tools.scripted._generator import Generation, TokenGenerator

__all__ = ["Generation", "TokenGenerator"]
