"""Reads the unified diff in a patch file: which files it changes, and from what to what."""

import re
from collections import deque
from dataclasses import dataclass, field

NO_NEWLINE = "\\ No newline at end of file\n"
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_GIT_HEADER = re.compile(r"diff --git a/([^\x00-\x1f]+) b/\1")
_MODE = re.compile(r"(new|deleted) file mode 100(\d{3})")
_HARMLESS = re.compile(r"index \w+\.\.\w+(?: 100\d{3})?|\s*")
_SIGNATURE = "-- "  # what `git format-patch` ends with, before git's version


@dataclass(frozen=True)
class Hunk:
    old: tuple[str, ...]
    """The lines before the change, context included, each with its line end."""
    new: tuple[str, ...]
    old_start: int = field(compare=False)
    """How many lines precede it in the file that the diff was made from."""
    new_start: int = field(compare=False)
    ends_file: bool
    """No context follows the change, which to git means that the file ends there."""

    def inverse(self) -> "Hunk":
        return Hunk(self.new, self.old, self.new_start, self.old_start, self.ends_file)


@dataclass
class FileChange:
    path: str
    created: bool = False
    deleted: bool = False
    executable: bool = False
    """Of a file that is created or deleted."""
    hunks: list[Hunk] = field(default_factory=list)

    def inverse(self) -> "FileChange":
        hunks = [hunk.inverse() for hunk in self.hunks]
        return FileChange(self.path, self.deleted, self.created, self.executable, hunks)


def split_lines(text: str) -> list[str]:
    """Lines as git sees them. `str.splitlines` also splits at form feeds and more."""
    *ended, last = text.split("\n")
    return [line + "\n" for line in ended] + ([last] if last else [])


def parse_diff(diff: str) -> list[FileChange]:
    """Raises ValueError for anything but changes to the text of plain files."""
    changes: list[FileChange] = []
    lines = deque(diff.removesuffix("\n").split("\n"))
    while lines:
        line = lines.popleft()
        if header := _GIT_HEADER.fullmatch(line):
            changes.append(FileChange(header[1]))
        elif line == _SIGNATURE and sum(map(bool, lines)) == 1:
            break
        elif not changes or not _read_into(changes[-1], line, lines):
            raise ValueError(
                f"the line {line[:80]!r} is no part of a change to a text file "
                "(renames, modes, links and binary files are not supported)"
            )
    for change in changes:
        _check(change)
    return changes


def _read_into(change: FileChange, line: str, rest: deque[str]) -> bool:
    if header := _HUNK.match(line):
        change.hunks.append(_read_hunk(header, rest))
    elif mode := _MODE.fullmatch(line):
        change.created, change.deleted = mode[1] == "new", mode[1] == "deleted"
        change.executable = mode[2] == "755"
    elif line == "--- /dev/null":
        change.created = True
    elif line == "+++ /dev/null":
        change.deleted = True
    elif line.rstrip("\t") not in (f"--- a/{change.path}", f"+++ b/{change.path}"):
        return bool(_HARMLESS.fullmatch(line))
    return True


def _read_hunk(header: re.Match[str], lines: deque[str]) -> Hunk:
    old_count, new_count = int(header[2] or 1), int(header[4] or 1)
    old: list[str] = []
    new: list[str] = []
    sign = " "
    while len(old) < old_count or len(new) < new_count:
        line = lines.popleft() if lines else "?"
        sign = line[:1] or " "  # editors strip the space from an empty context line
        if sign not in " +-":
            raise ValueError("a hunk is shorter than its header says")
        text = line[1:] + "\n"
        if lines and lines[0].startswith("\\ "):
            lines.popleft()
            text = line[1:]
        if sign != "+":
            old.append(text)
        if sign != "-":
            new.append(text)
    if (len(old), len(new)) != (old_count, new_count):
        raise ValueError("a hunk is longer than its header says")
    if old == new:
        raise ValueError("a hunk changes nothing")
    # A side with no lines is numbered by the line before it.
    starts = max(0, int(header[1]) - bool(old)), max(0, int(header[3]) - bool(new))
    return Hunk(tuple(old), tuple(new), *starts, ends_file=sign != " ")


def _check(change: FileChange) -> None:
    if not (change.hunks or change.created or change.deleted):
        raise ValueError(f"it has no hunk for {change.path}")
    if (change.created and (change.deleted or any(hunk.old for hunk in change.hunks))) or (
        change.deleted and any(hunk.new for hunk in change.hunks)
    ):
        raise ValueError(f"its hunks do not create or delete the whole of {change.path}")
