"""What a container runs: its image's entrypoint, and `docker run`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolgraft.catalog import Engine, Launcher
from toolgraft_tools.doctor.launch.context import Command, Context
from toolgraft_tools.doctor.launch.expansion import assignments
from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.text import Text, Word, words_of

_SWITCHES = (
    r"-[ditPq]+|--(detach|interactive|tty|rm|init|privileged|read-only|publish-all|quiet|replace"
    r"|no-healthcheck|oom-kill-disable|sig-proxy|disable-content-trust|env-host|rmi|no-hosts)"
)

_NO_PROGRAM = r"--\w.*|(?!.*(?:bin/|\.sh$|\.py$))[\w.-]*(?:/[\w.-]+)+/?"
"""A flag, or a model's id or folder."""


@dataclass(frozen=True)
class Container:
    context: Context
    entrypoint: Sequence[Word] | None
    """None leaves the image's own."""
    arguments: Sequence[Word]

    def command(self, engines: Mapping[Engine, Launcher], told: Engine | None) -> Command:
        if self.entrypoint is not None:
            return Command([*self.entrypoint, *self.arguments], self.context)
        own = self._own_entrypoint(engines, told).split()
        program = self.arguments[0].value.rpartition("/")[2] if self.arguments else ""
        if own and re.fullmatch(rf"{re.escape(own[0])}|python[\d.]*|(ba)?sh", program):
            note = (
                f"The image's entrypoint is `{' '.join(own)}`, which would take {program} for the "
                "model. Set the entrypoint; the command was read as if that were done."
            )
            return Command(self.arguments, self.context.noting(note))
        return Command([*words_of(own), *self.arguments], self.context)

    def _own_entrypoint(self, engines: Mapping[Engine, Launcher], told: Engine | None) -> str:
        image = self.context.image or ""
        for launcher in engines.values():
            if (entrypoint := makers_entrypoint(launcher, image)) is not None:
                return entrypoint
        # Another image that is given no program is a server if its name or its flags say whose.
        first = self.arguments[0].value if self.arguments else ""
        if not re.fullmatch(_NO_PROGRAM, first):
            return ""
        flags = {word.value.partition("=")[0] for word in self.arguments}
        for engine, launcher in engines.items():
            is_named = engine is told or engine.name in f"{image} {self.context.label}".lower()
            has_model = first[0] != "-" or flags & {*launcher.model_flags, launcher.config_flag}
            if (is_named and has_model) or flags & {launcher.tool_switch, *launcher.telltale_flags}:
                return next(iter(launcher.programs), "") if has_model or is_named else ""
        return ""


def makers_entrypoint(launcher: Launcher, image: str) -> str | None:
    """None unless it is an image of the engine's makers, from any registry."""
    for pattern, entrypoint in launcher.images.items():
        if re.fullmatch(rf"(.*/)?(?:{pattern})([:@][^/]*)?", image):
            return entrypoint
    return None


def run(words: Sequence[Word], host: Context, files: Files) -> Container | None:
    """`words` are those after `docker`."""
    values = [word.value for word in words[:4]]
    start = next((n for n, value in enumerate(values) if value in ("run", "create")), None)
    if start is None or "compose" in values[:start]:
        return None
    rest, inner, entrypoint = list(words[start + 1 :]), host.elsewhere(), None
    variables: dict[str, Text] = {}
    while rest and rest[0].value.startswith(("-", "\ue000")) and rest[1:]:
        if rest[0].value[0] != "-" and not rest[1].value.startswith("-"):
            break  # an unknown image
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
                text = host.read(files, value.value)
                inner = (
                    inner.lacking(value.value) if text is None else inner.setting(assignments(text))
                )
            case "-v" | "--volume":
                inner = mounted(inner, host, *[*value.value.split(":"), ""][:2])
            case "--mount":
                keys = dict(each.partition("=")[::2] for each in value.value.split(","))
                target = keys.get("target") or keys.get("dst") or keys.get("destination", "")
                inner = mounted(inner, host, keys.get("source") or keys.get("src", ""), target)
            case "-w" | "--workdir":
                inner = inner.inside(value.value)
            case "--entrypoint":
                entrypoint = [Word(value)] if value else []
    if not rest:
        return None
    return Container(replace(inner.setting(variables), image=rest[0].value), entrypoint, rest[1:])


def mounted(inner: Context, host: Context, source: str, target: str) -> Context:
    """A source that is no path is a named volume."""
    source = re.sub("^~(?=/|$)", lambda _: host.get("HOME", "/root"), source)
    found: Path | None = host.locate(source) if source.startswith((".", "/")) else None
    if found is None or not target.startswith("/"):
        return inner
    return replace(inner, mounts={**inner.mounts, target.rstrip("/") or "/": found})
