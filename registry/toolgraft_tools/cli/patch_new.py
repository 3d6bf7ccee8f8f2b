from pathlib import Path
from typing import Annotated

import typer

from toolgraft._errors import UsageError
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, report
from toolgraft_tools.cli.patch_options import (
    Offline,
    PatchDirs,
    Python,
    StatedRelease,
    Target,
    find_trees,
)
from toolgraft_tools.patching.local_edits import patch_from_edits
from toolgraft_tools.patching.patch_set import all_patches
from toolgraft_tools.patching.patch_writer import header_of, save_patches
from toolgraft_tools.releases import Mirror


def new(
    name: Annotated[str, typer.Argument(help="The patch's name. An applied patch is revised.")],
    target: Target = None,
    python: Python = None,
    engine: StatedRelease = None,
    patch_dirs: PatchDirs = None,
    out: Annotated[Path, typer.Option("--out", "-o", help="A folder, or a .patch file.")] = Path(),
    purpose: Annotated[str | None, typer.Option(help="What it fixes, in one line.")] = None,
    versions: Annotated[
        str | None, typer.Option(help="A PEP 440 range. Default: this release only.")
    ] = None,
    upstream: Annotated[str | None, typer.Option(help="A link to upstream's fix.")] = None,
    upstream_status: Annotated[str | None, typer.Option(help="Such as open or merged.")] = None,
    fixed_in: Annotated[str | None, typer.Option(help="The first release with the fix.")] = None,
    cases: Annotated[
        list[str] | None, typer.Option("--case", help="A compat case that fails without it.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(help="The commit that the edits start from. Default: HEAD.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Include only this file or folder. May be repeated.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    offline: Offline = False,
    as_json: JsonFlag = False,
) -> None:
    """Create a patch file from your local edits to an engine.

    Example: toolgraft patch new keep-ids --target ~/src/engine --out patches
    """
    tree, *others = find_trees(target, python, engine)
    if others:
        raise UsageError("There are several engines; name the edited one with --engine.")
    header = {
        "name": name,
        "purpose": purpose,
        "versions": versions,
        "upstream": upstream,
        "upstream_status": upstream_status,
        "fixed_in": fixed_in,
        "cases": cases,
    }
    patches, mirror = all_patches(patch_dirs), Mirror(report, offline)
    made = patch_from_edits(tree, patches, header, mirror, base, only or ())
    patch = made.patch
    file = out if out.suffix == ".patch" and not out.is_dir() else out / patch.path
    if file.exists() and not force:
        raise UsageError(f"{file} exists; replace it with --force, or choose another --out.")
    save_patches({file: patch})

    if made.left_out:
        report(f"These edited files cannot go in the patch: {', '.join(made.left_out)}.")
    if as_json:
        details = {"file": str(file), "files": patch.paths, "left_out": made.left_out}
        print_json({"requires": [], **header_of(patch), **details})
        return
    print_line(f"Wrote {file}, for {patch.engine}{patch.versions}")
    for line in (*patch.paths, *(f"requires {each}" for each in patch.requires)):
        print_line(f"  {line}")
