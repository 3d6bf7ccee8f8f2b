"""The patches that the installed plugins provide, and those that an operator put in a bundle."""

import os

from toolgraft._patches import in_memory
from toolgraft._patches.patch import Patch, load_folder
from toolgraft._registry import installed, logger


def known_patches() -> list[Patch]:
    patches = list(in_memory.own_patches)
    for name, folder in installed().patch_dirs.items():
        if not folder.is_dir():
            plugin = installed().patch_dirs.plugins[name]
            logger.warning("The toolgraft plugin %s names the missing folder %r", plugin, name)
        patches += load_folder(folder)
    return list({os.path.realpath(patch.path): patch for patch in patches}.values())
