"""Reads diffs as people have them: from git, from `git format-patch`, or from `diff -u`."""

import codecs
import email
import email.policy
import re
from dataclasses import dataclass, field

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_MAIL_START = re.compile(r"^(?=From [0-9a-f]{40,64} )", re.MULTILINE)
_GIT_HEADER = re.compile(r'diff --git ("(?:\\.|[^"])*"|.+?) ("(?:\\.|[^"])*"|b/.+|\S+)')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Hunk:
    old_line: int
    new_line: int
    """Both count from 0."""
    lines: tuple[tuple[str, str], ...]
    """Each line's sign and its text."""

    def side(self, sign: str) -> list[str]:
        return [text for each, text in self.lines if each in (" ", sign)]

    def reversed(self) -> "Hunk":
        flipped = {"+": "-", "-": "+", " ": " "}
        lines = tuple((flipped[sign], text) for sign, text in self.lines)
        return Hunk(self.new_line, self.old_line, lines)


@dataclass
class FileDiff:
    old_path: str | None
    """None for a new file."""
    new_path: str | None
    """None for a deleted file."""
    hunks: list[Hunk] = field(default_factory=list)
    copied: bool = False

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""


def parse_diffs(text: str) -> tuple[str | None, list[FileDiff]]:
    """The first mail's subject, and each change in order. Raises ValueError for a damaged diff."""
    text = re.sub(r"\r+\n", "\n", text) if "\n" in text else text.replace("\r", "\n")
    if text.startswith("\x1b["):  # from `git diff --color`
        text = _COLOUR.sub("", text)
    subject, diffs = None, []
    for part in _MAIL_START.split(text):
        if _MAIL_START.match(part):
            head = email.message_from_string(part.partition("\n\n")[0], policy=email.policy.default)
            title = re.sub(r"^\[PATCH[^]]*\]\s*", "", str(head.get("Subject", "")))
            subject = subject or (None if re.search(r"\[PATCH[^]]* 0+/", str(head)) else title)
            # The message above the `---` line may quote a diff of its own.
            part = part.partition("\n---\n")[2] or part
        diffs += _parse(part.removesuffix("\n").split("\n"))
    return subject, diffs


def _parse(lines: list[str]) -> list[FileDiff]:
    diffs: list[FileDiff] = []
    at, in_header = 0, False
    while at < len(lines):
        line, at = lines[at], at + 1
        if header := _GIT_HEADER.fullmatch(line.rstrip()):
            diffs.append(FileDiff(_path(header[1]), _path(header[2])))
            in_header = True
        elif line.startswith(("diff --cc ", "diff --combined ")):
            raise ValueError("it shows a merge; give the diff against one parent")
        elif _starts_file(lines, at - 1):
            if not in_header:
                diffs.append(FileDiff(None, None))
            diffs[-1].old_path, diffs[-1].new_path = _path(line[4:]), _path(lines[at][4:])
            if not in_header and diffs[-1].old_path and diffs[-1].new_path:
                diffs[-1].old_path = diffs[-1].new_path  # as in `diff -u x.py.orig x.py`
            at, in_header = at + 1, False
        elif numbers := _HUNK.match(line):
            if not diffs or in_header:
                raise ValueError(f"the hunk {numbers[0]} names no file")
            hunk, at = _read_hunk(numbers, lines, at, diffs[-1].path)
            diffs[-1].hunks.append(hunk)
        elif in_header and line.startswith("new file mode"):
            diffs[-1].old_path = None
        elif in_header and line.startswith("deleted file mode"):
            diffs[-1].new_path = None
        elif in_header and line.startswith("copy from"):
            diffs[-1].copied = True
    return diffs


def _starts_file(lines: list[str], at: int) -> bool:
    return [line[:4] for line in lines[at : at + 2]] == ["--- ", "+++ "]


def _read_hunk(numbers: re.Match[str], lines: list[str], at: int, path: str) -> tuple[Hunk, int]:
    old, new = int(numbers[2] or 1), int(numbers[4] or 1)
    starts = int(numbers[1]) - (old > 0), int(numbers[3]) - (new > 0)
    body: list[tuple[str, str]] = []
    while old > 0 or new > 0 or (lines[at : at + 1] and lines[at].startswith("\\")):
        # Editors strip the space from an empty context line, and such lines from a file's end.
        line, at = lines[at] if at < len(lines) else None, at + 1
        if line is None and old == new <= 3:
            return Hunk(*starts, tuple(body)), at
        sign = "?" if line is None else line[:1] or " "
        if line is None or sign not in " +-\\":
            raise ValueError(f"the hunk {numbers[0]} of {path} is shorter than its header says")
        if sign == "\\":
            body[-1:] = [(each, text[:-1]) for each, text in body[-1:]]
        else:
            old, new = old - (sign != "+"), new - (sign != "-")
            body.append((sign, line[1:] + "\n"))
    following = lines[at] if at < len(lines) else ""
    goes_on = following[:1] in ("+", "-") and following.rstrip() not in ("--", "---")
    if min(old, new) < 0 or (goes_on and not _starts_file(lines, at)):
        raise ValueError(f"the hunk {numbers[0]} of {path} is longer than its header says")
    return Hunk(*starts, tuple(body)), at


def _path(name: str) -> str | None:
    name = name.partition("\t")[0].rstrip()
    if name.startswith('"'):  # git quotes unusual names as C does
        name = codecs.decode(name[1:-1].encode(), "unicode_escape")
        name = name.encode("latin-1").decode(errors="replace")
    return None if name == "/dev/null" else re.sub(r"^[ab]/", "", name)
