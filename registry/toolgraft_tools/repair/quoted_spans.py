"""Finds the quoted parts of a text: code, quotation marks, brackets, tables and HTML elements."""

import re
from bisect import bisect_left

from toolgraft._registry import Format
from toolgraft.grammar._markers import Markers
from toolgraft_tools.repair.turn import all_markers

_ELEMENTS = "pre|code|kbd|samp|tt|blockquote|q|details|textarea|script|td|th|li|p|div|span|b|i|em"
_MAX_UNCLOSED = 64
_MAX_DISTANCE = 1024
_BLOCK = re.compile(
    rf"""````*|~~~~*|\"\"\"|'''|<!--|<<-?\ ?['"]?(?P<word>[A-Z_]{{2,32}})\b"""
    rf"|<(?P<element>{_ELEMENTS}|strong)(?:\ [^<>\n]*)?>"
)
_BLOCK_DELIMITERS = ("```", "~~~", '"""', "'''")
_TAG_START = re.compile("<[<!a-z]")
_LINE_START = re.compile(r"[\s>*+\-\d.)]*")
_INFO = re.compile(r"[\w+#.-]*[ \t\r]*\n")
_FENCE_LINE_END = r"(?P<info>[ \t]?\w[\w+#.-]*)?[ \t\r]*$"
_QUOTED_LINE = re.compile(r"[ \t]*[>|]|(?: {4}|\t)(?![ \t]*(?:[*+-]|\d+[.)]) )")
_PAIRS = "() [] {} “” „“ \u2018\u2019 «» »« 「」 『』 \uff08\uff09 【】 《》"
# No span can contain its own opener, so a line is scanned in linear time.
_SPANS = re.compile(
    "|".join(
        (
            r"(`(?<!``)`*)(?!`|(?<=```)\s).*?(?<!`)\1(?!`)",
            r'"(?<![\d\\]")(?:[^"\\]|\\.)*"',
            r"'(?<![^\WA-Zbfr]')(?<![A-Za-z]{2}')(?:[^']|(?<=\w)'(?=\w))*'(?!\w)",
            r"\*\*(?!\s)[^*]+\*\*",
            r"\*(?<![\w*]\*)(?![\s*])[^*]+(?<!\s)\*(?![\w*])",
            *(rf"\{a}[^\{a}\{b}]*\{b}" for a, b in map(tuple, _PAIRS.split())),
        )
    )
)


def fences_in(format: Format) -> re.Pattern[str]:
    """Return a pattern for code fences. A fence ends its line, unless a marker follows at once."""
    # A marker that is a word would be mistaken for the fence's language.
    signs = Markers(marker for marker in all_markers(format) if not marker[0].isalnum()).whole
    return re.compile(rf"(````*|~~~~*)(?:{_FENCE_LINE_END}|(?=<|{signs.pattern}))", re.M)


class QuotedSpans:
    """The quoted parts of `text[start:]`. It scans lazily, so ask about positions in order."""

    def __init__(self, text: str, fences: re.Pattern[str], start: int = 0) -> None:
        self._text = text
        self._fences = fences
        self._read = self._block_end = start
        self._line = range(0)
        self._spans: list[tuple[int, int]] = []
        self._unclosed: set[str] = set()

    def covers(self, start: int, end: int) -> bool:
        return self._in_block(start) or self._in_line(start, end) or self._in_string(start, end)

    def _in_string(self, start: int, end: int) -> bool:
        """Check quotes that span lines. Prose leaves some open, so only the nearest count."""
        text = self._text
        for opener, closer in ('""', "''", "“”"):
            first = text.rfind(opener, max(self._block_end, start - _MAX_DISTANCE), start)
            if first >= 0 and text[first - 1 : first] in " \n(=:\uff1a":
                last = text.find(closer, end, end + _MAX_DISTANCE)
                if last >= 0 and not text[last + 1 : last + 2].isalnum():
                    return True
        return False

    def _in_block(self, at: int) -> bool:
        unread = self._text[self._read : at]
        # Most prose has no block, and these searches are far faster than the pattern's.
        if not (any(map(unread.__contains__, _BLOCK_DELIMITERS)) or _TAG_START.search(unread)):
            self._read = max(self._read, at)
        while self._block_end <= at and (opener := _BLOCK.search(self._text, self._read, at)):
            end = self._end_of(opener)
            self._block_end, self._read = end or self._block_end, end or opener.end()
        self._read = max(self._read, at)
        return self._block_end > at

    def _end_of(self, opener: re.Match[str]) -> int | None:
        if opener[0][0] in "`~":
            return self._end_of_fence(opener)
        if name := opener["element"]:
            closer = f"</?{name}[ >]"
        elif word := opener["word"]:  # a shell's here-document
            closer = rf"\n\s?{word}\b"
        else:
            closer = "-->" if opener[0] == "<!--" else opener[0]
        if closer in self._unclosed or len(self._unclosed) > _MAX_UNCLOSED:
            return None
        if not (found := re.compile(closer).search(self._text, opener.end())):
            self._unclosed.add(closer)
            return None
        # If the element opens again before it closes, the first tag was only a mention.
        return None if name and found[0][1] != "/" else found.end()

    def _end_of_fence(self, opener: re.Match[str]) -> int | None:
        """A fence that never closes runs to the end, as in Markdown."""
        text, (start, end) = self._text, opener.span()
        lead = text[max(self._block_end, start - 40) : start].rpartition("\n")[2]
        if _LINE_START.fullmatch(lead):
            if opener[0] in text[end : end + 256].partition("\n")[0]:
                return None  # inline code
        elif not _INFO.match(text, end):
            return None
        depth = 1
        for fence in self._fences.finditer(text, end):
            if fence[1].startswith(opener[0]):
                # Models nest fences of equal length; an inner opening fence names its language.
                depth += 1 if fence["info"] else -1
                if not depth:
                    return fence.end()
        return len(text)

    def _in_line(self, start: int, end: int) -> bool:
        text = self._text
        if start not in self._line:
            first = max(self._block_end, text.rfind("\n", 0, start) + 1)
            last = text.find("\n", start)
            self._line = range(first, len(text) if last < 0 else last)
            if first == start:
                self._line = range(0)
                return False
            if _QUOTED_LINE.match(text, first):
                self._spans = [(first, len(text) + 1)]
            else:
                self._spans = [
                    span.span() for span in _SPANS.finditer(text, first, self._line.stop)
                ]
        index = bisect_left(self._spans, (start, 0))
        return index > 0 and self._spans[index - 1][1] > end
