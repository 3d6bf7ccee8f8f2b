"""Finds the server's own command inside whatever starts it, such as `env`, `sudo` or `bash -c`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from posixpath import basename

from toolgraft.catalog import Engine, Launcher
from toolgraft_tools.doctor.launch import containers, spellings
from toolgraft_tools.doctor.launch.arguments import Launch, read_arguments
from toolgraft_tools.doctor.launch.context import SYSTEM_PATH, Command, Context
from toolgraft_tools.doctor.launch.expansion import NAME
from toolgraft_tools.doctor.launch.shell.evaluator import commands
from toolgraft_tools.doctor.launch.text import Files, Text, Word, is_unknown, joined, words_of

_PYTHON = r"python[\d.]*"
_SHELL = r"(?:ba|da|z|k|a)?sh"
_SCRIPT = rf"#![^\n]*\b{_SHELL}\b"
# These only mention a command. Any other program may be a wrapper, such as numactl or srun.
_MENTIONS = ("echo", "printf", "pkill", "pgrep", "grep", "sed", "awk", "logger", "git", "killall")
_UP_TO_HOST = r"\A(?:-[bcDEeFIiJLlmOopQRSWw] \S+ |-\S+ )*\S+"
_MAX_WRAPPER_WORDS = 200
_TAKES_A_STRING = ("tmux", "screen", "su", "runuser", "sbatch", "flock", "script", "sg")
_CONTAINERS = ("docker", "podman", "nerdctl")
_REMOTE = (*_CONTAINERS, "kubectl", "apptainer", "singularity", "enroot")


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

    def in_script(self, text: Text, context: Context, *argv: Word) -> Iterator[Launch]:
        for command in commands(text, context, self.files, *argv):
            yield from self.launches(command)

    def in_container(self, container: containers.Container) -> Iterator[Launch]:
        return self.launches(container.command(self.engines, self.requested))

    def names_program(self, text: str) -> bool:
        return any(form in text for engine in self.engines for form in self._forms(engine))

    def _forms(self, engine: Engine) -> tuple[str, ...]:
        """What starts its server. Dynamo's worker comes last."""
        dynamo = spellings.DYNAMO_MODULE.format(engine=engine.name)
        return *self.engines[engine].programs, *self.engines[engine].modules, dynamo

    def direct(self, words: Sequence[Word], context: Context) -> Launch | None:
        """Return the launch if these words start a server directly, with no wrapper."""
        values, program = [word.value for word in words], 0
        may_be_python = is_unknown(values[0]) and "-m" in values[:3]
        is_python = may_be_python or re.fullmatch(_PYTHON, basename(values[0]))
        if is_python:
            program = 1
            while values[program:] and re.fullmatch(r"-[a-ln-zA-Z]+", values[program]):
                program += 2 if values[program] in ("-X", "-W") else 1
        rest = [*map(basename, values[program : program + 1]), *values[program + 1 : program + 4]]
        if is_python and rest and (module := re.fullmatch(r"-[a-zA-Z]*?m(.*)", rest[0])):
            rest[0] = module[1]
            if not module[1]:
                program, rest = program + 1, rest[1:]
        for engine in self.engines:
            for form in (forms := [each.split() for each in self._forms(engine)]):
                if rest[: len(form)] == form:
                    launch = read_arguments(engine, words, program + len(form), context, self.files)
                    return replace(launch, is_dynamo=form is forms[-1])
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
            if name in _CONTAINERS and (found := containers.run(rest, context, self.files)):
                yield from self.in_container(found)
                return
            if re.fullmatch(_SHELL, name) and rest and (script := self._shell(rest, context)):
                yield from script
                return
            if name == "ssh" and rest[1:]:
                text = joined((each.text for each in rest), " ")
                yield from self.in_script(text.without(_UP_TO_HOST), context.remote())
                return
            has_shebang = "/" in word.value and re.match(_SCRIPT, context.head(word.value))
            is_script = has_shebang or word.value.endswith(".sh")
            if wrapper in _TAKES_A_STRING and " " in word.value:
                yield from self.in_script(word.text.without("^--\\w+="), context)
            elif is_script and (script := self._script(words[at:], context)):
                yield from script
                return
            context, wrapper = _apply(words[at:], context, wrapper)

    def _shell(self, words: Sequence[Word], context: Context) -> Iterator[Launch] | None:
        options = ""
        while words and words[0].value[:1] in ("-", "+"):
            option = "" if words[0].value.startswith("--") else words[0].value
            options, words = options + option, words[2 if option.endswith("o") else 1 :]
        if words and "c" in options:
            return self.in_script(words[0].text, context, *(words[1:] or words_of(["sh"])))
        return self._script(words, context) if words else None

    def _script(self, words: Sequence[Word], context: Context) -> Iterator[Launch] | None:
        path, arguments = words[0].value, words[1:]
        path = path if context.head(path) else context.which(path) or path
        text = context.read(self.files, path)
        # Skip scripts that cannot lead to a server, so that their syntax causes no errors.
        names = "|".join(re.escape(engine.name) for engine in self.engines)
        if text is None or not re.search(rf"{names}|\$\{{?@|\.sh\b", text.value, re.IGNORECASE):
            return None
        return self.in_script(text, context, *words_of([context.absolute(path)]), *arguments)


def _apply(words: Sequence[Word], context: Context, wrapper: str) -> tuple[Context, str]:
    """Apply a wrapper's next word. Return the new context, and the wrapper now being read."""
    option, _, value = words[0].value.partition("=")
    name, value = basename(words[0].value), value or "".join(each.value for each in words[1:2])
    if re.match(f"{NAME}=", words[0].value):
        return context.with_variables({option: words[0].text[len(option) + 1 :]}), wrapper
    match wrapper, option:
        case "env", "-i" | "-" | "--ignore-environment":
            return replace(context, variables={}), wrapper
        case "env", "-u" | "--unset":
            return context.without_variables(value), wrapper
        case ("env", "-C" | "--chdir") | ("uv", "--directory"):
            return context.with_folder(value).activated(None), wrapper
        case "uv", "--with" | "--isolated" | "--python" | "-p" | "tool" | "--project":
            return context.activated(None), wrapper
        case "conda" | "mamba" | "micromamba", "-n" | "--name" | "-p" | "--prefix":
            return context.activated(context.conda_prefix(value)), wrapper
    if name == "sudo":
        keeps = any(re.fullmatch(r"-\w*E\w*|--preserve-env", each.value) for each in words[:5])
        variables = {**(context.variables if keeps else {}), "PATH": Text.of(SYSTEM_PATH)}
        return replace(context, variables=variables), name
    if name in ("uv", "uvx", "pipx", "poetry", "pdm", "pixi", "pipenv"):  # each has its own Python
        return context.activated(".venv" if name == "uv" else None), name
    if name in _REMOTE or option == "--container-image":
        return context.remote(), name
    is_known = name in ("env", "conda", "mamba", "micromamba", *_TAKES_A_STRING)
    return context, name if is_known else wrapper
