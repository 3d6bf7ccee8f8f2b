"""Reads a server's flags from its command line and config file, as its engine would."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from toolgraft._registry import installed
from toolgraft.catalog import Engine, Launcher
from toolgraft.catalog._models import find_family
from toolgraft_tools.doctor.launch.context import Context
from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.text import Text, Word, is_unknown, shown
from toolgraft_tools.doctor.launch.yaml_nodes import Node, documents

_NOT_A_MODEL = r"name|token|template|parser|key|lora|draft|dir|path|config"


@dataclass(frozen=True)
class Flag:
    name: str
    """The canonical name, if the doctor knows the flag."""
    spelling: Text
    word: Word
    values: tuple[Word, ...]
    """What follows `=` in the word, or else the words up to the next flag."""
    is_in_config: bool = False
    is_refused: bool = False
    """Whether the engine rejects this spelling."""

    @property
    def value(self) -> str:
        return self.values[0].value if self.values else ""

    @property
    def is_on(self) -> bool:
        if self.is_in_config:
            return self.value.lower() not in ("false", "no", "off")
        return not re.match("--no[-_]", self.spelling.value)


@dataclass(frozen=True)
class Launch:
    engine: Engine
    context: Context
    words: Sequence[Word]
    """The command, starting at the program. Empty for a config file on its own."""
    flags: Sequence[Flag]
    """A later flag overrides an earlier one."""
    model: Word | None
    hidden: Sequence[Word] = ()
    """Words that may expand to more flags, but are unknown without running the launch."""
    unread_config: str | None = None

    @property
    def launcher(self) -> Launcher:
        return launcher_of(self.engine)

    def flag(self, *names: str | None) -> Flag | None:
        return next((each for each in reversed(self.flags) if each.name in names), None)

    def flags_named(self, name: str) -> list[Flag]:
        return [each for each in self.flags if each.name == name]

    def has(self, switch: str | None) -> bool:
        flag = self.flag(switch)
        return flag is not None and flag.is_on


def launcher_of(engine: Engine) -> Launcher:
    assert engine.facts is not None
    return engine.facts.launcher


def parser_flags(launcher: Launcher) -> list[str]:
    return [*filter(None, (launcher.tool_flag, launcher.reasoning_flag, launcher.tool_switch))]


def read_arguments(
    engine: Engine, words: Sequence[Word], start: int, context: Context, files: Files
) -> Launch:
    launcher, arguments = launcher_of(engine), list(words[start:])
    hidden, known = list[Word](), list[Word]()
    for at, word in enumerate(arguments):
        (hidden if _may_be_flags(words[start + at - 1], word, at == 0) else known).append(word)
    flags = list(_flags(known, launcher))
    launch = Launch(engine, context, words, flags, None, hidden)
    if config := launch.flag(launcher.config_flag):
        if (text := context.read(files, config.value)) is None:
            launch = replace(launch, unread_config=shown(config.value))
        else:
            root = next(iter(documents(text, files)), None)
            from_config = config_flags(root, launcher) if root else ()
            launch = replace(launch, flags=[*from_config, *flags])
    return replace(launch, model=_model(launch, known))


def read_config(engine: Engine, root: Node, context: Context) -> Launch:
    launch = Launch(engine, context, (), list(config_flags(root, launcher_of(engine))), None)
    return replace(launch, model=_model(launch, ()))


def config_flags(root: Node, launcher: Launcher) -> Iterator[Flag]:
    if not root.mapping() and root.raw.value != "{}":
        raise root.files.error(root.raw, "a config file must map flag names to values")
    for key, node in root.pairs():
        name, is_refused = _recognise(f"--{key.value}", launcher)
        values = tuple(each.word(root.style) for each in node.items() or [node] if each.is_scalar)
        yield Flag(name, key.text, key.word(root.style), values, True, is_refused)


def _may_be_flags(before: Word, word: Word, is_first: bool) -> bool:
    """Whether an unknown word may expand to flags, and is not the model or a flag's value."""
    if not is_unknown(word.value):
        return False
    if re.search(r"(?i)(?<![a-z])(ARG|OPT|FLAG|PARAM)|(ARG|OPT|FLAG)S|EXTRA|[@*]", word.value):
        return True
    return not is_first and not re.fullmatch("-[^=]+", before.value)


def _flags(words: Sequence[Word], launcher: Launcher) -> Iterator[Flag]:
    starts = [at for at, word in enumerate(words) if re.match(r"\s*--?[A-Za-z]", word.value)]
    for at, end in zip(starts, [*starts[1:], len(words)], strict=False):
        word = words[at]
        match = re.match(r"(?s)\s*([^=\s]+)(?:[=\s]\s*(.*))?", word.value)
        assert match is not None
        values = (
            words[at + 1 : end]
            if match[2] is None
            else [replace(word, text=word.text.group(match, 2))]
        )
        name, is_refused = _recognise(match[1], launcher)
        is_one_word = re.match(r"[^=]*\s", word.value) is not None
        yield Flag(
            name, word.text.group(match, 1), word, tuple(values), False, is_refused or is_one_word
        )


def _recognise(spelling: str, launcher: Launcher) -> tuple[str, bool]:
    """Return the flag that was meant, and whether the engine rejects this spelling of it."""
    name = spelling.replace("_", "-")
    is_refused = name != spelling and not launcher.takes_underscores
    ours = parser_flags(launcher)
    if launcher.tool_switch and name == f"--no-{launcher.tool_switch[2:]}":
        return launcher.tool_switch, is_refused
    if name in (*ours, *launcher.model_flags, *launcher.own_parser_flags, *launcher.synonyms):
        return launcher.synonyms.get(name, name), is_refused
    # argparse accepts a prefix of a flag, unless another flag shares it.
    for flag in (*ours, *launcher.abbreviations):
        if flag.startswith(name) and len(name) >= len("--tool"):
            return flag, is_refused or not name.startswith(launcher.abbreviations.get(flag, flag))
    if close := get_close_matches(name[:100], ours, n=1, cutoff=0.83):
        return close[0], True
    return name, False


def _model(launch: Launch, arguments: Sequence[Word]) -> Word | None:
    if arguments and not arguments[0].value.startswith("-"):
        return arguments[0]
    if flag := launch.flag(*launch.launcher.model_flags):
        return next(iter(flag.values), None)
    # A positional model may follow other flags. We do not know which flags take a value, so look
    # for a word that names a known model or a model folder.
    families = installed().models.values()
    for flag in (each for each in launch.flags if not each.is_in_config):
        for word in flag.values[bool(re.search(_NOT_A_MODEL, flag.name)) :]:
            if "key" not in flag.name and (
                find_family(word.value, families)
                or launch.context.locate(f"{word.value}/config.json")
            ):
                return word
    return None
