"""Reads the unified diff in a patch file: which files it changes, and from what to what."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_GIT_HEADER = re.compile(r"diff --git a/(.+) b/\1")
_HARMLESS = re.compile(r"index \w+\.\.\w+(?: 100\d{3})?|(?:new|deleted) file mode 100\d{3}|\s*")


@dataclass
class FileChange:
    path: str
    deleted: bool = False
    results: list[str] = field(default_factory=list)
    """What each hunk leaves in the file, its context included."""

    def is_in(self, text: str | None) -> bool:
        """Whether a file with this text (None: no such file) has the change."""
        if self.deleted or text is None:
            return self.deleted and text is None
        text, at = "\n" + text, 0
        for result in self.results:
            at = text.find("\n" + result, at)
            if at < 0:
                return False
            at += len(result)
        return True


def parse_diff(diff: str) -> list[FileChange]:
    """Raises ValueError for anything but changes to the text of plain files."""
    changes: list[FileChange] = []
    lines = iter(re.sub(r"\n\\ No newline.*", "\0", diff).removesuffix("\n").split("\n"))
    for line in lines:
        if header := _GIT_HEADER.fullmatch(line):
            changes.append(FileChange(header[1]))
        elif hunk := _HUNK.match(line):
            changes[-1].results.append(_read_hunk(lines, int(hunk[1] or 1), int(hunk[2] or 1)))
        elif changes and line.rstrip("\t") in _names(changes[-1].path):
            changes[-1].deleted = line == "+++ /dev/null"
        elif not changes or not _HARMLESS.fullmatch(line):
            raise ValueError(f"the line {line[:80]!r} is no part of a change to a text file")
    for change in changes:
        if not change.results:
            raise ValueError(f"it has no hunk for {change.path}")
    return changes


def _names(path: str) -> tuple[str, ...]:
    return f"--- a/{path}", f"+++ b/{path}", "--- /dev/null", "+++ /dev/null"


def _read_hunk(lines: Iterator[str], old: int, new: int) -> str:
    result = []
    while old > 0 or new > 0:
        line = next(lines, "?")
        sign = line[:1] or " "  # editors strip the space from an empty context line
        if sign not in " +-":
            raise ValueError("a hunk is shorter than its header says")
        old -= sign != "+"
        new -= sign != "-"
        if sign != "-":
            result.append(line[1:-1] if line.endswith("\0") else line[1:] + "\n")
    return "".join(result)
