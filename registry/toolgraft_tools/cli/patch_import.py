from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolgraft._errors import UsageError
from toolgraft._patches.patch import Patch, load_folder
from toolgraft._patches.tree import read_bytes, real
from toolgraft._registry import installed
from toolgraft.catalog import Release
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, print_table, report
from toolgraft_tools.cli.patch_options import Offline, read_range
from toolgraft_tools.patching.patch_writer import save_patches
from toolgraft_tools.releases import Mirror

if TYPE_CHECKING:
    from toolgraft_tools.backport.queue_import import Entry


def import_patches(
    source: Annotated[
        str,
        typer.Argument(help="A folder of .patch or .diff files, one file, or with --repo A..B."),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for the patch files.")],
    repo: Annotated[Path | None, typer.Option(help="The clone that has the commits.")] = None,
    engine: Annotated[
        str | None,
        typer.Option(help="ENGINE, or a range of its releases to try. Default: every release."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace other files of these patches in --out.")
    ] = False,
    offline: Offline = False,
    as_json: JsonFlag = False,
) -> None:
    """Turn plain diffs or a fork's commits into patch files.

    Example: toolgraft patch import v1.0..my-fork --repo ~/src/engine --out patches
    """
    from toolgraft_tools.backport import (
        queue_import,
    )  # slow, and `patch apply` must not wait for it

    if not repo and real(out) == real(
        Path(source).parent if Path(source).is_file() else Path(source)
    ):
        raise UsageError("Plain diffs and patch files cannot share a folder; choose another --out.")
    entries, mirror = queue_import.read_series(source, repo), Mirror(report, offline)
    found, versions = read_range(
        engine or queue_import.engine_of(entries, list(installed().engines.values())).name
    )
    if not (releases := mirror.releases(found, str(versions))):
        raise UsageError(f"No release is in the range {found.name}{versions}; widen --engine.")
    queue_import.import_series(entries, releases, mirror)
    files = {out / name: patch for entry in entries for name, patch in entry.files.items()}
    _save(files, out, releases, force)

    if as_json:
        print_json({"version": 1, "patches": [_as_json(entry, out) for entry in entries]})
    else:
        print_table(("PATCH", "RESULT", "NOTE"), [(e.name, e.status, _note(e)) for e in entries])
        for entry in entries:
            for path, why in entry.left_out.items():
                print_line(f"{entry.name}: left out {path}: {why}")
    raise typer.Exit(int(any(entry.status in ("refused", "no-fit") for entry in entries)))


def _save(files: dict[Path, Patch], out: Path, releases: list[Release], force: bool) -> None:
    changed = [
        path for path, new in files.items() if read_bytes(path) not in (None, new.text.encode())
    ]
    rivals = [
        old.path
        for old in load_folder(out)
        for new in files.values()
        if old.path not in files and old.name == new.name
        if any(old.fits(each) and new.fits(each) for each in releases)
    ]
    if (changed or rivals) and not force:
        raise UsageError(f"{[*changed, *rivals][0]} is in the way; add --force to replace it.")
    save_patches(files)
    for path in set(rivals):
        path.unlink()


def _note(entry: "Entry") -> str:
    if entry.status == "no-fit":
        return f"{entry.mismatch}; try `toolgraft backport` on {entry.source}"
    ranges = " and ".join(patch.engine + patch.versions for patch in entry.files.values())
    return entry.refusal or ranges or "it changes nothing that a server runs"


def _as_json(entry: "Entry", out: Path) -> dict[str, Any]:
    fitting = sorted(release.version for each in entry.fits.values() for release in each)
    return {
        "name": entry.name,
        "source": entry.source,
        "status": entry.status,
        "detail": _note(entry),
        "releases": list(map(str, fitting)),
        "files": [str(out / name) for name in entry.files],
        "left_out": entry.left_out,
    }
