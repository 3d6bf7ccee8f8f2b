"""Checks the launch commands in an engine's docs and recipes, and prints the errors by code.

python tests/bench/doctor_lines.py ENGINE==VERSION FOLDER...

It reads Markdown, and the strings in YAML and JSON. Each distinct command is checked alone, without
the lines around it, and with no variables set.
"""

import json
import os
import re
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

import yaml

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft_tools.doctor.launch.target import Target
from toolgraft_tools.doctor.launch_report import check_launches

LOADERS = {".md": str, ".json": json.loads, ".yaml": yaml.compose}
# A line ends at a line break that is neither escaped nor quoted. Prose has a backtick before it.
COMMAND = re.compile(
    r"""^[^#`|"'\n]*(?:vllm serve|sglang serve|-m sglang\.launch_server)\s"""
    r"""(?:\\.|'[^'`]*'|"(?:\\.|[^"\\`])*"|(?<=\s)#[^\n]*|[^\n`])*""",
    re.MULTILINE | re.DOTALL,
)


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, yaml.Node):
        yield from strings(value.value)
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)


def commands(folders):
    for file in sorted(file for folder in folders for file in folder.rglob("*")):
        if file.suffix in LOADERS and "serve" in (text := file.read_text("utf-8")):
            for string in strings(LOADERS[file.suffix](text)):
                yield from ((file, command) for command in COMMAND.findall(string))


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("release", type=installed().release)
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    os.environ.clear()
    found = {}
    for file, command in commands(arguments.folders):
        found[" ".join(command.replace("\\\n", " ").split())] = file, command
    counts = Counter(found=len(found))
    for line, (file, command) in found.items():
        try:
            report = check_launches(Target(command=command), arguments.release.version, None, False)
            servers, problems = report.servers, report.problems
        except UsageError as error:
            servers, problems = [], [str(error)]
        errors = [f for server in servers for f in server.findings if f.severity == "error"]
        counts["checked" if servers else "not readable"] += 1
        counts["of a known format"] += any(server.format for server in servers)
        counts["with parser flags"] += bool(servers and re.search(r"(call|reasoning).parser", line))
        counts["with an error"] += bool(errors)
        counts.update({f"[{each.code}]" for each in errors})
        if messages := [*problems, *(f"[{each.code}] {each.problem}" for each in errors)]:
            print(f"{file}: {line}", *messages, sep="\n    ")
    print(*(f"{count:5} {what}" for what, count in counts.items()), sep="\n")


if __name__ == "__main__":
    main()
