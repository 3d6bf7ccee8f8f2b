"""Reads diffs from `git diff`, `git format-patch` and `diff -u`.

The parser is the one for patch files. This adds the headers that a patch file may not have (mails,
renames, copies, quoted names), and skips any other text between the files.
"""

import codecs
import email
import email.policy
import re
from collections import deque

from toolgraft._patches.diff import HUNK_HEADER, FileDiff, parse_diff, starts_file

_MAIL_START = re.compile(r"^(?=From [0-9a-f]{40,64} )", re.MULTILINE)
_GIT_HEADER = re.compile(r'diff --git ("(?:\\.|[^"])*"|.+?) ("(?:\\.|[^"])*"|b/.+|\S+)')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def parse_diffs(text: str) -> tuple[str | None, list[FileDiff]]:
    """The first mail's subject, and each change in order. Raises ValueError if it is malformed."""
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
        # Editors strip empty context lines from the end of a file.
        diffs += parse_diff(part, _read_header, missing_context=3)
    return subject, diffs


def _read_header(lines: deque[str], files: list[FileDiff]) -> None:
    if starts_file(lines):
        old, new = _read_paths(lines)
        # Two names without a git header are not a rename, as in `diff -u x.py.orig x.py`.
        files.append(FileDiff(new if old and new else old, new))
    elif (line := lines.popleft()).startswith(("diff --cc ", "diff --combined ")):
        raise ValueError("it shows a merge; give the diff against one parent")
    elif header := _GIT_HEADER.fullmatch(line.rstrip()):
        files.append(FileDiff(_path(header[1]), _path(header[2])))
        _read_extended_header(lines, files[-1])


def _read_extended_header(lines: deque[str], file: FileDiff) -> None:
    while lines and not lines[0].startswith("diff --"):
        if starts_file(lines):
            file.old_path, file.new_path = _read_paths(lines)
            return
        line = lines.popleft()
        if hunk := HUNK_HEADER.match(line):
            raise ValueError(f"the hunk {hunk[0]} names no file")
        if line.startswith("new file mode"):
            file.old_path = None
        elif line.startswith("deleted file mode"):
            file.new_path = None
        elif line.startswith("copy from"):
            file.copied = True


def _read_paths(lines: deque[str]) -> tuple[str | None, str | None]:
    return _path(lines.popleft()[4:]), _path(lines.popleft()[4:])


def _path(name: str) -> str | None:
    name = name.partition("\t")[0].rstrip()
    if name.startswith('"'):  # git quotes unusual names as C does
        name = codecs.decode(name[1:-1].encode(), "unicode_escape")
        name = name.encode("latin-1").decode(errors="replace")
    return None if name == "/dev/null" else re.sub(r"^[ab]/", "", name)
