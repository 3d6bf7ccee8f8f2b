"""Works out what a container runs: from its image, from `docker run` or from a Dockerfile."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolgraft.catalog import Engine, Launcher
from toolgraft_tools.doctor.launch.context import Command, Context, here
from toolgraft_tools.doctor.launch.expansion import interpolate, split
from toolgraft_tools.doctor.launch.text import Files, Text, Word, joined, words_of
from toolgraft_tools.doctor.launch.yaml_nodes import documents

_SWITCHES = (
    r"-[ditPq]+|--(detach|interactive|tty|rm|init|privileged|read-only|publish-all|quiet|replace"
    r"|no-healthcheck|oom-kill-disable|sig-proxy|disable-content-trust|env-host|rmi|no-hosts)"
)

NOT_A_PROGRAM = r"--\w.*|(?!.*(?:bin/|\.sh$|\.py$))[\w.-]*(?:/[\w.-]+)+/?"
"""A flag, or a model's id or folder."""
DOCKERFILE = r"(?:[ \t]*(?:#.*)?\n)*[ \t]*(?i:ARG|FROM) +\S"
_SKIPPED = r"""(?m)^[ \t]*#.*\n?|<<-?["']?(\w+)(?s:.*?)(^\t*\1$|\Z)|\\[ \t]*\n(?:[ \t]*(#.*)?\n)*"""


@dataclass(frozen=True)
class Container:
    context: Context
    entrypoint: Sequence[Word] | None
    """None keeps the image's own entrypoint."""
    arguments: Sequence[Word]

    def command(self, engines: Mapping[Engine, Launcher], requested: Engine | None) -> Command:
        if self.entrypoint is not None:
            return Command([*self.entrypoint, *self.arguments], self.context)
        own = self._own_entrypoint(engines, requested).split()
        program = self.arguments[0].value.rpartition("/")[2] if self.arguments else ""
        if own and re.fullmatch(rf"{re.escape(own[0])}|python[\d.]*|(ba)?sh", program):
            note = (
                f"The image's entrypoint is `{' '.join(own)}`, which would treat {program} as the "
                "model. Override the entrypoint; the command was checked as if you had."
            )
            return Command(self.arguments, self.context.with_note(note))
        return Command([*words_of(own), *self.arguments], self.context)

    def _own_entrypoint(self, engines: Mapping[Engine, Launcher], requested: Engine | None) -> str:
        image = self.context.image or ""
        for launcher in engines.values():
            if (entrypoint := official_entrypoint(launcher, image)) is not None:
                return entrypoint
        # A third-party image with no program is a server if its name or flags point to an engine.
        first = self.arguments[0].value if self.arguments else ""
        if not re.fullmatch(NOT_A_PROGRAM, first):
            return ""
        flags = {word.value.partition("=")[0] for word in self.arguments}
        for engine, launcher in engines.items():
            is_named = engine is requested or engine.name in f"{image} {self.context.label}".lower()
            has_model = first[0] != "-" or flags & {*launcher.model_flags, launcher.config_flag}
            if (is_named and has_model) or flags & {launcher.tool_switch, *launcher.telltale_flags}:
                return next(iter(launcher.programs), "") if has_model or is_named else ""
        return ""


def official_entrypoint(launcher: Launcher, image: str) -> str | None:
    """Return the entrypoint of an engine's official image, from any registry, or else None."""
    for pattern, entrypoint in launcher.images.items():
        if re.fullmatch(rf"(.*/)?(?:{pattern})([:@][^/]*)?", image):
            return entrypoint
    return None


