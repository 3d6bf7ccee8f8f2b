"""Reads a server's flags from its command line and config file, as its engine would."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from toolgraft.catalog import Engine, Launcher
from toolgraft_tools.doctor.launch import limits
from toolgraft_tools.doctor.launch.context import Context
from toolgraft_tools.doctor.launch.text import Files, Text, Word, is_unknown, shown
from toolgraft_tools.doctor.launch.yaml_nodes import Node, documents
from toolgraft_tools.identify.model_names import family_of

_NOT_A_MODEL = r"name|token|template|parser|key|lora|draft|specul|dir|path|config"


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
    flags: Sequence[Flag] = ()
    """A later flag overrides an earlier one."""
    model: Word | None = None
    hidden: Sequence[Word] = ()
    """Words that may expand to more flags, but are unknown without running the launch."""
    unread_config: str | None = None
    is_dynamo: bool = False

    @property
    def launcher(self) -> Launcher:
        assert self.engine.facts is not None
        return self.engine.facts.launcher

    @property
    def has_parsers(self) -> bool:
        return self.is_dynamo or self.flag(*parser_flags(self.launcher)) is not None

    def flag(self, *names: str | None) -> Flag | None:
        return next((each for each in reversed(self.flags) if each.name in names), None)

    def value(self, name: str) -> str:
        return flag.value if (flag := self.flag(name)) else ""

    def flags_named(self, name: str) -> list[Flag]:
        return [each for each in self.flags if each.name == name]

    def words_of(self, flag: Flag) -> tuple[Word, ...]:
        """Return a parser flag and its value. What follows a switch is not its own."""
        takes_value = flag.name in (self.launcher.tool_flag, self.launcher.reasoning_flag)
        return flag.word, *flag.values[: flag.is_in_config or takes_value]

    def has(self, switch: str | None) -> bool:
        flag = self.flag(switch)
        return flag is not None and flag.is_on


def parser_flags(launcher: Launcher) -> list[str]:
    return [*filter(None, (launcher.tool_flag, launcher.reasoning_flag, launcher.tool_switch))]


def read_arguments(
    engine: Engine, words: Sequence[Word], start: int, context: Context, files: Files
) -> Launch:
    launch, arguments = Launch(engine, context, words), list(words[start:])
    launcher, hidden, known = launch.launcher, list[Word](), list[Word]()
    for at, word in enumerate(arguments):
        (hidden if _may_be_flags(words[start + at - 1], word, at == 0) else known).append(word)
    launch, root = replace(launch, flags=list(_flags(known, launcher)), hidden=hidden), Node()
    if config := launch.flag(launcher.config_flag):
        if (text := context.read(files, config.value)) is None:
            launch = replace(launch, unread_config=shown(config.value))
        elif (root := next(iter(documents(text, files)), root)) and not root.pairs:
            raise files.error(root.raw, "a config file must map flag names to values")
    return read_config(launch, root, known)


def read_config(launch: Launch, root: Node, arguments: Sequence[Word] = ()) -> Launch:
    """Put a config file's flags under the launch's own, and find the model."""
    flags = []
    for key, node in root.pairs.values():
        name, is_refused = _recognise(f"--{key.value}", launch.launcher)
        values = tuple(each.word(root.style) for each in node.items or [node] if each.value)
        if node.pairs and name in launch.launcher.worker_values:
            values = (replace(node.word(root.style), text=Text.of(_scalars(node))),)
        flags.append(Flag(name, key.text, key.word(root.style), values, True, is_refused))
    launch = replace(launch, flags=[*flags, *launch.flags])
    return replace(launch, model=_model(launch, arguments))


def _scalars(node: Node) -> str:
    children = [*node.items, *(value for _, value in node.pairs.values())]
    return node.value or " ".join(map(_scalars, children))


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
        joined = (replace(word, text=word.text.group(match, 2)),)
        values = tuple(words[at + 1 : end]) if match[2] is None else joined
        name, is_refused = _recognise(match[1], launcher)
        is_refused |= re.match(r"[^=]*\s", word.value) is not None  # one word has both
        yield Flag(name, word.text.group(match, 1), word, values, False, is_refused)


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
    limits.spend()
    # One more word makes another flag, such as a fork's or a later release's, and not a typo.
    close = get_close_matches(name[:100], (*ours, *launcher.own_parser_flags), n=1, cutoff=0.83)
    if close and not re.search(f"-{close[0][2:]}-.|\\w-{close[0][2:]}", name):
        return close[0], True
    return name, False


def _model(launch: Launch, arguments: Sequence[Word]) -> Word | None:
    if arguments and not arguments[0].value.startswith("-"):
        return arguments[0]
    if flag := launch.flag(*launch.launcher.model_flags):
        return next(iter(flag.values), None)
    # A positional model may follow other flags. We do not know which flags take a value, so look
    # for a word that names a known model or a model folder.
    for flag in (each for each in launch.flags if not each.is_in_config):
        for word in flag.values[bool(re.search(_NOT_A_MODEL, flag.name)) :]:
            is_model = family_of(word.value) or launch.context.locate(f"{word.value}/config.json")
            if is_model and not re.search("key|lora", flag.name):
                return word
    return None
