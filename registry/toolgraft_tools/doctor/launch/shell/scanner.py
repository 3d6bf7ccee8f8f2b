"""A shell script's syntax tree, and the scanner for its words: quotes, escapes and expansions."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.launch.expansion import NAME
from toolgraft_tools.doctor.launch.limits import spend
from toolgraft_tools.doctor.launch.text import UNKNOWN, Files, Text

ASSIGNMENT = re.compile(rf"({NAME})(\[[^]]*\])?(\+?)=")
ARITHMETIC = r"\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)"


@dataclass
class Part:
    """Literal text, or the expansion of the parameter `name`, or the output of `body`."""

    raw: Text
    is_quoted: bool
    name: str | None = None
    index: str | None = None
    operator: str = ""
    operand: list["Part"] = field(default_factory=list)
    body: list["Node"] = field(default_factory=list)


@dataclass
class RawWord:
    raw: Text
    parts: list[Part]
    items: list["RawWord"] | None = None
    """The array after NAME= or NAME+=."""

    @classmethod
    def of(cls, text: Text) -> "RawWord":
        return cls(text, [Part(text, True)])


@dataclass
class Simple:
    words: list[RawWord]
    stray: Text | None = None
    """A flag that begins the next command, but was clearly meant for this one."""


@dataclass
class Block:
    """Commands in a group, a subshell, a function, or a `for` loop over the variable `name`."""

    kind: str
    body: list["Node"]
    name: str = ""
    values: list[RawWord] = field(default_factory=list)


@dataclass
class If:
    """Conditions and bodies. `case`, `while`, `!`, `&&` and `||` are written as this too."""

    branches: list[tuple[list["Node"], list["Node"]]]


Node = Simple | Block | If


class Scanner(ABC):
    def __init__(self, text: Text, files: Files) -> None:
        self.text, self.files, self.at = text, files, 0
        self.documents: list[str] = []
        """The delimiters of the here-documents that begin on the next line."""

    @abstractmethod
    def block(self, *ends: str) -> list[Node]:
        """Parse commands up to one of these words or operators, which is not consumed."""

    def peek(self, pattern: str) -> re.Match[str] | None:
        spend()
        return re.compile(pattern).match(self.text.value, self.at)

    def take(self, pattern: str) -> re.Match[str] | None:
        if match := self.peek(pattern):
            self.at = match.end()
        return match

    def fail(self, problem: str, at: int | None = None) -> UsageError:
        at = min(self.at if at is None else at, len(self.text) - 1)
        return self.files.error(self.text[at:], problem)

    def blanks(self) -> None:
        self.take(r"(?:[ \t]|\\\n)*(?:#.*)?")

    def lines(self) -> None:
        self.blanks()
        while self.take("\n"):
            while self.documents:
                self.take(rf"(?ms).*?(?:^\t*{re.escape(self.documents.pop(0))}$\n?|\Z)")
            self.blanks()

    def word(self) -> RawWord | None:
        self.blanks()
        start = self.at
        parts = self._parts(" \t\n;&|<>()", is_quoted=False)
        if self.at == start:
            return None
        raw = self.text[start : self.at].without(r"(?:\\\n)+\Z")
        if not (ASSIGNMENT.fullmatch(raw.value) and self.take(r"\(")):
            return RawWord(raw, parts)
        items = []
        with self.files.step(raw):
            self.lines()
            while item := self.word():
                items.append(item)
                self.lines()
        if not self.take(r"\)"):
            raise self.fail("an array is never closed", start)
        return RawWord(raw, parts, items)

    def _parts(self, ends: str, is_quoted: bool) -> list[Part]:
        parts: list[Part] = []
        while self.at < len(self.text) and self.text.value[self.at] not in ends:
            start = self.at
            if self.take(r"\\\n"):
                continue
            if self.take(r'\\[$`"\\]' if is_quoted else r"\\."):
                escape = self.text[start : self.at]
                parts.append(Part(Text.of(escape.value[1], escape.span), True))
            elif self.take('"' if is_quoted else r'\$?"'):
                parts += self._enclosed('"', start, True) or [Part(Text(), True)]
            elif not is_quoted and self.peek(r"\$?'"):
                if not (match := self.take(r"(?s)'([^']*)'|\$'((?:[^'\\]|\\.)*)'")):
                    raise self.fail("a quote is never closed")
                parts.append(Part(self.text.group(match, match.lastindex or 0), True))
            elif self.take(r"`\s*#[^`]*`"):  # a comment inside a continued command
                parts.append(Part(Text(), False))
            elif self.take(rf"(?s)`(?:[^`\\]|\\.)*`|\${ARITHMETIC}"):
                parts.append(Part(self.text[start : self.at], is_quoted, "(...)"))
            elif self.take(r"\$\("):
                body = self.block(")")
                self.take(r"\)")
                parts.append(Part(self.text[start : self.at], is_quoted, "(...)", body=body))
            elif match := self.take(rf"\$({NAME}|[\d@*#?$!-])"):
                parts.append(Part(self.text[start : self.at], is_quoted, match[1]))
            elif match := self.take(r"\$\{([#!]?\w+|[@*#?]?)(?:\[([^]]*)\])?(:?[-=+?]|##?|%%?)?"):
                operand = self._enclosed("}", start, is_quoted)
                raw = self.text[start : self.at]
                parts.append(Part(raw, is_quoted, match[1], match[2], match[3] or "", operand))
            else:
                self.take(rf"""(?s)(?:{UNKNOWN}|.)[^{re.escape(ends)}\\"'`$\ue000]*""")
                parts.append(Part(self.text[start : self.at], is_quoted))
        return parts

    def _enclosed(self, closer: str, start: int, is_quoted: bool) -> list[Part]:
        with self.files.step(self.text[start : start + 1]):
            parts = self._parts(closer, is_quoted)
        if not self.take(re.escape(closer)):
            raise self.fail(f"a {'quote' if closer != '}' else '${'} is never closed", start)
        return parts
