"""What stands in for token generation when `compat --model` runs an engine's real server.

This code runs in that server's worker, and never in a server of an operator's.
"""

from toolgraft_tools.scripted._author import Answer, Author, has_desk

__all__ = ["Answer", "Author", "has_desk"]
