import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from toolgraft._errors import UsageError
from toolgraft._patches.tree import real
from toolgraft_tools.bundle.check import broken_plugins
from toolgraft_tools.bundle.contents import bundled_plugins, contents
from toolgraft_tools.bundle.folder import write_bundle
from toolgraft_tools.bundle.targets import choose_targets
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, report
from toolgraft_tools.cli.patch_options import PatchDirs
from toolgraft_tools.patching.patch_set import all_patches


def bundle(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="A new or empty folder, or an earlier bundle.")
    ],
    engine: Annotated[
        str | None,
        typer.Option(help="ENGINE or ENGINE==VERSION. Default: any supported release."),
    ] = None,
    patch_dirs: PatchDirs = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a folder that adds toolgraft to a stock image.

    Mount it read-only and name it in PYTHONPATH. Patches are applied in memory, so the engine's
    files stay untouched.

    Example: toolgraft bundle ./toolgraft-bundle
    """
    if not folder:  # an unset variable in a script must not mean the current folder
        raise UsageError("DIR is empty; give a new or empty folder for the bundle.")
    path, patches = real(Path(folder)), all_patches(patch_dirs)
    targets = choose_targets(engine, patches)
    files = contents(targets)
    write_bundle(path, files)

    for plugin, problem in broken_plugins(path).items():
        report(f"The plugin {plugin} needs more than the bundle holds: {problem}")
    used = {patch.name for target in targets for patch in target.expected if patch.is_own}
    if idle := {patch.name for patch in patches if patch.is_own} - used:
        report(f"Skipped, as they are not for {targets[0]}: {', '.join(sorted(idle))}.")
    size = sum(map(len, files.values()))
    names = {each: list(dict.fromkeys(patch.name for patch in each.expected)) for each in targets}
    if as_json:
        engines = [
            {
                "engine": each.engine.name,
                "version": each.version and str(each.version),
                "patches": names[each],
            }
            for each in targets
        ]
        plugins = [plugin.value for plugin in bundled_plugins(targets)]
        print_json({"folder": str(path), "bytes": size, "engines": engines, "plugins": plugins})
        return
    print_line(f"Wrote a bundle of {size / 1e6:.1f} MB in {path}.")
    for target in targets:
        print_line(f"Patches for {target}: {', '.join(names[target]) or 'none'}")
    if os.pathsep in str(path):
        print_line(f"Mount it at a path without {os.pathsep!r}, and put that first in PYTHONPATH.")
    else:
        print_line(f"To use it on this machine, set PYTHONPATH={shlex.quote(str(path))}")