def run(words: Sequence[Word], host: Context, files: Files) -> Container | None:
    """Read a `docker run` command. `words` are those after `docker`."""
    values = [word.value for word in words[:4]]
    start = next((n for n, value in enumerate(values) if value in ("run", "create")), None)
    if start is None or "compose" in values[:start]:
        return None
    rest, inner, entrypoint = list(words[start + 1 :]), host.remote(), None
    variables: dict[str, Text] = {}
    while rest and rest[0].value.startswith(("-", "\ue000")) and rest[1:]:
        if rest[0].value[0] != "-" and not rest[1].value.startswith("-"):
            break  # an unknown variable that is not followed by an option is the image
        word = rest.pop(0)
        if re.fullmatch(_SWITCHES, word.value) or word.value[0] != "-":
            continue
        name, value = word.text.partition("=")
        if re.match("-[evwp][^=]", word.value):
            name, value = word.text[:2], word.text[2:]
        value = rest.pop(0).text if value is None else value
        match name.value:
            case "-e" | "--env":
                key, given = value.partition("=")
                if given is not None or key.value in host.variables:
                    variables[key.value] = host.variables[key.value] if given is None else given
            case "--env-file":
                inner = inner.with_file(host.read(files, value.value), value.value)
            case "-v" | "--volume":
                inner = mounted(inner, host, *[*value.value.split(":"), ""][:2])
            case "--mount":
                keys = dict(each.partition("=")[::2] for each in value.value.split(","))
                target = keys.get("target") or keys.get("dst") or keys.get("destination", "")
                inner = mounted(inner, host, keys.get("source") or keys.get("src", ""), target)
            case "-w" | "--workdir":
                inner = inner.with_folder(value.value)
            case "--entrypoint":
                entrypoint = [Word(value)] if value else []
    if not rest:
        return None
    inner = replace(inner.with_variables(variables), image=rest[0].value)
    return Container(inner, entrypoint, rest[1:])


def mounted(inner: Context, host: Context, source: str, target: str) -> Context:
    """Add a bind mount. A source that is not a path is a named volume, which we cannot see."""
    source = re.sub("^~(?=/|$)", lambda _: host.get("HOME", "/root"), source)
    found = host.locate(source) if source.startswith((".", "/")) else None
    mount = {target.rstrip("/") or "/": found or source} if target.startswith("/") else {}
    return replace(inner, mounts={**inner.mounts, **mount})


def built(text: Text, path: Path, files: Files) -> Container:
    """Read the container that a Dockerfile's last stage runs."""
    start = Container(Context(mounts={}, restart="rebuild the image, and recreate it"), None, ())
    stage, name, stages, arguments = start, "", dict[str, Container](), dict[str, Text]()
    for line in text.without(_SKIPPED).find_all(r"\S.*"):
        keyword, context = line.value.split()[0].upper(), stage.context
        rest, known = line[len(keyword) :].strip(), {**arguments, **context.variables}
        values = [each for each in interpolate(rest, known).value.split() if each[:2] != "--"]
        if keyword == "FROM" and values:
            base = replace(start, context=replace(start.context, image=values[0]))
            stage, name = stages.get(values[0], base), values[-1]
            context = stage.context
        elif keyword in ("ARG", "ENV"):
            words = [interpolate(word.text, known) for word in split(rest, files)]
            if keyword == "ENV" and words[1:] and "=" not in words[0].value:  # the old form
                words = [joined((words[0], joined(words[1:], " ")), "=")]
            found = {key.value: v for key, v in (each.partition("=") for each in words) if v}
            arguments |= found if keyword == "ARG" else {}
            context = context.with_variables(found if keyword == "ENV" else {})
        elif keyword == "WORKDIR" and values:
            context = context.with_folder(values[0])
        elif keyword in ("COPY", "ADD"):
            for source in values[:-1]:
                is_folder = values[-1].endswith((".", "/", "/bin"))
                is_into = is_folder and (path.parent / source).is_file()
                target = posixpath.join(values[-1], posixpath.basename(source) * is_into)
                source = rest.value if "--from" in rest.value else f"./{source}"
                context = mounted(context, here(path.parent), source, context.absolute(target))
        elif keyword == "RUN" and re.search(r"install|sync|toolgraft|\.sh|^$", rest.value):
            context = replace(context, adds_packages=True)
        elif keyword in ("ENTRYPOINT", "CMD"):
            command = [*words_of(["/bin/sh", "-c"]), Word(rest)]
            if re.fullmatch(r'\[\s*(".*")?\s*\]', rest.value):
                command = [i.word("flow list") for n in documents(rest, files) for i in n.items]
            parts = (stage.entrypoint, command) if keyword == "CMD" else (command, stage.arguments)
            stage = Container(context, *parts)
        stage = stages[name] = replace(stage, context=context)
    return stage
