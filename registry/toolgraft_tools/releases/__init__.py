"""A local mirror of engine releases, filled on demand from the user's package index."""

from toolgraft_tools.releases.mirror import Mirror
from toolgraft_tools.releases.snapshot import Revision, Snapshot

__all__ = ["Mirror", "Revision", "Snapshot"]
