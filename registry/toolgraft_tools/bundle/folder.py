"""Writes a bundle's folder. It may be a mount point, so it is filled and never replaced."""

import json
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft_tools.files import locked, replacing

MANIFEST = "toolgraft-bundle.json"
"""Marks a folder as a bundle, and lists the entries that belong to it."""
VERSION = 1
_SCRATCH = ".toolgraft-bundle"


def write_bundle(folder: Path, files: Mapping[str, bytes]) -> None:
    """If the files cannot be written, an earlier bundle stays as it was."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; give a new or empty folder for the bundle.")
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if is_new:
            folder.chmod(0o755)
        with locked(folder):
            _fill(folder, files)
    except OSError as error:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise ToolgraftError(
            f"Cannot write the bundle in {folder}: {error.strerror or error}."
        ) from None


def _fill(folder: Path, files: Mapping[str, bytes]) -> None:
    new = {path.partition("/")[0] for path in files}
    old, scratch = _replaceable(folder, new), folder / _SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)  # of a run that was killed
    try:
        _write_files(scratch / "new", files)
        (scratch / "old").mkdir()
        _write_manifest(folder, old | new)  # so that the next run can finish a killed one
        for name in old:
            (folder / name).rename(scratch / "old" / name)
        for name in new:
            (scratch / "new" / name).rename(folder / name)
        _write_manifest(folder, new)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _replaceable(folder: Path, new: Collection[str]) -> set[str]:
    """The entries of an earlier bundle. Anything else in the folder is the user's."""
    # A new volume has lost+found.
    present = {each.name for each in folder.iterdir()} - {_SCRATCH, "lost+found"}
    if MANIFEST not in present:
        if present:
            raise UsageError(
                f"{folder} has files in it and is not a bundle; give a new or empty folder."
            )
        return set()
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        ours = present & {*manifest["entries"], "__pycache__"}
        if manifest["version"] != VERSION:
            raise ValueError
    except (ValueError, LookupError, TypeError):
        raise UsageError(
            f"{folder / MANIFEST} is damaged or from a later toolgraft; give a new or empty folder."
        ) from None
    if in_the_way := (present - ours).intersection(new):
        raise UsageError(
            f"{folder / min(in_the_way)} is not part of the bundle there; move it out of the way."
        )
    return ours


def _write_files(root: Path, files: Mapping[str, bytes]) -> None:
    written: dict[bytes, Path] = {}
    for name, content in files.items():
        file = root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        # Most of the small score summaries are equal, and each would take a whole block.
        if content and written.setdefault(content, file) != file:
            with suppress(OSError):  # some volumes have no hard links
                file.hardlink_to(written[content])
                continue
        file.write_bytes(content)
    # Whatever the umask, since a container often runs as another user.
    for path in root.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)


def _write_manifest(folder: Path, entries: Collection[str]) -> None:
    with replacing(folder / MANIFEST, temporary=folder / _SCRATCH / MANIFEST) as file:
        file.write_text(json.dumps({"version": VERSION, "entries": sorted(entries)}, indent=1))
        file.chmod(0o644)
