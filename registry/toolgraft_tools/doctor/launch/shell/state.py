"""A shell's variables: how words expand, and the builtins that change or test them."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import islice
from typing import TypeVar

from toolgraft_tools.doctor.launch import limits
from toolgraft_tools.doctor.launch.context import Context
from toolgraft_tools.doctor.launch.expansion import assignments
from toolgraft_tools.doctor.launch.shell.scanner import ASSIGNMENT, Part, RawWord
from toolgraft_tools.doctor.launch.text import Files, Text, Word, is_unknown, joined, unknowns

_Item = TypeVar("_Item")
_OWN_FOLDER = r"((cd|dirname|realpath|readlink) |\$\()*dirname [^.]*\$(0|BASH_SOURCE)\)*(\W+pwd)?"
_TRIMS = {"%/*": "/[^/]*$", "##*/": "^.*/", "%/": "/$", "#*=": "^[^=]*="}
BUILTINS = r"\[\[?|test|case|cd|pushd|:|true|false|read|set|shift|unset"
_FROM_FILE = r"""\$\((?:cat|e?grep -v \S+|xargs <) *([\w./-]+)(?: *\| *xargs[^)]*)?\)"""
_PROFILES = r"(.*/)?(\.(bashrc|bash_profile|zshrc|profile)|etc/(profile|bash\.bashrc|bashrc))"


@dataclass
class State:
    context: Context
    """Holds the exported variables."""
    private: dict[str, list[Text]] = field(default_factory=dict)
    """Unexported variables and arrays. `@` holds the script's arguments."""
    exports_all: bool = False

    def copy(self) -> "State":
        return replace(self, private=dict(self.private))

    def lookup(self, name: str) -> list[Text] | None:
        if name in self.context.variables and name != "PWD":
            return [self.context.variables[name]]
        if name.isdecimal() and name != "0":
            return self.private.get("@", [])[int(name[:9]) - 1 :][:1] or None
        if name == "#" and "@" in self.private:
            return [Text.of(str(len(self.private["@"])))]
        if name == "PWD":
            return [Text.of(self.context.folders[0])]
        return self.private.get({"*": "@", "BASH_SOURCE": "0"}.get(name, name))

    def store(self, name: str, value: Text, export: bool = False) -> None:
        if export or self.exports_all or name in self.context.variables:
            self.context = self.context.with_variables({name: value})
        else:
            self.private[name] = [value]

    def unset(self, name: str) -> None:
        self.private.pop(name, None)
        self.context = self.context.without_variables(name)

    def assign(self, word: RawWord, export: bool = False) -> None:
        match = ASSIGNMENT.match(word.raw.value)
        assert match is not None
        name, old = match[1], (self.lookup(match[1]) or []) if match[3] else []
        if word.items is not None:
            items = _few([*old, *(each.text for each in self.expand(word.items))])
            self.unset(name)
            self.private[name] = items
        elif not match[2]:
            value = self._expand_home(self.string(word.parts).partition("=")[1] or Text(), word)
            self.store(name, joined([*old[:1], value]), export)

    def expand(self, words: Sequence[RawWord]) -> list[Word]:
        return _few(each for word in words for each in self._fields(word))

    def string(self, parts: Sequence[Part]) -> Text:
        return joined(Text.of(" ") if p is None else p for p in self._pieces(parts, False))

    def _fields(self, word: RawWord) -> Iterator[Word]:
        pieces: list[Text] = []
        for piece in [*self._pieces(word.parts, True), None]:
            if piece is not None:
                pieces.append(piece)
            elif pieces:
                yield Word.written(self._expand_home(joined(pieces), word), word.raw)
                pieces = []

    def _expand_home(self, text: Text, word: RawWord) -> Text:
        if re.match(r"(\w+=)?~(/|$)", word.raw.value) and text.value.startswith("~"):
            return joined((Text.of(self.context.get("HOME", "/root")), text[1:]))
        return text

    def _pieces(self, parts: Sequence[Part], splits: bool) -> Iterator[Text | None]:
        """Expand the parts of a word. None marks a boundary between two words."""
        for part in parts:
            if part.name is None:
                if part.raw or part.is_quoted:
                    yield part.raw
                continue
            values = (
                [self._output(part.raw.value[2:-1][:300])]
                if part.body
                else self._values(part, part.name)
            )
            for number, value in enumerate(values):
                if number:
                    yield None
                text = value.through(part.raw)
                if part.is_quoted or not splits:
                    yield text
                    continue
                for piece in text.find_all(r"[ \t\n]+|[^ \t\n]+"):
                    yield None if piece.value[0] in " \t\n" else piece

    def _values(self, part: Part, name: str) -> list[Text]:
        values, operator = self.lookup(name), part.operator
        if values and part.index not in ("@", "*") and name not in ("@", "*"):
            index = int(part.index[:9]) if part.index and part.index.isdecimal() else 0
            values = values[index : index + 1] if (part.index or "0").isdecimal() else None
        is_set = any(values or ()) if ":" in operator else bool(values)
        if operator[-1:] in (("+",) if is_set else ("-", "=")):
            if operator[-1] == "=":
                self.store(name, self.string(part.operand))
            if any("@" in (each.name, each.index) for each in part.operand):  # ${A[@]+"${A[@]}"}
                return [each for each in self._pieces(part.operand, False) if each]
            return [self.string(part.operand)]
        if operator[-1:] == "+":
            return [Text()]
        if values is None or (part.operand and not operator):
            return [Text.unknown(name)]
        if operator[:1] in ("#", "%"):  # of these, only the idioms for a path's folder and name
            cut = _TRIMS.get(operator + self.string(part.operand).value)
            return [each.without(cut) if cut else Text.unknown(name) for each in values]
        if part.is_quoted and "*" in (name, part.index):
            return [joined(values, " ")]
        return values

    def _output(self, written: str) -> Text:
        """Evaluate `$(...)`, but only the idioms that find a folder or a program."""
        bare = re.sub(r"""["{}]|\[0\]| --?\w*|\s*\d?&?>\s*[&/\w]+""", "", written).strip()
        if re.fullmatch(_OWN_FOLDER, bare) and "0" in self.private:
            return Text.of(posixpath.dirname(self.private["0"][0].value) or ".")
        if program := re.fullmatch(r"(?:which|command) ([\w.-]+)", bare):
            return Text.of(self.context.which(program[1]) or program[1])
        return Text.of(self.context.folders[0]) if bare == "pwd" else Text.unknown("(...)")


