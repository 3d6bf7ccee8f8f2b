"""What a bundle's loader did to the engine in this process. Without a bundle, both stay empty."""

from toolgraft._patches.patch import Patch

texts: dict[str, str | None] = {}
"""The patched files by upstream path, with None for a deleted one."""
own_patches: list[Patch] = []
