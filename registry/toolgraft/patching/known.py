"""The patches that the installed plugins offer."""

from toolgraft._registry import installed
from toolgraft.patching.patch import Patch, load_folder


def known_patches() -> list[Patch]:
    return [patch for folder in installed().patch_dirs.values() for patch in load_folder(folder)]