def _few(words: Iterable[_Item]) -> list[_Item]:
    if len(found := list(islice(words, limits.MAX_WORDS + 1))) > limits.MAX_WORDS:
        raise limits.past("An array or a command grows", limits.MAX_WORDS, "words")
    return found


def declare(state: State, files: Files, words: Sequence[RawWord]) -> bool:
    """Run `export`, `local` or the like. Return False if it is some other command."""
    name, *rest = (word.raw.value for word in words)
    if name not in ("export", "local", "declare", "typeset", "readonly"):
        return False
    export = name == "export" or any(re.fullmatch(r"-\w*x\w*", each) for each in rest)
    for word in words[1:]:
        if ASSIGNMENT.match(word.raw.value):
            state.assign(word, export)
            continue
        listed = re.fullmatch(_FROM_FILE, word.raw.value)
        if listed and (text := state.context.read(files, listed[1])) is not None:
            state.context = state.context.with_variables(assignments(text))
            continue
        for each in state.expand([word]):
            key, value = each.text.partition("=")
            if is_unknown(each.value):
                state.context = state.context.with_unread(f"{name} {each.value}")
            elif value is not None:
                state.store(key.value, value, export)
            elif old := state.lookup(key.value):
                state.store(key.value, old[0], export)
    return True


def source(state: State, files: Files, path: str, arguments: Sequence[str]) -> Text | None:
    """Return the script to source. For an activation script, only apply its effect."""
    context, prefix = state.context, posixpath.dirname(posixpath.dirname(path))
    if posixpath.basename(path) == "activate":
        prefix = context.conda_prefix(arguments[0]) or "" if arguments else prefix or "."
        state.context = context.activated(prefix)
    elif path.endswith(("/profile.d/conda.sh", "/profile.d/mamba.sh")):
        state.store("CONDA_EXE", Text.of(f"{posixpath.dirname(prefix)}/bin/conda"), export=True)
    elif not re.fullmatch(_PROFILES, path) and (text := context.read(files, path)) is not None:
        return text
    else:
        state.context = context.with_unread(path)
    return None


def run_builtin(state: State, name: str, words: Sequence[Word]) -> bool | None:
    """Run one of `BUILTINS`. Return whether it succeeds, or None if that is unknown."""
    values = [word.value for word in words]
    match name, [each for each in values if not each.startswith("-")]:
        case "[" | "[[" | "test", _:
            return _test(state, [each for each in values if each not in ("]", "]]")])
        case "case", _:
            fits = any(fnmatchcase(values[0], each) for each in values[1:])
            return fits or (None if unknowns(values[0]) else False)
        case "cd" | "pushd", [folder, *_]:
            state.context = state.context.with_folder(folder)
        case "set", _ if "--" in values:
            state.private["@"] = [each.text for each in words[values.index("--") + 1 :]]
        case "set", _ if option := re.search(r"([-+])(\w*a\w*|o allexport)", " ".join(values)):
            state.exports_all = option[1] == "-"
        case "shift", counts if "@" in state.private:
            count = int(counts[0][:9]) if counts and counts[0].isdecimal() else 1
            state.private["@"] = state.private["@"][count:]
        case "unset", variables:
            for each in variables:
                state.unset(each)
        case "read", variables:
            for each in variables:
                state.store(each, Text.unknown("(...)"))
            return None
    return name != "false"


def _test(state: State, values: list[str]) -> bool | None:
    is_negated = values[:1] == ["!"]
    match values[is_negated:]:
        case ["-z" | "-n" as test, value] if "$(...)" not in unknowns(value):
            result = (not value or is_unknown(value)) == (test == "-z")
        case _ if any(map(unknowns, values)):
            return None
        case ["-f" | "-d" | "-e" | "-r" | "-x", path] if "/" in state.context.mounts:
            result = state.context.locate(path) is not None
        case [left, "=" | "==" | "!=" | "-eq" | "-ne" as test, right] if "*" not in right:
            result = (left == right) == (test not in ("!=", "-ne"))
        case _:
            return None
    return result != is_negated
