"""Reads diffs from `git diff`, `git format-patch` and `diff -u`.

The parser is the one for patch files. This adds the headers that a patch file may not have (mails,
renames, copies, quoted names), and skips any other text between the files.
"""

import codecs
import re
from collections import deque

from toolgraft._patches.diff import HUNK_HEADER, FileDiff, parse_diff, starts_file
from toolgraft_tools.patching.mail import COMMIT_START, Origin, read_commit

_OPAQUE = re.compile(r"GIT binary patch|Binary files .* differ|(index \S+|.* mode) 1[26]0000")
_GIT_HEADER = re.compile(r'diff --git ("(?:\\.|[^"])*"|.+?) ("(?:\\.|[^"])*"|b/.+|\S+)')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class OpaqueDiff(FileDiff):
    """A change to a binary file, a link or a submodule."""


class ModeDiff(FileDiff):
    """A change that includes one of the file's mode."""


def parse_commits(text: str) -> list[tuple[Origin, list[FileDiff]]]:
    """Each commit's changes, in order. A plain diff is one. Raises ValueError if malformed."""
    if text.startswith("\x1b["):  # from `git diff --color`
        text = _COLOUR.sub("", text)
    # Git ends these lines with LF even in a diff of CRLF files, so an editor added any CR.
    if re.search(r"(?m)^(diff --git|\+\+\+) .*\r$", text) or "\n" not in text:
        text = re.sub(r"\r+\n", "\n", text) if "\n" in text else text.replace("\r", "\n")
    parts = map(read_commit, COMMIT_START.split(text))
    # Editors strip empty context lines from the end of a file.
    commits = [
        (origin, parse_diff(diff, _read_header, missing_context=3)) for origin, diff in parts
    ]
    return [(origin, diffs) for origin, diffs in commits if diffs]


def _read_header(lines: deque[str], files: list[FileDiff]) -> None:
    if starts_file(lines):
        old, new = _read_paths(lines)
        # Two names without a git header are not a rename, as in `diff -u x.py.orig x.py`.
        files.append(FileDiff(new if old and new else old, new))
    elif (line := lines.popleft()).startswith(("diff --cc ", "diff --combined ")):
        raise ValueError("it shows a merge; give the diff against one parent")
    elif header := _GIT_HEADER.fullmatch(line.rstrip()):
        files.append(FileDiff(_path(header[1]), _path(header[2])))
        files[-1] = _read_extended_header(lines, files[-1])


def _read_extended_header(lines: deque[str], file: FileDiff) -> FileDiff:
    while lines and not lines[0].startswith("diff --"):
        if starts_file(lines):
            file.old_path, file.new_path = _read_paths(lines)
            break
        line = lines.popleft()
        if hunk := HUNK_HEADER.match(line):
            raise ValueError(f"the hunk {hunk[0]} names no file")
        if line.startswith("new file mode"):
            file.old_path, file.executable = None, line.endswith("755")
        elif line.startswith("deleted file mode"):
            file.new_path = None
        elif line.startswith("copy from"):
            file.copied = True
        if _OPAQUE.fullmatch(line):
            file = OpaqueDiff(**vars(file))
        elif line.startswith("old mode") and type(file) is FileDiff:
            file = ModeDiff(**vars(file))
    return file


def _read_paths(lines: deque[str]) -> tuple[str | None, str | None]:
    return _path(lines.popleft()[4:]), _path(lines.popleft()[4:])


def _path(name: str) -> str | None:
    name = name.partition("\t")[0].rstrip()
    if name.startswith('"'):  # git quotes unusual names as C does
        name = codecs.decode(name[1:-1].encode(), "unicode_escape")
        name = name.encode("latin-1").decode(errors="replace")
    return None if name == "/dev/null" else re.sub(r"^[ab]/", "", name)
