"""Finds the launches in what the user pointed the doctor at: a file, a command or a process."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.catalog import Engine, Launcher
from toolgraft_tools.doctor.launch import docker_compose, kubernetes, processes, systemd
from toolgraft_tools.doctor.launch.arguments import Launch, parser_flags, read_config
from toolgraft_tools.doctor.launch.context import here
from toolgraft_tools.doctor.launch.finder import Finder
from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.text import Text
from toolgraft_tools.doctor.launch.yaml_nodes import Node, documents

COMMAND = "the command"
_YAML = r"(?:[ \t]*(?:#.*)?\n)*[ \t]*(?:---|\{\s*\"|[\"']?[\w.-]+[\"']?[ \t]*:(?:\s|$))"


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
            found = list(each_found)
        except RecursionError:  # nested functions, each within its own limit
            raise UsageError(f"{what} is nested too deeply; give the server's --command.") from None
        if wanted := [each for each in found if self.engine in (None, each.engine)]:
            return wanted
        names = " or ".join(each.name for each in ([self.engine] if self.engine else engines))
        if not what:
            raise UsageError(f"No {names} server is running here; give a file, --command or --url.")
        if found:
            raise UsageError(
                f"{what} launches {found[0].engine.name}, not {names}; check --engine."
            )
        raise UsageError(
            f"{what} starts no {names} server that can be found without running it; "
            "give the script that starts it, its --command or --pid, or the --engine."
        )

    def _read(self, finder: Finder) -> tuple[str, Iterator[Launch]]:
        if self.file:
            return str(self.file), _in_file(self.file, finder)
        if self.command is not None:
            return "The command", finder.in_script(
                finder.files.given(COMMAND, self.command), here()
            )
        if self.pid is not None:
            return f"Process {self.pid}", finder.launches(processes.command(self.pid))
        return "", _running(finder)


def _in_file(given: Path, finder: Finder) -> Iterator[Launch]:
    path = given if os.access(given, os.F_OK) else systemd.find_unit(str(given)) or given
    if " -" in str(path) and not os.access(path, os.F_OK):  # it may hold a key, so is not repeated
        raise UsageError("There is no such file; give a command line with --command.")
    files, text = finder.files, finder.files.read(path)
    is_script = text.value.startswith("#!") or path.suffix in (".sh", ".bash")
    if not is_script and (path.suffix == ".service" or systemd.is_unit(text)):
        name = given.name.partition(".service")[0] if ".service" in given.name else given.name
        for command in systemd.commands(path, f"{name}.service", files):
            yield from finder.launches(command)
    elif not is_script and (
        path.suffix in (".yaml", ".yml", ".json") or re.match(_YAML, text.value)
    ):
        yield from _in_yaml(text, path, finder)
    else:
        runs = [str(path.absolute())] if os.access(path, os.X_OK) else ["bash", str(path)]
        context = here(path.parent, restart=shlex.join(runs))
        if re.match("\ufeff|.*\r\n", files[os.path.realpath(path)].content):
            context = context.with_note(f"{path} has Windows line ends or a BOM; a shell may fail.")
        yield from finder.in_script(text, context, str(path.absolute()))


def _in_yaml(text: Text, path: Path, finder: Finder) -> Iterator[Launch]:
    roots = [each for each in documents(text, finder.files) if each]
    if any(root["kind"] for root in roots):
        containers = list(kubernetes.containers(roots, path))
    elif any(root["services"] for root in roots):
        containers = [
            c for root in roots for c in docker_compose.containers(root, path, finder.files)
        ]
    else:
        containers = []
        if roots and (engine := _config_engine(roots[0], path, finder)):
            context = here(path.parent)
            yield read_config(engine, roots[0], replace(context, variables={}).activated(None))
    for container in containers:
        yield from finder.in_container(container)


def _config_engine(root: Node, path: Path, finder: Finder) -> Engine | None:
    """Work out from its keys which engine a config file is for."""
    keys = {f"--{key.replace('_', '-')}" for key in root.mapping()}
    owners = {
        key: [engine for engine, launcher in finder.engines.items() if key in _flags(launcher)]
        for key in keys
    }
    if not any(owners.values()):
        return None
    sure = {engines[0] for engines in owners.values() if len(engines) == 1}
    if finder.requested or len(sure) == 1:
        return finder.requested or sure.pop()
    raise UsageError(
        f"{path} could be the config file of {' or '.join(each.name for each in finder.engines)}; "
        "say which with --engine, or give the launch that names it."
    )


def _flags(launcher: Launcher) -> tuple[str, ...]:
    return (*parser_flags(launcher), *launcher.model_flags, *launcher.telltale_flags)


def _running(finder: Finder) -> Iterator[Launch]:
    found: dict[int, Launch] = {}
    for pid in processes.running():
        with suppress(UsageError):  # the process has ended
            command = processes.command(pid)
            if launch := finder.direct(command.words, command.context):
                found[pid] = launch
    # A forked worker has its parent's command line, so report only the parent.
    yield from (launch for pid, launch in found.items() if processes.parent(pid) not in found)
