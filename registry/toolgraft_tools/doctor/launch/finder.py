"""Finds the server's own command inside whatever starts it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename

from toolgraft.catalog import Engine, Launcher
from toolgraft_tools.doctor.launch import containers, shell, wrappers
from toolgraft_tools.doctor.launch.arguments import Launch, read_arguments
from toolgraft_tools.doctor.launch.context import Command, Context
from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.text import Text, Word, is_unknown, joined

_PYTHON = r"python[\d.]*"
_SHELL = r"(?:ba|da|z|k|a)?sh"
_SCRIPT = rf"#![^\n]*\b{_SHELL}\b"
# These only mention a command. Any other program may be a wrapper, such as numactl or srun.
_MENTIONS = ("echo", "printf", "pkill", "pgrep", "grep", "sed", "awk", "logger", "git", "killall")
_MAX_WRAPPER_WORDS = 200


@dataclass(frozen=True)
class Finder:
    files: Files
    engines: dict[Engine, Launcher]
    requested: Engine | None
    """The engine given with `--engine`."""

    def launches(self, command: Command) -> Iterator[Launch]:
        with self.files.step(command.words[0].text if command.words else Text()):
            for launch in self._within(command.words, command.context):
                if command.error:
                    raise command.error
                if not launch.flag("--help", "-h"):
                    yield launch

    def in_script(
        self,
        text: Text,
        context: Context,
        name: str = "sh",
        arguments: Sequence[Word] | None = None,
    ) -> Iterator[Launch]:
        for command in shell.commands(text, context, self.files, name, arguments):
            yield from self.launches(command)

    def in_container(self, container: containers.Container) -> Iterator[Launch]:
        return self.launches(container.command(self.engines, self.requested))

    def direct(self, words: Sequence[Word], context: Context) -> Launch | None:
        """Return the launch if these words start a server directly, with no wrapper."""
        values, program = [word.value for word in words], 0
        is_python = re.fullmatch(_PYTHON, basename(values[0])) or (
            is_unknown(values[0]) and "-m" in values[:3]
        )
        if is_python:
            program = 1
            while values[program:] and re.fullmatch(r"-[a-ln-zA-Z]+", values[program]):
                program += 2 if values[program] in ("-X", "-W") else 1
        rest = [*map(basename, values[program : program + 1]), *values[program + 1 : program + 4]]
        if is_python and rest and (module := re.fullmatch(r"-[a-zA-Z]*?m(.*)", rest[0])):
            rest[0] = module[1]
            if not module[1]:
                program, rest = program + 1, rest[1:]
        for engine, launcher in self.engines.items():
            for form in map(str.split, (*launcher.programs, *launcher.modules)):
                if rest[: len(form)] == form:
                    return read_arguments(engine, words, program + len(form), context, self.files)
        # The user's own Python script, which accepts the engine's flags.
        if self.requested and is_python and rest and rest[0].endswith(".py"):
            flags = {value.partition("=")[0] for value in values}
            if "--port" in flags and flags & {*self.engines[self.requested].model_flags}:
                return read_arguments(self.requested, words, program + 1, context, self.files)
        return None

    def _within(self, words: Sequence[Word], context: Context) -> Iterator[Launch]:
        if not words or basename(words[0].value) in _MENTIONS:
            return
        wrapper = ""
        for at, word in enumerate(words[:_MAX_WRAPPER_WORDS]):
            name, rest = basename(word.value), words[at + 1 :]
            if launch := self.direct(words[at:], context):
                yield launch
                return
            if name in wrappers.CONTAINERS and (found := containers.run(rest, context, self.files)):
                yield from self.in_container(found)
                return
            if re.fullmatch(_SHELL, name) and rest and (script := self._shell(rest, context)):
                yield from script
                return
            if name == "ssh" and rest[1:]:
                text = joined((each.text for each in rest), " ")
                yield from self.in_script(_after_host(text), context.remote())
                return
            if wrapper in wrappers.TAKES_A_STRING and " " in word.value:
                yield from self.in_script(word.text.without("^--\\w+="), context)
            elif script := self._script(word.value, rest, context, needs_shebang=True):
                yield from script
                return
            context, wrapper = wrappers.apply_word(word, rest, context, wrapper)

    def _shell(self, words: Sequence[Word], context: Context) -> Iterator[Launch] | None:
        options = ""
        while words and words[0].value[:1] in ("-", "+"):
            option = "" if words[0].value.startswith("--") else words[0].value
            options, words = options + option, words[2 if option.endswith("o") else 1 :]
        if words and "c" in options:
            name = words[1].value if words[1:] else "sh"
            return self.in_script(words[0].text, context, name, words[2:])
        return self._script(words[0].value, words[1:], context, False) if words else None

    def _script(
        self, path: str, arguments: Sequence[Word], context: Context, needs_shebang: bool
    ) -> Iterator[Launch] | None:
        is_script = path.endswith(".sh") or ("/" in path and re.match(_SCRIPT, context.head(path)))
        if needs_shebang and not is_script:
            return None
        text = context.read(self.files, path)
        # Skip scripts that cannot lead to a server, so that their syntax causes no errors.
        names = "|".join(re.escape(engine.name) for engine in self.engines)
        if text is None or not re.search(rf"{names}|\$\{{?@|\.sh\b", text.value, re.IGNORECASE):
            return None
        return self.in_script(text, context, context.absolute(path), arguments)


def _after_host(text: Text) -> Text:
    return text.without(r"\A(?:-[bcDEeFIiJLlmOopQRSWw] \S+ |-\S+ )*\S+")
