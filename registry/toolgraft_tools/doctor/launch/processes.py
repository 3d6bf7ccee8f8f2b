"""Reads running processes from Linux's /proc."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.launch.context import Command, Context
from toolgraft_tools.doctor.launch.text import Text, words_of

PROC = Path("/proc")


def running() -> list[int]:
    if not PROC.is_dir():
        raise UsageError("Processes can be read only on Linux; give a file, --command or --url.")
    return sorted(int(each.name) for each in PROC.iterdir() if each.name.isdecimal())


def command(pid: int) -> Command:
    folder = PROC / str(pid)
    try:
        arguments = _strings(folder / "cmdline")
    except OSError:
        raise UsageError(f"There is no process {pid} that you can read; check --pid.") from None
    context = Context(label=f"process {pid}", restart=_restart(folder))
    try:
        pairs = (each.partition("=") for each in _strings(folder / "environ"))
        context = context.with_variables({name: Text.of(value) for name, _, value in pairs})
        context = context.with_folder(str((folder / "cwd").readlink()))
        # A process in a container has its own root, which /proc shows.
        if not (folder / "root").samefile("/"):
            context = replace(context, mounts={"/": folder / "root"})
    except OSError:
        hidden = context.activated(None)
        context = hidden.with_unread(f"the environment of process {pid} (run as its user)")
    return Command(words_of(arguments), context)


def parent(pid: int) -> int | None:
    with suppress(OSError, ValueError, IndexError):
        return int((PROC / str(pid) / "stat").read_bytes().rpartition(b")")[2].split()[1])
    return None


def _strings(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).rstrip("\0").split("\0")


def _restart(folder: Path) -> str | None:
    with suppress(OSError):
        groups = os.fsdecode((folder / "cgroup").read_bytes())
        if unit := re.search(r"(?m)/([\w@.:-]+\.service)$", groups):
            control = "systemctl --user" if "/user@" in groups else "sudo systemctl"
            return f"{control} restart {unit[1]}"
    return None
