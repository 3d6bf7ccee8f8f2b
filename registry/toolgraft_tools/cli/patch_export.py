from pathlib import Path
from typing import Annotated

import typer

from toolgraft._errors import UsageError, unknown
from toolgraft._patches.patch import Patch, in_order, series
from toolgraft._patches.tree import from_root
from toolgraft._registry import installed
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, print_text, report
from toolgraft_tools.cli.patch_options import PatchDirs
from toolgraft_tools.patching.mail import as_mail
from toolgraft_tools.patching.patch_set import (
    all_patches,
    in_file_order,
    left_behind,
    with_requirements,
)
from toolgraft_tools.patching.patch_writer import header_of, save_texts

ForRelease = Annotated[
    str | None,
    typer.Option("--engine", help="ENGINE or ENGINE==VERSION, to choose among a patch's files."),
]


def export(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Default: those in --patch-dir, or without it the plugins'."),
    ] = None,
    engine: ForRelease = None,
    patch_dirs: PatchDirs = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="A folder for numbered files. Default: standard output."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier export.")] = False,
) -> None:
    """Write patches as a series of mails for `git am`.

    Example: toolgraft patch export --patch-dir patches --engine ENGINE==VERSION --out series
    """
    patches = all_patches(patch_dirs)
    fitting = _for_engine(patches, engine)
    if engine and engine not in installed().engines and not names:
        chosen = [each for each in patches if each.is_own or not patch_dirs]
        for name in left_behind(chosen, installed().release(engine)):
            report(f"{name} is left out, since it has no file for {engine}.")
    if misnamed := set(names or ()) - {each.name for each in fitting}:
        raise unknown("patch", min(misnamed), {each.name for each in fitting})
    wanted = names or [each.name for each in fitting if each.is_own or not patch_dirs]
    ordered = in_order({each.name: each for each in sorted(fitting, key=lambda p: p.is_own)})
    chosen = in_file_order(with_requirements(ordered, wanted))
    if not chosen:
        raise UsageError(f"There is no patch for {engine}; check --engine and --patch-dir.")
    for patch in chosen:
        rivals = [
            each for each in fitting if (each.name, each.is_own) == (patch.name, patch.is_own)
        ]
        if len(rivals) > 1 or patch.engine != chosen[0].engine:
            raise UsageError(
                "These patches are for several releases; give --engine ENGINE==VERSION."
            )
        for path in patch.paths:
            from_root(installed().engines[patch.engine], path)  # refuses one outside the package
    mails = {
        f"{number:04}-{patch.name}.patch": as_mail(patch, number, len(chosen))
        for number, patch in enumerate(chosen, 1)
    }
    if out is None:
        print_text("".join(mails.values()))
    else:
        _save(mails, out, force)


def _save(mails: dict[str, str], out: Path, force: bool) -> None:
    """Any other `.patch` file there would become part of the series for `git am *.patch`."""
    there = {file: file.read_bytes() for file in sorted(out.glob("*.patch"))}
    stale = [file for file, text in there.items() if text != mails.get(file.name, "").encode()]
    for file in stale:
        if not there[file].startswith(b"From "):
            raise UsageError(f"{file} is not from an export; choose another --out.")
        if not force:
            raise UsageError(f"{file} is in the way; add --force, or choose another --out.")
    save_texts({out / name: text for name, text in mails.items()})
    for file in stale:
        if file.name not in mails:
            file.unlink()
    for name in mails:
        print_line(str(out / name))


def show(
    name: Annotated[str, typer.Argument(help="The patch's name.")],
    engine: ForRelease = None,
    patch_dirs: PatchDirs = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a patch: its header, its author and message, and its diff.

    Example: toolgraft patch show keep-ids --patch-dir patches
    """
    patches = _for_engine(all_patches(patch_dirs), engine)
    if not (files := [each for each in patches if each.name == name]):
        raise unknown("patch", name, {each.name for each in patches})
    if as_json:
        shown = [
            {**header_of(each), "file": str(each.path), "files": each.paths, "diff": each.diff}
            for each in files
        ]
        print_json({"version": 1, "patches": shown})
        return
    for patch in files:
        print_line(f"file: {patch.path}")
        for key, value in header_of(patch).items():
            if key != "message":
                print_line(f"{key}: {value if isinstance(value, str) else ', '.join(value)}")
        message = "".join(f"    {line}\n" for line in (patch.message or "").splitlines())
        print_text(f"\n{message}\n{patch.diff}" if message else f"\n{patch.diff}")


def _for_engine(patches: list[Patch], engine: str | None) -> list[Patch]:
    if engine and engine not in installed().engines:
        return series(patches, installed().release(engine))
    return [each for each in patches if not engine or each.engine == engine]
