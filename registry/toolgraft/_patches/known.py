"""The patches that the installed plugins offer, and those in the user's own folders."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft._patches.patch import Patch, load_folder
from toolgraft._registry import installed, logger


def known_patches(folders: Iterable[Path] = ()) -> list[Patch]:
    patches: list[Patch] = []
    for name, folder in installed().patch_dirs.items():
        if not folder.is_dir():
            plugin = installed().patch_dirs.plugins[name]
            logger.warning("The toolgraft plugin %s names the missing folder %r", plugin, name)
        patches += load_folder(folder)
    for folder in folders:
        patches += _own_patches(folder)
    return list({os.path.realpath(patch.path): patch for patch in patches}.values())


def _own_patches(folder: Path) -> list[Patch]:
    """A slip here would otherwise be a run that changes nothing and succeeds."""
    patches, engines = load_folder(folder), installed().engines
    if not patches:
        raise UsageError(f"{folder} is no folder with .patch files in it; check --patch-dir.")
    for patch in patches:
        if patch.engine not in engines:
            raise UsageError(
                f"{patch.path} is for the unknown engine {patch.engine!r}; "
                f"choose from {', '.join(sorted(engines))}."
            )
    return [replace(patch, is_own=True) for patch in patches]
