"""The shell builtins that change or test the shell's own state."""

import posixpath
import re
from collections.abc import Callable, Sequence

from toolgraft_tools.doctor.launch.expansion import assignments
from toolgraft_tools.doctor.launch.shell.scanner import ASSIGNMENT
from toolgraft_tools.doctor.launch.shell.state import State
from toolgraft_tools.doctor.launch.shell.syntax_tree import Node, RawWord, Simple
from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.text import Text, Word, is_unknown, unknowns

_TESTS = ("[", "[[", "test", "command", "which", "type", "grep", "pgrep")
_FROM_FILE = r"""\$\((?:cat|e?grep -v \S+|xargs <) *([\w./-]+)(?: *\| *xargs[^)]*)?\)"""
_PROFILES = r"(.*/)?(\.(bashrc|bash_profile|zshrc|profile)|etc/(profile|bash\.bashrc|bashrc))"


def is_test(node: Node) -> bool:
    return not isinstance(node, Simple) or any(w.raw.value in _TESTS for w in node.words[:1])


def installs(words: Sequence[Word]) -> bool:
    """Whether the command may install packages. Any script of the user's may."""
    return any(re.fullmatch(r"install|sync|toolgraft|.*\.sh", word.value) for word in words)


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
                state.store(key.value, old[0].text, export)
    return True


def source(state: State, files: Files, path: str, arguments: Sequence[str]) -> Text | None:
    """Return the script to source. For an activation script, only apply its effect."""
    context, prefix = state.context, posixpath.dirname(posixpath.dirname(path))
    if path.endswith(("/etc/profile.d/conda.sh", "/etc/profile.d/mamba.sh")):
        state.store("CONDA_EXE", Text.of(f"{posixpath.dirname(prefix)}/bin/conda"), export=True)
    elif posixpath.basename(path) == "activate":
        if arguments and prefix:
            context = context.with_variables({"CONDA_EXE": Text.of(f"{prefix}/bin/conda")})
        state.context = context.activated(
            context.conda_prefix(arguments[0]) if arguments else prefix or "."
        )
    elif not re.fullmatch(_PROFILES, path) and (text := context.read(files, path)) is not None:
        return text
    else:
        state.context = context.with_unread(path)
    return None


def _cd(state: State, words: Sequence[Word]) -> bool:
    if paths := [word.value for word in words if not word.value.startswith("-")]:
        state.context = state.context.with_folder(paths[0])
    return True


def _set(state: State, words: Sequence[Word]) -> bool:
    for number, word in enumerate(words):
        if word.value == "--":
            state.private["@"] = list(words[number + 1 :])
            break
        if re.fullmatch(r"[-+]\w*a\w*", word.value):
            state.exports_all = word.value[0] == "-"
        elif word.value == "allexport":
            state.exports_all = words[number - 1].value[:1] == "-"
    return True


def _shift(state: State, words: Sequence[Word]) -> bool:
    if "@" in state.private:
        count = int(words[0].value[:9]) if words and words[0].value.isdecimal() else 1
        state.private["@"] = state.private["@"][count:]
    return True


def _unset(state: State, words: Sequence[Word]) -> bool:
    for word in words:
        state.unset(word.value)
    return True


def _read(state: State, words: Sequence[Word]) -> None:
    for name in (word.value for word in words if word.value.isidentifier()):
        state.store(name, Text.unknown("(...)"))


def _test(state: State, words: Sequence[Word]) -> bool | None:
    values = [word.value for word in words if word.value not in ("]", "]]")]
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


SIMPLE: dict[str, Callable[[State, Sequence[Word]], bool | None]] = {
    **dict.fromkeys(("[", "[[", "test"), _test),
    **dict.fromkeys(("cd", "pushd"), _cd),
    **dict.fromkeys((":", "true"), lambda *_: True),
    "false": lambda *_: False,
    "read": _read,
    "set": _set,
    "shift": _shift,
    "unset": _unset,
}
