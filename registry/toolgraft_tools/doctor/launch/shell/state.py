"""A shell's variables, and the expansion of written words into a command's arguments."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from toolgraft_tools.doctor.launch.context import Context
from toolgraft_tools.doctor.launch.shell.scanner import ASSIGNMENT
from toolgraft_tools.doctor.launch.shell.syntax_tree import (
    Chain,
    Literal,
    Node,
    Parameter,
    Part,
    RawWord,
    Simple,
    Substitution,
)
from toolgraft_tools.doctor.launch.text import Text, Word, joined, unknowns, words_of

_MAX_TRIMMED = 4096


@dataclass
class State:
    context: Context
    """Holds the exported variables."""
    private: dict[str, list[Word]] = field(default_factory=dict)
    """Unexported variables and arrays. `@` holds the script's arguments."""
    exports_all: bool = False

    def copy(self) -> "State":
        return replace(self, private=dict(self.private))

    def lookup(self, name: str) -> list[Word] | None:
        if name in self.context.variables and name != "PWD":
            return [Word(self.context.variables[name])]
        if name.isdecimal() and name != "0":
            return self.private.get("@", [])[int(name[:9]) - 1 :][:1] or None
        if name == "#" and "@" in self.private:
            return words_of([str(len(self.private["@"]))])
        if name == "PWD":
            return words_of(self.context.folders[:1])
        return self.private.get({"*": "@", "BASH_SOURCE": "0"}.get(name, name))

    def store(self, name: str, value: Text, export: bool = False) -> None:
        if export or self.exports_all or name in self.context.variables:
            self.context = self.context.with_variables({name: value})
        else:
            self.private[name] = [Word(value)]

    def unset(self, name: str) -> None:
        self.private.pop(name, None)
        self.context = self.context.without_variables(name)

    def assign(self, word: RawWord, export: bool = False) -> None:
        match = ASSIGNMENT.match(word.raw.value)
        assert match is not None
        name, old = match[1], (self.lookup(match[1]) or []) if match[3] else []
        if word.items is not None:
            # `+=` is often conditional, so its items are not a safe place to add flags.
            new = [Word(each.text) if match[3] else each for each in self.expand(word.items)]
            items = [*old, *new]
            joined((item.text for item in items), " ")  # raises if the array is too long
            self.unset(name)
            self.private[name] = items
        elif not match[2]:
            value = self._expand_home(self.string(word.parts).partition("=")[1] or Text(), word)
            self.store(name, joined([*(each.text for each in old[:1]), value]), export)

    def expand(self, words: Sequence[RawWord]) -> list[Word]:
        return [each for word in words for each in self._fields(word)]

    def string(self, parts: Sequence[Part]) -> Text:
        return joined(
            Text.of(" ") if each is None else each.text for each in self._pieces(parts, False)
        )

    def _fields(self, word: RawWord) -> Iterator[Word]:
        spots = Word.written(Text(), word.raw).spots
        pieces: list[Word] = []
        for piece in [*self._pieces(word.parts, True), None]:
            if piece is not None:
                pieces.append(piece)
            elif pieces:
                text = self._expand_home(joined(each.text for each in pieces), word)
                listed = pieces[0].spots[:2] if len(pieces) == 1 else ()  # an array's item
                inner = () if listed else Word.written(text, text).spots[1:]
                yield Word(text, (*listed, *spots, *inner))
                pieces = []

    def _expand_home(self, text: Text, word: RawWord) -> Text:
        if re.match(r"(\w+=)?~(/|$)", word.raw.value) and text.value.startswith("~"):
            return Text.of(self.context.get("HOME", "/root")) + text[1:]
        return text

    def _pieces(self, parts: Sequence[Part], splits: bool) -> Iterator[Word | None]:
        """Expand the parts of a word. None marks a boundary between two words."""
        for part in parts:
            if isinstance(part, Literal):
                if part.text or part.is_quoted:
                    yield Word(part.text)
                continue
            values = self._output(part) if isinstance(part, Substitution) else self._values(part)
            for number, value in enumerate(values):
                if number:
                    yield None
                text = value.text.through(part.raw)
                if part.is_quoted or not splits:
                    yield Word(text, value.spots)
                    continue
                for piece in text.find_all(r"[ \t\n]+|[^ \t\n]+"):
                    yield None if piece.value[0] in " \t\n" else Word(piece, value.spots)

    def _values(self, part: Parameter) -> list[Word]:
        values, operator = self.lookup(part.name), part.operator
        if values and part.index not in ("@", "*") and part.name not in ("@", "*"):
            index = int(part.index[:9]) if part.index and part.index.isdecimal() else 0
            values = values[index : index + 1] if (part.index or "0").isdecimal() else None
        is_set = any(each.text for each in values or ()) if ":" in operator else bool(values)
        if operator[-1:] in (("+",) if is_set else ("-", "=")):
            if operator[-1] == "=":
                self.store(part.name, self.string(part.operand))
            if part.is_quoted and all(isinstance(each, Literal) for each in part.operand):
                return [Word(self.string(part.operand))]
            pieces = list(self._pieces(part.operand, False))
            is_list = any(each and each.spots for each in pieces)
            return list(filter(None, pieces)) if is_list else [Word(self.string(part.operand))]
        if operator[-1:] == "+":
            return [Word(Text())]
        if values is None or (part.operand and not operator):
            return [Word(Text.unknown(part.name))]
        if operator[:1] in ("#", "%"):
            pattern = self.string(part.operand).value
            return [Word(_trimmed(each.text, operator, pattern)) for each in values]
        if part.is_quoted and "*" in (part.name, part.index):
            return [Word(joined((each.text for each in values), " "))]
        return values

    def _output(self, part: Substitution) -> list[Word]:
        """Evaluate `$(...)`, but only the idioms that find a script's folder or a program."""
        state, output = self.copy(), None
        for command in _simple_commands(part.body):
            words = state.expand(command.words) if isinstance(command, Simple) else []
            match [word.value for word in words if not word.value.startswith("-")]:
                case ["cd", folder]:
                    state.context = state.context.with_folder(folder)
                case ["pwd"]:
                    output = state.context.folders[0]
                case ["dirname", path]:
                    output = posixpath.dirname(path) or "."
                case ["basename", path]:
                    output = posixpath.basename(path.rstrip("/"))
                case ["realpath" | "readlink", path]:
                    output = state.context.absolute(path)
                case ["which" | "command", program]:
                    output = state.context.which(program) or program
                case _:
                    return [Word(Text.unknown("(...)"))]
        return words_of([output or ""])


def _simple_commands(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        yield from (link for _, link in node.links) if isinstance(node, Chain) else [node]


def _trimmed(text: Text, operator: str, pattern: str) -> Text:
    if unknowns(text.value) or len(text) > _MAX_TRIMMED:
        return Text.unknown("(...)")
    cuts = range(len(text) + 1)
    for cut in reversed(cuts) if operator in ("##", "%") else cuts:
        head, tail = text.value[:cut], text.value[cut:]
        if fnmatchcase(head if operator[0] == "#" else tail, pattern):
            return text[cut:] if operator[0] == "#" else text[:cut]
    return text
