"""Turns plain diffs, or a fork's commits, into patch files for the releases that each fits."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from toolgraft._errors import UsageError
from toolgraft._files import read_text
from toolgraft._patches.apply import Mismatch, Read, apply_diffs
from toolgraft._patches.diff import FileDiff
from toolgraft._patches.patch import Patch
from toolgraft._patches.tree import package_path
from toolgraft.catalog import Engine, Release
from toolgraft_tools.backport import clone
from toolgraft_tools.backport.diff_headers import ModeDiff, OpaqueDiff
from toolgraft_tools.backport.file_filter import is_backportable, upstream_path, why_not_run
from toolgraft_tools.backport.patch_files import range_of
from toolgraft_tools.backport.read_fix import as_name, read_commits
from toolgraft_tools.patching.compile_check import new_syntax_error
from toolgraft_tools.patching.draft import Changes, Draft
from toolgraft_tools.patching.mail import DIFF_START, Origin
from toolgraft_tools.patching.patch_set import needed_by
from toolgraft_tools.patching.patch_writer import make_patch, with_header
from toolgraft_tools.patching.range_check import reader
from toolgraft_tools.releases import Mirror
from toolgraft_tools.releases.file_kinds import COMPILED


@dataclass(eq=False)
class Entry:
    """One diff or commit of the series."""

    source: str
    name: str
    origin: Origin
    diffs: list[FileDiff]
    left_out: dict[str, str] = field(default_factory=dict)
    refusal: str | None = None
    mismatch: str | None = None
    """Why it does not fit the newest release that it was tried on."""
    fits: dict[Patch, list[Release]] = field(default_factory=dict)
    files: dict[str, Patch] = field(default_factory=dict)

    @property
    def status(self) -> Literal["imported", "refused", "skipped", "no-fit"]:
        if self.refusal:
            return "refused"
        return "imported" if self.fits else "no-fit" if self.diffs else "skipped"


def read_series(source: str, repository: Path | None) -> list[Entry]:
    if repository or (not Path(source).exists() and clone.has_revisions(Path(), source)):
        commits = clone.read_commits(repository or Path(), source)
        entries = [Entry((o.commit or "")[:12], o.subject, o, diffs) for o, diffs in commits]
    else:
        entries = [entry for file in _files(Path(source)) for entry in _entries(file)]
    if not entries:
        raise UsageError(f"{source} has no commits, and no .patch or .diff files; check it.")
    taken: set[str] = set()
    for entry in entries:
        stem = as_name(entry.name) or "patch"
        names = (f"{stem}-{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
        entry.name = next(name for name in names if name not in taken)
        taken.add(entry.name)
    return entries


def _files(source: Path) -> list[Path]:
    if not source.exists():
        raise UsageError(
            f"{source} is not a file or folder; for commits, name the clone in --repo."
        )
    if not source.is_dir():
        return [source]
    if (source / "series").is_file():  # quilt's list, whose lines may end with options
        lines = (
            line.partition("#")[0].split() for line in read_text(source / "series").split("\n")
        )
        return [source / words[0] for words in lines if words]
    files = (f for f in source.iterdir() if f.suffix.lower() in (".patch", ".diff"))
    return sorted(
        (file for file in files if not re.match(r"\.|0+-cover-letter", file.name)),
        key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file.name),
    )


def _entries(file: Path) -> Iterator[Entry]:
    text = read_text(file)
    preamble = DIFF_START.split(text, 1)[0].replace("\r", "").strip()
    if re.search(r"(?m)^format = \d", preamble):
        raise UsageError(f"{file} is already a patch file; move it out of the series.")
    commits = read_commits(text, str(file))
    for origin, diffs in commits:
        if origin == Origin():  # as quilt has it, free text above the diff
            subject, _, message = preamble.partition("\n")
            origin = Origin(subject.strip(), message=message.strip())
        stem = re.sub(r"^\d+[-_. ]+", "", file.stem)
        yield Entry(str(file), origin.subject if len(commits) > 1 else stem, origin, diffs)


def engine_of(entries: Sequence[Entry], engines: Sequence[Engine]) -> Engine:
    paths = [diff.path for entry in entries for diff in entry.diffs]
    found = [
        engine
        for engine in engines
        if any(upstream_path(path, engine).startswith(package_path(engine)) for path in paths)
    ]
    if len(found) != 1:
        raise UsageError(
            f"These patches change {'several engines' if found else 'no engine'}; "
            "check their paths, or name one engine with --engine."
        )
    return found[0]


def import_series(entries: Sequence[Entry], releases: Sequence[Release], mirror: Mirror) -> None:
    """Tries the series in order on each release, and gives each entry its files."""
    for entry in entries:
        _select(entry, releases[0].engine)
    for snapshot in mirror.open_all(releases):
        read = reader(snapshot)
        draft, applied = Draft(read), list[Patch]()
        for entry in (each for each in entries if each.diffs and not each.refusal):
            try:
                changes = _changes(entry.diffs, draft.read)
            except Mismatch as mismatch:
                entry.mismatch = f"on {snapshot.release}, {mismatch}"
                continue
            patch = _patch(entry, snapshot.release, changes, Draft(read), applied)
            entry.fits.setdefault(patch, []).append(snapshot.release)
            draft.apply(patch)
            applied.append(patch)
    for number, entry in enumerate(entries, 1):
        for patch, fitting in entry.fits.items():
            suffix = f"-{patch.engine}-{fitting[0].version}" * (len(entry.fits) > 1)
            file = f"{number:04}-{entry.name}{suffix}.patch"
            entry.files[file] = with_header(patch, versions=range_of(fitting, mirror))


def _select(entry: Entry, engine: Engine) -> None:
    """Unlike a backport, an import leaves out nothing that might change what a server does."""
    kept = []
    for diff in entry.diffs:
        diff.old_path = diff.old_path and upstream_path(diff.old_path, engine)
        diff.new_path = diff.new_path and upstream_path(diff.new_path, engine)
        paths = [path for path in (diff.old_path, diff.new_path) if path]
        if all(map(why_not_run, paths)):
            entry.left_out[diff.path] = why_not_run(diff.path) or ""
        elif outside := [path for path in paths if not is_backportable(path, engine)]:
            what = (
                "compiled code" if COMPILED.search(outside[0]) else f"not in {package_path(engine)}"
            )
            entry.refusal = f"{outside[0]} is {what}"
        elif isinstance(diff, OpaqueDiff):
            entry.refusal = f"{diff.path} is not a text file"
        else:
            if isinstance(diff, ModeDiff):
                entry.left_out[diff.path] = "the change of its mode"
            kept += [diff] * bool(diff.hunks or diff.old_path != diff.new_path)
    entry.diffs = kept


def _changes(diffs: Sequence[FileDiff], read: Read) -> Changes:
    texts: dict[str, str | None] = {}

    def current(path: str) -> str | None:
        return texts[path] if path in texts else read(path)

    for diff in diffs:
        old, new = diff.old_path, diff.new_path
        if old and new and old != new:
            if current(new) is not None:
                raise Mismatch(f"{new} already exists")
            texts |= {new: read(old)} | ({} if diff.copied else {old: None})
        texts |= apply_diffs([replace(diff, old_path=old and diff.path)], current)
    changes = {path: (read(path), text) for path, text in texts.items() if read(path) != text}
    if not changes:
        raise Mismatch("it changes nothing")
    for path, (before, after) in changes.items():
        if error := new_syntax_error(path, before, after):
            raise Mismatch(error)
    return changes


def _patch(
    entry: Entry, release: Release, changes: Changes, unpatched: Draft, applied: Sequence[Patch]
) -> Patch:
    """One of the entry's patches that makes these changes to this release, or else a new one."""
    for patch in entry.fits:
        draft = Draft(lambda path: changes.get(path, (None,))[0])
        gives_same = draft.apply(patch) is None and draft.changes() == changes
        if gives_same and needed_by(patch, unpatched, applied) == list(patch.requires):
            return patch
    header = {
        "name": entry.name,
        "engine": release.engine.name,
        "purpose": entry.origin.subject or f"Imported from {Path(entry.source).name}",
        "versions": f"=={release.version}",
        **entry.origin.header(),
    }
    executables = {diff.path for diff in entry.diffs if diff.executable}
    requires = needed_by(make_patch(header, changes), unpatched, applied)
    return make_patch({**header, "requires": requires}, changes, executables)
