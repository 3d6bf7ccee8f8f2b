"""Parses a unified diff into files and hunks."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

HUNK_HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_GIT_HEADER = re.compile(r"diff --git a/([^\x00-\x1f]+) b/\1")
_MODE = re.compile(r"(new|deleted) file mode 100(\d{3})")
_IGNORED = re.compile(r"index \w+\.\.\w+(?: 100\d{3})?|\s*")


@dataclass(frozen=True)
class Hunk:
    old: tuple[str, ...]
    """The lines before the change, context included, each with its line end."""
    new: tuple[str, ...]
    old_start: int = field(compare=False)
    """How many lines precede it in the file that the diff was made from."""
    new_start: int = field(compare=False)
    signs: str = field(compare=False)
    """The first character of each of its lines in the diff."""
    ends_file: bool
    """No context follows the change, which to git means that the file ends there."""

    def inverse(self) -> "Hunk":
        signs = self.signs.translate(str.maketrans("+-", "-+"))
        return Hunk(self.new, self.old, self.new_start, self.old_start, signs, self.ends_file)


@dataclass
class FileDiff:
    old_path: str | None
    """None for a file that is created."""
    new_path: str | None
    """None for a file that is deleted."""
    hunks: list[Hunk] = field(default_factory=list)
    executable: bool = False
    copied: bool = False

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    def inverse(self) -> "FileDiff":
        hunks = [hunk.inverse() for hunk in self.hunks]
        return FileDiff(self.new_path, self.old_path, hunks, self.executable)


def split_lines(text: str) -> list[str]:
    """Lines as git sees them. `str.splitlines` also splits at form feeds and more."""
    *ended, last = text.split("\n")
    return [line + "\n" for line in ended] + ([last] if last else [])


def starts_file(lines: deque[str]) -> bool:
    return len(lines) > 1 and lines[0].startswith("--- ") and lines[1].startswith("+++ ")


def _read_git_header(lines: deque[str], files: list[FileDiff]) -> None:
    """Accepts only what `git diff` writes for a change to a regular text file."""
    line, file = lines.popleft(), files[-1] if files else None
    mode = _MODE.fullmatch(line)
    if header := _GIT_HEADER.fullmatch(line):
        files.append(FileDiff(header[1], header[1]))
    elif line == "-- " and sum(map(bool, lines)) == 1:  # `git format-patch` ends with its version
        lines.clear()
    elif file and (line == "--- /dev/null" or (mode and mode[1] == "new")):
        file.old_path = None
    elif file and (line == "+++ /dev/null" or mode):
        file.new_path = None
    elif not file or not (
        line.rstrip("\t") in (f"--- a/{file.path}", f"+++ b/{file.path}")
        or _IGNORED.fullmatch(line)
    ):
        raise ValueError(
            f"the line {line[:80]!r} is not part of a change to a text file "
            "(renames, modes, links and binary files are not supported)"
        )
    if file and mode:
        file.executable = mode[2] == "755"


def parse_diff(
    text: str,
    read_header: Callable[[deque[str], list[FileDiff]], None] = _read_git_header,
    missing_context: int = 0,
) -> list[FileDiff]:
    """Raises ValueError for a malformed diff. The defaults are the strict rules of patch files.

    `read_header` consumes lines that are outside hunks, and adds the files that they name.
    The text may end up to `missing_context` context lines early.
    """
    files: list[FileDiff] = []
    lines = deque(text.removesuffix("\n").split("\n"))
    while lines:
        if not (header := HUNK_HEADER.match(lines[0])):
            read_header(lines, files)
        elif not files:
            raise ValueError(f"the hunk {header[0]} names no file")
        else:
            files[-1].hunks.append(_read_hunk(header, lines, files[-1].path, missing_context))
    return files


def _read_hunk(header: re.Match[str], lines: deque[str], path: str, missing_context: int) -> Hunk:
    lines.popleft()
    old_count, new_count = int(header[2] or 1), int(header[4] or 1)
    old: list[str] = []
    new: list[str] = []
    signs = ""
    while len(old) < old_count or len(new) < new_count:
        if not lines and old_count - len(old) == new_count - len(new) <= missing_context:
            break
        line = lines.popleft() if lines else "?"
        sign = line[:1] or " "  # editors strip the space from an empty context line
        if sign not in " +-":
            raise ValueError(f"the hunk {header[0]} of {path} is shorter than its header says")
        signs, text = signs + sign, line[1:] + "\n"
        if lines and lines[0].startswith("\\ "):  # "\ No newline at end of file"
            lines.popleft()
            text = line[1:]
        if sign != "+":
            old.append(text)
        if sign != "-":
            new.append(text)
    # Mails have "---" and "-- " lines, which are not removed lines.
    continues = lines and lines[0].startswith(("+", "-")) and lines[0].rstrip() not in ("--", "---")
    if len(old) > old_count or len(new) > new_count or (continues and not starts_file(lines)):
        raise ValueError(f"the hunk {header[0]} of {path} is longer than its header says")
    # A side with no lines is numbered by the line before it.
    starts = max(0, int(header[1]) - bool(old_count)), max(0, int(header[3]) - bool(new_count))
    return Hunk(tuple(old), tuple(new), *starts, signs, ends_file=not signs.endswith(" "))
