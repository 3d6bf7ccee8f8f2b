"""A patch file: a TOML header above a diff. Engines import this module, so it needs no git."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft._files import read_text
from toolgraft._toml import toml
from toolgraft.catalog import Release
from toolgraft.patching.diff import FileChange, parse_diff

FORMAT = 1
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]*")
# Git ends these lines with LF even in a diff of CRLF files, so a CR there is an editor's.
_WINDOWS_LINE = re.compile(r"^(?:diff --git|--- a/|\+\+\+ b/|@@ ).*\r$", re.MULTILINE)
_TEXT_KEYS = ("name", "engine", "purpose", "versions", "upstream", "upstream_status", "fixed_in")
_LIST_KEYS = ("requires", "cases")


@dataclass(frozen=True, eq=False)
class Patch:
    path: Path
    text: str
    diff: str
    changes: list[FileChange]
    name: str
    engine: str
    purpose: str
    versions: str
    upstream: str | None
    upstream_status: str | None
    fixed_in: Version | None
    requires: tuple[str, ...]
    cases: tuple[str, ...]

    def fits(self, release: Release) -> bool:
        # A build on the way to a release counts as that release.
        version = release.version.base_version
        return self.engine == release.engine.name and version in SpecifierSet(self.versions)

    def is_upstream_in(self, release: Release) -> bool:
        return self.fixed_in is not None and release.version >= self.fixed_in

    def is_in(self, read: Callable[[str], str | None]) -> bool:
        """Whether every hunk is in a tree, where `read` gives a file by its upstream path."""
        return all(change.is_in(read(change.path)) for change in self.changes)


def load_patch(path: Path) -> Patch:
    text = read_text(path)
    if _WINDOWS_LINE.search(text):
        text = text.replace("\r\n", "\n")
    try:
        return _parse(path, text if text.endswith("\n") else text + "\n")
    except ValueError as error:  # also TOML and version errors
        raise UsageError(f"{path} is not a valid patch file: {error}.") from None


def load_folder(folder: Path) -> list[Patch]:
    return [load_patch(path) for path in sorted(folder.glob("*.patch"))]


def series(patches: Iterable[Patch], release: Release) -> list[Patch]:
    """The patches for a release, each after those that it requires."""
    fitting: dict[str, Patch] = {}
    for patch in patches:
        if patch.fits(release) and fitting.setdefault(patch.name, patch) is not patch:
            raise UsageError(
                f"{fitting[patch.name].path} and {patch.path} are both the patch {patch.name} "
                f"for {release}; remove one, or narrow its versions."
            )
    try:
        # A required patch with no file for this release is one that the release does not need.
        requirements = {name: fitting[name].requires for name in sorted(fitting)}
        order = list(TopologicalSorter(requirements).static_order())
    except CycleError as error:
        raise UsageError(
            f"The patches {', '.join(error.args[1][1:])} require each other."
        ) from None
    return [fitting[name] for name in order if name in fitting]


def _parse(path: Path, text: str) -> Patch:
    start = re.search(r"^diff --git ", text, re.MULTILINE)
    if start is None:
        raise ValueError("it has no line that starts with `diff --git`")
    header = toml.loads(text[: start.start()])
    _check(header)
    diff = text[start.start() :]
    return Patch(
        path=path,
        text=text,
        diff=diff,
        changes=parse_diff(diff),
        name=header["name"],
        engine=header["engine"],
        purpose=header["purpose"],
        versions=header["versions"],
        upstream=header.get("upstream"),
        upstream_status=header.get("upstream_status"),
        fixed_in=Version(header["fixed_in"]) if "fixed_in" in header else None,
        requires=tuple(header.get("requires", ())),
        cases=tuple(header.get("cases", ())),
    )


def _check(header: dict[str, Any]) -> None:
    if header.get("format") != FORMAT:
        raise ValueError(f"this toolgraft reads only headers with `format = {FORMAT}`")
    for key in _TEXT_KEYS[:4]:
        if key not in header:
            raise ValueError(f"its header has no `{key}`")
    for key, value in header.items():
        if key in _TEXT_KEYS and not isinstance(value, str):
            raise ValueError(f"`{key}` must be a string")
        if key in _LIST_KEYS and not (
            isinstance(value, list) and all(isinstance(item, str) for item in value)
        ):
            raise ValueError(f"`{key}` must be a list of strings")
        if key not in ("format", *_TEXT_KEYS, *_LIST_KEYS):
            raise ValueError(f"its header has the unknown key `{key}`")
    SpecifierSet(header["versions"])  # raises if it is no range
    if not _NAME.fullmatch(header["name"]):
        raise ValueError("`name` may have only lower-case letters, digits, `.`, `_` and `-`")
