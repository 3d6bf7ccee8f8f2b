"""Splits Python source into statements, and compares them regardless of formatting.

A compound statement's header is a statement of its own here. The splitting needs no parser, so it
also takes a file that is half changed, or written for a newer Python.
"""

import ast
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property, lru_cache

from toolgraft_tools.patching.compile_check import try_compiling

_STRING = (
    r'"""(?:[^\\"]|\\.|"(?!""))*"""'
    r"|'''(?:[^\\']|\\.|'(?!''))*'''"
    r'|"(?:[^\\"\n]|\\.)*"'
    r"|'(?:[^\\'\n]|\\.)*'"
)
TOKEN = re.compile(rf"#[^\n]*|[rRbBfFuU]{{0,2}}(?:{_STRING})|\w+|[=!<>:]=|->|\S", re.DOTALL)
_LAYOUT = re.compile(rf"#[^\n]*|{_STRING}|\\\n|[()\[\]{{}}\n]", re.DOTALL)
_DEFINITION = re.compile(r"\s*(?:async\s+)?(def|class)\s+(\w+)")
_ASSIGNED = re.compile(r"\s*(?!(?:else|try|finally|except|lambda)\b)([\w.]+)\s*(?::|=(?!=))")
_SIMILAR = 0.7

Scope = tuple[str, ...]


@dataclass(eq=False)
class Statement:
    lead: str
    """The comments and empty lines above it."""
    text: str
    """Empty for the statement that stands for the end of the file."""
    line: int
    indent: int
    parent: "Statement | None" = field(default=None, repr=False)
    scope: Scope = ()
    """The classes and functions around it. A header and its decorators are inside their own."""

    @cached_property
    def key(self) -> str:
        """Equal for statements that mean the same."""
        return _key(self.text.strip())

    @cached_property
    def tokens(self) -> list[str]:
        return tokens(self.text)

    @cached_property
    def keyword(self) -> str:
        first = re.match(r"\s*(?:async\s+)?(\w+|.?)", self.text)
        return first[1] if first else ""

    @cached_property
    def name(self) -> str | None:
        """What it defines or assigns."""
        match = _DEFINITION.match(self.text) or _ASSIGNED.match(self.text)
        return match.groups()[-1] if match else None

    @property
    def is_definition(self) -> bool:
        return self.keyword in ("def", "class", "@")

    @property
    def is_import(self) -> bool:
        return self.keyword in ("import", "from")

    @property
    def is_declaration(self) -> bool:
        """Whether it stands directly in a module or a class."""
        return self.parent is None or self.parent.keyword == "class"

    @property
    def is_prose(self) -> bool:
        return self.key == _PROSE

    def resembles(self, other: "Statement") -> bool:
        if self.key == other.key:
            return True
        if self.keyword != other.keyword or self.name or other.name:
            return self.keyword == other.keyword and self.name == other.name
        callees = [text.partition("(")[0].strip() for text in (self.text, other.text)]
        if callees[0] == callees[1] and "." in callees[0]:
            return True
        return SequenceMatcher(None, self.tokens, other.tokens, False).ratio() >= _SIMILAR

    def shifted(self, shift: int) -> str:
        """Its text at another depth. The lines of a string stay, unless it is a docstring."""
        if not shift:
            return self.text
        strings = [] if self.is_prose else [m.span() for m in TOKEN.finditer(self.text)]
        return re.sub(
            r"(?m)^.*",
            lambda line: (
                line[0]
                if any(start < line.start() < end for start, end in strings)
                else shift_line(line[0], shift)
            ),
            self.text,
        )

    def shifted_lead(self, shift: int) -> str:
        return re.sub(r"(?m)^.*", lambda line: shift_line(line[0], shift), self.lead)


@lru_cache(maxsize=64)
def split(source: str) -> list[Statement]:
    """Joining each statement's lead and text gives the source again."""
    found: list[Statement] = []
    depth, start, lead, line = 0, 0, "", 1
    ends = []
    for token in _LAYOUT.finditer(source):
        depth = max(depth + (token[0] in "([{") - (token[0] in ")]}"), 0)
        if token[0] == "\n" and not depth:
            ends.append(token.end())
    for end in (*ends, len(source)):
        text, start = source[start:end], end
        if text.lstrip().lstrip("\ufeff")[:1] in ("", "#"):
            lead += text
        else:
            found.append(Statement(lead, text, line, indent_of(text)))
            lead = ""
        line += text.count("\n")
    found.append(Statement(lead, "", line, 0))
    _nest(found)
    return found


def _nest(statements: list[Statement]) -> None:
    open_blocks: list[Statement] = []
    decorators: list[Statement] = []
    for each in statements:
        while open_blocks and open_blocks[-1].indent >= each.indent:
            open_blocks.pop()
        if open_blocks:
            each.parent, each.scope = open_blocks[-1], open_blocks[-1].scope
        if definition := _DEFINITION.match(each.text):
            each.scope += (definition[2],)
            for decorator in decorators:
                decorator.scope = each.scope
        decorators = [*decorators, each] if each.text.lstrip().startswith("@") else []
        open_blocks.append(each)


def span_of(statements: list[Statement], scope: Scope) -> range | None:
    """The statements in a scope, or None if there is no such scope."""
    inside = [at for at, each in enumerate(statements[:-1]) if each.scope[: len(scope)] == scope]
    return range(inside[0], inside[-1] + 1) if inside else None if scope else range(0)


def block_end(statements: list[Statement], at: int) -> int:
    """The index after a statement and its indented block."""
    end = at + 1
    while statements[end].indent > statements[at].indent:
        end += 1
    return end


def tokens(text: str) -> list[str]:
    """Without comments, and with one kind of quotes."""
    found = (token for token in TOKEN.findall(text) if token[0] not in "#\\")
    return [token if '"' in token else token.replace("'", '"') for token in found]


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def shift_line(line: str, shift: int) -> str:
    if not line.strip():
        return line
    return " " * shift + line if shift >= 0 else line[min(-shift, indent_of(line)) :]


def matching_pairs(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The index in `old` and in `new` of each item that a diff of the two leaves unchanged."""
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    return [(a + step, b + step) for a, b, size in blocks for step in range(size)]


def parse(source: str) -> ast.Module | None:
    tree = try_compiling(ast.parse, source.removeprefix("\ufeff"))
    return None if isinstance(tree, Exception) else tree


_PROSE = "a docstring"


@lru_cache(maxsize=1 << 16)
def _key(text: str) -> str:
    words = tokens(text)
    if len(words) == 1 and words[0][-1] in "\"'":
        return _PROSE
    code = text.removeprefix("@").removeprefix("el" if words[:1] == ["elif"] else "")
    tree = parse(f"{code}\n pass" if words[-1:] == [":"] else code)
    return f"{text[:2] * (code != text)}{ast.dump(tree)}" if tree else " ".join(words)
