"""A local mirror of engine releases, filled on demand from the user's package index."""

from toolgraft.releases.mirror import Mirror
from toolgraft.releases.snapshot import Snapshot

__all__ = ["Mirror", "Snapshot"]
