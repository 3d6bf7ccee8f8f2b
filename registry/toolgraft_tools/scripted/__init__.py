"""What stands in for token generation when `compat --model` runs an engine's real server.

This code runs in that server's worker, and never in a server of an operator's.
"""

from toolgraft_tools.scripted._generator import Generation, TokenGenerator

__all__ = ["Generation", "TokenGenerator"]
