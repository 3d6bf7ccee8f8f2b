"""Tracks Markdown code in the text that has been sent, to tell whether a call is inside some.

It works on complete lines, so the split does not matter. Inline code ends with its line.
"""

import re

MAX_RUN = 64  # a longer run of backticks counts as this long
_MAX_FENCE_LINE = 512
_BACKTICKS = re.compile("`+")
# Models also open a fence at the end of a sentence, though Markdown does not allow it.
_OPENS = re.compile(r"[\s>]*(~{3,})[^~]*|[\s>]*(`{3,})[^`]*|[^`]*(`{3,})[\w+-]+\s*")


class CodeTracker:
    def __init__(self) -> None:
        self._fence = ""
        self._line = ""  # the unfinished line or, if that is long, a short one that means the same

    def add(self, text: str) -> None:
        lines, _, self._line = (self._line + text).rpartition("\n")
        if "```" in lines or "~~~" in lines:
            for line in lines.split("\n"):
                self._end_line(line)
        if len(self._line) > 2 * _MAX_FENCE_LINE:
            body = self._line.rstrip("`")
            last_run = self._line[len(body) :][:MAX_RUN]
            self._line = f"{'x' * _MAX_FENCE_LINE}{_open_run(body)}x{last_run}"

    def open_mark(self, framing: str = "") -> str:
        """The backticks or tildes that opened the code in which the text ends, or ""."""
        code = CodeTracker()
        code._fence = self._fence
        code.add(self._line + framing)
        if code._fence:  # a call may follow its end with no line break
            code._end_line(code._line)
            return code._fence
        return _open_run(code._line)

    def _end_line(self, line: str) -> None:
        if len(line) > _MAX_FENCE_LINE:
            return
        if self._fence:
            # Models also close a fence right after a tag.
            before = line.rstrip().rstrip(self._fence[0])
            stands_apart = before.strip(" \t>") and before[-1].isspace()
            if line.rstrip().endswith(self._fence) and not stands_apart:
                self._fence = ""
        elif opens := _OPENS.fullmatch(line):
            self._fence = (opens[1] or opens[2] or opens[3])[:MAX_RUN]


def _open_run(line: str) -> str:
    opened = ""
    for run in _BACKTICKS.findall(line):
        if not opened:
            opened = run[:MAX_RUN]
        elif run[:MAX_RUN] == opened:
            opened = ""
    return opened
