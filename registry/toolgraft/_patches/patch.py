"""A patch file: a TOML header above a diff."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft._files import read_text
from toolgraft._patches.apply import Mismatch, Read, apply_diffs
from toolgraft._patches.diff import FileDiff, parse_diff
from toolgraft._toml import toml
from toolgraft.catalog import Release

FORMAT = 1
NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")
# Git ends these lines with LF even in a diff of CRLF files, so an editor added any CR.
_WINDOWS_LINE = re.compile(r"^(?:diff --git|--- a/|\+\+\+ b/|@@ ).*\r$", re.MULTILINE)
_TEXT_KEYS = ("name", "engine", "purpose", "versions", "upstream", "upstream_status", "fixed_in")
_LIST_KEYS = ("requires", "cases")
_ORIGIN_KEYS = ("author", "date", "upstream_commit", "message")
HEADER_KEYS = ("format", *_TEXT_KEYS, *_LIST_KEYS, *_ORIGIN_KEYS)


@dataclass(frozen=True, eq=False)
class Patch:
    path: Path
    text: str
    diff: str
    changes: list[FileDiff]
    name: str
    engine: str
    purpose: str
    versions: str
    upstream: str | None = None
    upstream_status: str | None = None
    fixed_in: Version | None = None
    requires: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    is_own: bool = False
    """It is from the user's --patch-dir, so it overrides a plugin's patch of the same name."""
    author: str | None = None
    date: str | None = None
    upstream_commit: str | None = None
    message: str | None = None

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(change.path for change in self.changes))

    @cached_property
    def _range(self) -> SpecifierSet:
        return SpecifierSet(self.versions)

    def fits(self, release: Release) -> bool:
        if self.engine != release.engine.name:
            return False
        if self._range.prereleases:  # a range that names a pre-release is taken literally
            return self._range.contains(release.version)
        return self._range.contains(final_release(release.version))

    def inverse(self) -> list[FileDiff]:
        return [change.inverse() for change in reversed(self.changes)]

    def is_in(self, read: Read) -> bool:
        """Whether a tree has this patch, which it does if the patch can be reverted there."""
        try:
            apply_diffs(self.inverse(), read)
        except Mismatch:
            return False
        return True


def final_release(version: Version) -> Version:
    """The release that a development, candidate or local build counts as."""
    post = "" if version.post is None or version.pre else f".post{version.post}"
    return Version(version.base_version + post)


def load_patch(path: Path) -> Patch:
    return parse_patch(read_text(path), path)


def parse_patch(text: str, path: Path) -> Patch:
    if _WINDOWS_LINE.search(text):
        text = text.replace("\r\n", "\n")
    try:
        return _parse(path, text if text.endswith("\n") else text + "\n")
    except (ValueError, RecursionError) as error:  # also TOML and version errors
        raise UsageError(f"{path} is not a valid patch file: {error}.") from None


def load_folder(folder: Path) -> list[Patch]:
    # Hidden files are editors' locks and macOS's resource forks.
    paths = (path for path in sorted(folder.glob("*.patch")) if not path.name.startswith("."))
    return [load_patch(path) for path in paths]


def series(patches: Iterable[Patch], release: Release) -> list[Patch]:
    """The patches for a release, each after those that it requires."""
    fitting: dict[str, Patch] = {}
    for patch in sorted(patches, key=lambda patch: not patch.is_own):
        first = fitting.setdefault(patch.name, patch) if patch.fits(release) else patch
        if first is not patch and first.is_own == patch.is_own:
            raise UsageError(
                f"{first.path} and {patch.path} are both the patch {patch.name} "
                f"for {release}; remove one, or narrow its versions."
            )
    return in_order(fitting)


def in_order(patches: Mapping[str, Patch]) -> list[Patch]:
    try:
        # A required patch with no file for this release is one that the release does not need.
        requirements = {name: patches[name].requires for name in sorted(patches)}
        order = list(TopologicalSorter(requirements).static_order())
    except CycleError as error:
        raise UsageError(
            f"The patches {', '.join(error.args[1][1:])} require each other."
        ) from None
    return [patches[name] for name in order if name in patches]


def _parse(path: Path, text: str) -> Patch:
    start = re.search(r"^diff --git ", text, re.MULTILINE)
    if start is None:
        raise ValueError("it has no line that starts with `diff --git`")
    try:
        header = toml.loads(text[: start.start()])
    except toml.TOMLDecodeError as error:
        raise ValueError(f"the text above the diff is not a TOML header ({error})") from None
    if not header:
        raise ValueError("it has no header; `toolgraft backport` turns a diff into a patch file")
    check_header(header)
    diff = text[start.start() :]
    changes = parse_diff(diff)
    for change in changes:
        _check_change(change)
    del header["format"]
    for key, convert in (("fixed_in", Version), ("requires", tuple), ("cases", tuple)):
        if key in header:
            header[key] = convert(header[key])
    return Patch(path, text, diff, changes, **header)


def _check_change(change: FileDiff) -> None:
    if not change.path:
        raise ValueError("it both creates and deletes a file")
    if not change.hunks and change.old_path == change.new_path:
        raise ValueError(f"it has no hunk for {change.path}")
    for hunk in change.hunks:
        if hunk.old == hunk.new:
            raise ValueError("a hunk changes nothing")
        if (hunk.old and not change.old_path) or (hunk.new and not change.new_path):
            raise ValueError(f"its hunks do not create or delete all of {change.path}")


def check_header(header: dict[str, Any]) -> None:
    if header.get("format") != FORMAT:
        raise ValueError(f"this toolgraft reads only headers with `format = {FORMAT}`")
    for key in _TEXT_KEYS[:4]:
        if key not in header:
            raise ValueError(f"its header has no `{key}`")
    for key, value in header.items():
        if key in _TEXT_KEYS + _ORIGIN_KEYS and not isinstance(value, str):
            raise ValueError(f"`{key}` must be a string")
        if key in _LIST_KEYS and not (
            isinstance(value, list) and all(isinstance(item, str) for item in value)
        ):
            raise ValueError(f"`{key}` must be a list of strings")
        if key not in HEADER_KEYS:
            raise ValueError(f"its header has the unknown key `{key}`")
    SpecifierSet(header["versions"])  # raises if it is not a range
    Version(header.get("fixed_in", "0"))
    if not NAME.fullmatch(header["name"]):
        raise ValueError("`name` may have up to 100 lower-case letters, digits, `.`, `_` and `-`")
