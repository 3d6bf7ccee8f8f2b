"""Finds the launches in what the user pointed the doctor at: a file, a command or a process."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.catalog import Engine
from toolgraft_tools.doctor.launch import containers, docker_compose, limits, manifests, systemd
from toolgraft_tools.doctor.launch.arguments import Launch, parser_flags, read_config
from toolgraft_tools.doctor.launch.context import Command, Context, here
from toolgraft_tools.doctor.launch.finder import Finder
from toolgraft_tools.doctor.launch.spellings import OF_PLATFORMS, plain
from toolgraft_tools.doctor.launch.text import Files, Span, Text, words_of
from toolgraft_tools.doctor.launch.yaml_nodes import Node, documents

_YAML_SUFFIXES = (".yaml", ".yml", ".json")
_YAML = r"(?:[ \t]*(?:#.*)?\n)*[ \t]*(?:---|\{\s*\"|[\"']?[\w.-]+[\"']?[ \t]*:(?:\s|$))"
_PARSER_LINE = r"(?im)^[^#\n]*tool.?call.?parser.*(?:\n\s*value:.*)?"
_TEMPLATE, _UNRENDERED = r"\$?\{\{[^{}]*\}\}", Text.unknown("{{...}}")
PROC = Path("/proc")


@dataclass(frozen=True)
class Target:
    """With no file, command or process id, the target is every running server."""

    file: Path | None = None
    command: str | None = None
    pid: int | None = None
    engine: Engine | None = None

    def launches(self, files: Files) -> list[Launch]:
        """Return one launch for each path that leads to a server, so several may be alike."""
        engines = {e: e.facts.launcher for e in installed().engines.values() if e.facts}
        if self.engine and self.engine not in engines:
            raise UsageError(f"The plugin of {self.engine.name} does not say how it is launched.")
        finder = Finder(files, engines, self.engine)
        what, each_found = self._read(finder)
        try:
            with limits.bounded() if what else nullcontext():
                found = list(islice(each_found, limits.MAX_SERVERS + 1))
        except RecursionError:  # nested functions, each within its own limit
            raise UsageError(f"{what} is nested too deeply; give the server's --command.") from None
        if len(found) > limits.MAX_SERVERS:
            raise limits.past(f"{what} goes", limits.MAX_SERVERS, "ways to start a server")
        if wanted := [each for each in found if self.engine in (None, each.engine)]:
            return wanted
        names = " or ".join(each.name for each in ([self.engine] if self.engine else engines))
        if not what:
            raise UsageError(f"No {names} server is running here; give a file, --command or --url.")
        if found:
            other = found[0].engine.name
            raise UsageError(f"{what} launches {other}, not {names}; check --engine.")
        stray = "".join(f", though {each} has a parser flag" for each in unchecked(files, [])[:1])
        raise UsageError(
            f"{what} starts no {names} server that can be found without running it{stray}; "
            "give the script that starts it, its --command or --pid, or the --engine."
        )

    def _read(self, finder: Finder) -> tuple[str, Iterator[Launch]]:
        if self.file:
            return str(self.file), _in_file(self.file, finder)
        if self.command is not None:
            return "The command", finder.in_script(finder.files.given(self.command), here())
        if self.pid is not None:
            return f"Process {self.pid}", finder.launches(process(self.pid))
        return "", _running(finder)


def unchecked(files: Files, launches: list[Launch]) -> list[str]:
    """Return where the given file has a tool parser flag that is no part of these launches."""
    texts = (w.text for each in launches for flag in each.flags for w in (flag.word, *flag.values))
    used = {(text.start.source, text.start.start) for text in texts if text.start}
    name = next(iter(files.on_disk), "")
    lines = islice(re.finditer(_PARSER_LINE, files[name].content if name else ""), 100)
    stray = (m for m in lines if not any(s == name and m.start() <= at < m.end() for s, at in used))
    return [files.where(Span(name, *line.span())) for line in stray]


def _in_file(given: Path, finder: Finder) -> Iterator[Launch]:
    path = given if os.access(given, os.F_OK) else systemd.find_unit(str(given)) or given
    if " -" in str(path) and not os.access(path, os.F_OK):  # it may hold a key, so is not repeated
        raise UsageError("There is no such file; give a command line with --command.")
    files, text = finder.files, finder.files.read(path)
    is_script = text.value.startswith("#!") or path.suffix in (".sh", ".bash")
    if not is_script and re.match(containers.DOCKERFILE, text.value[:4000]):
        yield from finder.in_container(containers.built(text, path, files))
    elif not is_script and (path.suffix == ".service" or re.search(systemd.UNIT, text.value)):
        name = given.name.partition(".service")[0] if ".service" in given.name else given.name
        for command in systemd.commands(path, f"{name}.service", files):
            yield from finder.launches(command)
    elif not is_script and (path.suffix in _YAML_SUFFIXES or re.match(_YAML, text.value)):
        yield from _in_yaml(text, path, finder)
    else:
        runs = [str(path.absolute())] if os.access(path, os.X_OK) else ["bash", str(path)]
        runs = ["sbatch", str(path)] if "\n#SBATCH " in text.value else runs
        context = here(path.parent, restart=shlex.join(runs))
        if files[os.path.realpath(path)].content.startswith("\ufeff"):
            context = context.with_note(f"{path} begins with a BOM, which a shell may not accept.")
        yield from finder.in_script(text, context, *words_of([str(path.absolute())]))


def _in_yaml(text: Text, path: Path, finder: Finder) -> Iterable[Launch]:
    roots = documents(text, finder.files, lambda each: each.sub(_TEMPLATE, lambda _: _UNRENDERED))
    roots = [each for root in roots for each in root["items"].items or [root]]
    if any(root["services"].pairs and not root["kind"] for root in roots):
        return docker_compose.launches(path, finder)
    if roots and (engine := _config_engine(roots[0], path, finder)):
        context = replace(here(path.parent), variables={}).activated(None)
        return [read_config(Launch(engine, context, ()), roots[0])]
    return manifests.launches(roots, path, finder)


def _config_engine(root: Node, path: Path, finder: Finder) -> Engine | None:
    """If this is an engine's own config file, work out from its keys which engine's."""
    keys = {f"--{key.replace('_', '-')}" for key in root.pairs if not root[key].pairs}
    own = {
        engine: keys & {*parser_flags(each), *each.model_flags, *each.telltale_flags}
        for engine, each in finder.engines.items()
    }
    known = set[str]().union(*own.values())
    if not known or any(re.fullmatch(OF_PLATFORMS, key) or not plain(key) for key in root.pairs):
        return None
    sure = [finder.requested] if finder.requested else [e for e in own if own[e] == known]
    if len(sure) != 1:
        raise UsageError(
            f"{path} could be the config file of {' or '.join(each.name for each in own)}; "
            "say which with --engine, or give the launch that names it."
        )
    return sure[0]


def _running(finder: Finder) -> Iterator[Launch]:
    if not PROC.is_dir():
        raise UsageError("Processes can be read only on Linux; give a file, --command or --url.")
    found: dict[int, tuple[int, Launch]] = {}
    for pid in sorted(int(each.name) for each in PROC.iterdir() if each.name.isdecimal()):
        with suppress(UsageError, OSError):  # the process has ended
            command = process(pid)
            if launch := finder.direct(command.words, command.context):
                status = (PROC / str(pid) / "stat").read_bytes().rpartition(b")")[2]
                found[pid] = int(status.split()[1]), launch
    # A forked worker has its parent's command line, so report only the parent.
    yield from (launch for parent, launch in found.values() if parent not in found)


def process(pid: int) -> Command:
    folder = PROC / str(pid)
    try:
        arguments = _strings(folder / "cmdline")
    except OSError:
        raise UsageError(f"There is no process {pid} that you can read; check --pid.") from None
    context = Context(label=f"process {pid}")
    try:
        pairs = (each.partition("=") for each in _strings(folder / "environ"))
        context = context.with_variables({name: Text.of(value) for name, _, value in pairs})
        context = context.with_folder(str((folder / "cwd").readlink()))
        # A process in a container has its own root, which /proc shows.
        if not (folder / "root").samefile("/"):
            context = replace(context, mounts={"/": folder / "root"})
    except OSError:
        what = f"the environment of process {pid} (run as its user)"
        context = context.activated(None).with_unread(what)
    with suppress(OSError):
        groups = _strings(folder / "cgroup")[0]
        if unit := re.search(r"(?m)/(?!user@)([\w@.:-]+\.service)$", groups):
            control = "systemctl --user" if "/user@" in groups else "sudo systemctl"
            context = replace(context, restart=f"{control} restart {unit[1]}")
    return Command(words_of(arguments), context)


def _strings(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).rstrip("\0").split("\0")
