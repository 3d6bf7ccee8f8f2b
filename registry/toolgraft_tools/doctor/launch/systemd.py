"""Reads a systemd service: its unit, its drop-ins and its environment files."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from toolgraft_tools.doctor.launch.context import SYSTEM_PATH, Command, Context
from toolgraft_tools.doctor.launch.expansion import NAME, split
from toolgraft_tools.doctor.launch.text import Files, Text, Word

UNIT = r"(?m)^[ \t]*\[Service\][ \t]*$"
# In order of precedence.
SYSTEM_FOLDERS = tuple(
    Path(root, "systemd/system") for root in ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib")
)
_BROKEN_CONTINUATION = (
    "systemd ignores this line, so the server never gets its flags; end the previous line with a "
    "backslash, with no space or empty line after it"
)


def find_unit(name: str) -> Path | None:
    """Find an installed unit. An instance such as `llm@a.service` falls back to its template."""
    name = name if name.endswith(".service") else f"{name}.service"
    folders = (*SYSTEM_FOLDERS, Path.home() / ".config/systemd/user")
    paths = (folder / each for each in (name, _template(name)) for folder in folders)
    return next((path for path in paths if "/" not in name and os.access(path, os.F_OK)), None)


def commands(path: Path, name: str, files: Files) -> Iterator[Command]:
    """Yield the ExecStart= commands. `path` may be a drop-in or a template for the unit `name`."""
    path = path.absolute()
    if path.parent.name.endswith(".service.d"):
        name = path.parent.name.removesuffix(".d")
        beside = (path.parents[1] / each for each in (name, _template(name)))
        unit = next((each for each in beside if each.is_file()), None)
        unit = unit or (find_unit(name) if path.parents[1] in SYSTEM_FOLDERS else None)
        paths = [*filter(None, [unit]), *_drop_ins(path.parents[1] / name, name)]
        paths += [path] * (path not in paths)
    else:
        paths = [path, *_drop_ins(path, name)]
    settings, stray = _settings(paths, files)
    shared = (each for each in paths if re.search(r"(@\.|-\.|/)service(\.d/[^/]+)?$", str(each)))
    files.shared |= {files.read(each).span: "several units use that file" for each in shared}

    is_user = "/systemd/user/" in str(path)
    control = "systemctl --user" if is_user else "sudo systemctl"
    unit_name = shlex.quote(name.replace("@.", "@INSTANCE."))
    restart = f"{control} daemon-reload && {control} restart {unit_name}"
    context = replace(_context(settings, name, is_user, files), restart=restart)
    starts = settings.get("ExecStart", [])
    if starts[1:] and "oneshot" not in (each.value for each in settings.get("Type", ())[-1:]):
        problem = "systemd rejects a second ExecStart=; put an empty `ExecStart=` line before it"
        raise files.error(starts[1], problem)
    for line in starts:
        words = [replace(w, text=_resolved(name, is_user, w.text)) for w in split(line, files)]
        error = files.error(stray, _BROKEN_CONTINUATION) if stray else None
        yield Command(words and _expanded(words, context, files), context, error)


def _resolved(name: str, is_user: bool, text: Text) -> Text:
    """Expand specifiers such as `%i`."""
    stem = name.rpartition(".")[0]
    prefix, _, instance = stem.partition("@")
    known = {"%": "%", "n": name, "N": stem, "p": prefix}
    known |= {"h": str(Path.home()) if is_user else "/root"}
    known |= {"i": instance, "I": instance.replace("-", "/")} if instance else {}
    texts = {key: Text.of(value) for key, value in known.items()}
    return text.expand("%([a-zA-Z%])", lambda match: texts.get(match[1], Text.unknown(match[0])))


def _context(settings: dict[str, list[Text]], name: str, is_user: bool, files: Files) -> Context:
    resolved = partial(_resolved, name, is_user)
    user = next((each.value for each in settings.get("User", ())[-1:]), "" if is_user else "root")
    home = os.path.expanduser(f"~{user}")  # noqa: PTH111 (Path raises for an unknown user)
    variables = {"PATH": Text.of(SYSTEM_PATH), "HOME": Text.of(home)}
    context = Context(variables=variables, folders=(home if is_user else "/",))
    for folder in settings.get("WorkingDirectory", ())[-1:]:
        context = context.with_folder(resolved(folder).value.lstrip("-").replace("~", home, 1))
    for line in settings.get("Environment", ()):
        pairs = (resolved(word.text).partition("=") for word in split(line, files))
        context = context.with_variables({k.value: v for k, v in pairs if v is not None})
    for line in settings.get("EnvironmentFile", ()):  # these override Environment=
        path = Path(resolved(line).value.removeprefix("-"))  # a `-` makes the file optional
        for each in map(str, sorted(path.parent.glob(path.name)) if "*" in path.name else [path]):
            if line.value[0] != "-" or context.locate(each):
                context = context.with_file(context.read(files, each), each)
    unset = (word for line in settings.get("UnsetEnvironment", ()) for word in line.value.split())
    return context.without_variables(*unset)


def _template(name: str) -> str:
    return re.sub(r"@.*\.", "@.", name)


def _drop_ins(unit: Path, name: str) -> list[Path]:
    beside = (unit.parent, Path(os.path.realpath(unit)).parent)
    prefixes = [f"{name[: match.end()]}.service" for match in re.finditer("-", name)]
    names = (name, _template(name), *reversed(prefixes), "service")
    found: dict[str, Path] = {}
    for folder in SYSTEM_FOLDERS if unit.parent in SYSTEM_FOLDERS else beside:
        for path in (path for each in names for path in (folder / f"{each}.d").glob("[!.]*.conf")):
            found.setdefault(path.name, path)
    return [found[each] for each in sorted(found)]


def _settings(paths: list[Path], files: Files) -> tuple[dict[str, list[Text]], Text | None]:
    """Return the values of each [Service] key, and a line cut off from the last ExecStart=."""
    settings: dict[str, list[Text]] = {}
    stray = None
    for path in paths:
        text = files.read(path).without(r"(?m)^[ \t]*[#;].*\n?")
        text = text.sub(r"(?<!\\)\\\n", lambda _: Text.of(" "))
        section = last_key = ""
        for line in (each.strip() for each in text.find_all(r"(?m)^.*\S.*$")):
            key, value = line.partition("=")
            if line.value.startswith("["):
                section = line.value
            elif line.value.startswith("-") and last_key == "ExecStart":
                stray = stray or line
            elif section == "[Service]" and value is not None:
                last_key, value = key.value.strip(), value.strip()
                settings[last_key] = [*settings.get(last_key, ()), value] if value else []
                stray = None if last_key == "ExecStart" else stray
    return settings, stray


def _expanded(words: list[Word], context: Context, files: Files) -> list[Word]:
    """Expand variables: `$NAME` as a separate word is split, and `${NAME}` never is."""

    def value_of(name: str | None) -> Text:
        absent = Text.unknown(name or "") if context.unread else Text()
        return context.variables.get(name, absent) if name else Text.of("$")

    # Of systemd's prefixes, `@` makes the second word argv[0], and `:` turns expansion off.
    program = words[0].text.without(r"^[-@:+!|]+")
    prefixes = words[0].value.removesuffix(program.value)
    words = [replace(words[0], text=program), *words[2 if "@" in prefixes else 1 :]]
    if ":" in prefixes:
        return words
    expanded = []
    for word in words:
        if alone := re.fullmatch(rf"\$({NAME})", word.value):
            expanded += [replace(word, text=each.text) for each in split(value_of(alone[1]), files)]
        else:
            text = word.text.expand(rf"\$\$|\$\{{({NAME})\}}", lambda match: value_of(match[1]))
            expanded.append(replace(word, text=text))
    return expanded
