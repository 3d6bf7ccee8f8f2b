"""Finds the server's own command inside whatever starts it."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from toolgraft.catalog import Engine, Launcher
from toolgraft.doctor.launch import containers, shell
from toolgraft.doctor.launch.arguments import Launch, read_arguments
from toolgraft.doctor.launch.context import SYSTEM_PATH, Command, Context
from toolgraft.doctor.launch.files import Files
from toolgraft.doctor.launch.quoting import NAME
from toolgraft.doctor.launch.text import Text, Word, is_unknown, joined

_PYTHON = r"python[\d.]*"
_SHELL = r"(?:ba|da|z|k|a)?sh"
_SCRIPT = rf"#![^\n]*\b{_SHELL}\b"
# These only name a command. Any other unknown program may be a wrapper, such as numactl or srun.
_MENTIONS = ("echo", "printf", "pkill", "pgrep", "grep", "sed", "awk", "logger", "git", "killall")
_TAKES_A_STRING = ("tmux", "screen", "su", "runuser", "sbatch", "flock", "script", "sg")
_MAX_WRAPPER_WORDS = 200
_CONTAINERS = ("docker", "podman", "nerdctl")


@dataclass(frozen=True)
class Finder:
    files: Files
    engines: dict[Engine, Launcher]
    told: Engine | None
    """The engine that the operator named."""

    def launches(self, command: Command) -> Iterator[Launch]:
        with self.files.step(command.words[0].text if command.words else Text()):
            for launch in self._within(command.words, command.context):
                if command.damage:
                    raise command.damage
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
        return self.launches(container.command(self.engines, self.told))

    def direct(self, words: Sequence[Word], context: Context) -> Launch | None:
        """The launch that these words are, with no wrapper."""
        values, program = [word.value for word in words], 0
        is_python = re.fullmatch(_PYTHON, _name(values[0])) or (
            is_unknown(values[0]) and "-m" in values[:3]
        )
        if is_python:
            program = 1
            while values[program:] and re.fullmatch(r"-[a-ln-zA-Z]+", values[program]):
                program += 2 if values[program] in ("-X", "-W") else 1
        rest = [*map(_name, values[program : program + 1]), *values[program + 1 : program + 4]]
        if is_python and rest and (module := re.fullmatch(r"-[a-zA-Z]*?m(.*)", rest[0])):
            rest[0] = module[1]
            if not module[1]:
                program, rest = program + 1, rest[1:]
        for engine, launcher in self.engines.items():
            for form in map(str.split, (*launcher.programs, *launcher.modules)):
                if rest[: len(form)] == form:
                    return read_arguments(engine, words, program + len(form), context, self.files)
        # The operator's own script, which takes the engine's flags.
        if self.told and is_python and rest and rest[0].endswith(".py"):
            flags = {value.partition("=")[0] for value in values}
            if "--port" in flags and flags & {*self.engines[self.told].model_flags}:
                return read_arguments(self.told, words, program + 1, context, self.files)
        return None

    def _within(self, words: Sequence[Word], context: Context) -> Iterator[Launch]:
        if not words or _name(words[0].value) in _MENTIONS:
            return
        wrapper = ""
        for at, word in enumerate(words[:_MAX_WRAPPER_WORDS]):
            name, rest = _name(word.value), words[at + 1 :]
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
                yield from self.in_script(_after_host(text), context.elsewhere())
                return
            if wrapper in _TAKES_A_STRING and " " in word.value:
                yield from self.in_script(word.text.without("^--\\w+="), context)
            elif script := self._script(word.value, rest, context, needs_shebang=True):
                yield from script
                return
            context, wrapper = _past(word, rest, context, wrapper)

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
        names = "|".join(re.escape(engine.name) for engine in self.engines)
        if text is None or not re.search(rf"{names}|\$\{{?@|\.sh\b", text.value, re.IGNORECASE):
            return None
        return self.in_script(text, context, context.absolute(path), arguments)


def _name(program: str) -> str:
    return posixpath.basename(program)


def _after_host(text: Text) -> Text:
    return text.without(r"\A(?:-[bcDEeFIiJLlmOopQRSWw] \S+ |-\S+ )*\S+")


def _past(word: Word, rest: Sequence[Word], context: Context, wrapper: str) -> tuple[Context, str]:
    """What one word of a wrapper does to the command after it, and whose the next words are."""
    name, following = _name(word.value), rest[0].value if rest else ""
    option, _, value = word.value.partition("=")
    value = value or following
    if re.match(f"{NAME}=", word.value):
        return context.setting({option: word.text[len(option) + 1 :]}), wrapper
    match wrapper, option:
        case "env", "-i" | "-" | "--ignore-environment":
            return replace(context, variables={}), wrapper
        case "env", "-u" | "--unset":
            kept = {key: text for key, text in context.variables.items() if key != value}
            return replace(context, variables=kept), wrapper
        case "env", "-C" | "--chdir":
            return context.inside(value), wrapper
        case "uv", "--directory":
            return _uv_project(context.inside(value), "."), wrapper
        case "uv", "--project":
            return _uv_project(context, value), wrapper
        case "uv", "--with" | "--isolated" | "--python" | "-p" | "tool" | "--no-project":
            return context.activated(None), "uvx"
        case "conda" | "mamba" | "micromamba", "-n" | "--name" | "-p" | "--prefix":
            return context.activated(context.conda_prefix(value)), wrapper
    if name == "sudo":
        keeps = any(re.fullmatch(r"-\w*E\w*|--preserve-env", each.value) for each in rest[:4])
        variables = {**(context.variables if keeps else {}), "PATH": Text.of(SYSTEM_PATH)}
        return replace(context, variables=variables), name
    if name == "uv":
        return _uv_project(context, "."), name
    if name in ("uvx", "pipx", "poetry", "pdm", "pixi", "pipenv"):
        return context.activated(None), name
    if (
        name in (*_CONTAINERS, "kubectl", "apptainer", "singularity", "enroot")
        or option == "--container-image"
    ):
        return context.elsewhere(), name
    if name in ("conda", "mamba", "micromamba") and "/" in word.value:
        return context.setting({"CONDA_EXE": word.text}), name
    is_known = name in ("env", "conda", "mamba", "micromamba", *_TAKES_A_STRING)
    return context, name if is_known else wrapper


def _uv_project(context: Context, folder: str) -> Context:
    named = context.get("UV_PROJECT_ENVIRONMENT", ".venv")
    prefixes = (posixpath.join(folder, up, named) for up in ("", "..", "../.."))
    prefix = next((each for each in prefixes if context.locate(f"{each}/pyvenv.cfg")), None)
    return context.activated(prefix) if prefix else context
