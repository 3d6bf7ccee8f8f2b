"""Reads the services of a Docker Compose file."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from toolgraft_tools.doctor.launch.arguments import Launch
from toolgraft_tools.doctor.launch.containers import Container, mounted
from toolgraft_tools.doctor.launch.context import Context, here
from toolgraft_tools.doctor.launch.expansion import assignments, interpolate, split
from toolgraft_tools.doctor.launch.finder import Finder
from toolgraft_tools.doctor.launch.manifests import Reader, with_variables
from toolgraft_tools.doctor.launch.text import Files
from toolgraft_tools.doctor.launch.yaml_nodes import Node, documents

# Compose takes the first file that exists of each list, whatever the other's suffix.
_BASES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_OVERRIDES = [f"{a}compose.override.{b}" for a in ("", "docker-") for b in ("yml", "yaml")]


def launches(path: Path, finder: Finder) -> Iterator[Launch]:
    host, files, paths = here(path.parent), finder.files, [path]
    host = replace(host, folders=host.folders[:1])
    if (dotenv := host.read(files, ".env")) is not None:
        own = assignments(dotenv, lambda text, own: interpolate(text, {**own, **host.variables}))
        host = replace(host, variables={**own, **host.variables})  # the shell's come first
    listed = [path.parent / each for each in host.get("COMPOSE_FILE").split(":") if each]
    if path.name in (*_BASES, *_OVERRIDES):
        for names in (each for each in (_BASES, _OVERRIDES) if path.name not in each):
            paths += [path.with_name(n) for n in names if path.with_name(n).is_file()][:1]
        paths.sort(key=lambda each: each.name in _OVERRIDES)
    paths = (listed if path in listed else [path]) if listed else paths

    def load(name: Path | str) -> list[Node]:
        text = files.read(Path(host.folders[0], name))
        return documents(text, files, partial(interpolate, variables=host.variables))

    roots = [root for each in paths for root in load(each.absolute())]
    options = [word for each in paths for word in ("-f", str(each))]
    for name in dict.fromkeys(name for root in roots for name in root["services"].pairs):
        layers = [each for root in roots for each in _layers(root, name, load, files)]
        restart = shlex.join(["docker", "compose", *options, "up", "-d", "--force-recreate", name])
        inner = Context(mounts={}, label=f"service {name}", restart=restart)
        if any(root["include"] for root in roots):
            inner = inner.with_note("The files under `include` were not read; check each of them.")
        yield from _service(layers, inner, host, finder)


def _layers(root: Node, name: str, load: Callable[[str], list[Node]], files: Files) -> list[Node]:
    """Return the services that this one extends, followed by the service itself."""
    service = root["services"][name]
    if not (base := service["extends"]):
        return [service]
    with files.step(base.raw):
        root = next(iter(load(base["file"].text.value)), root) if base["file"] else root
        bases = _layers(root, base.value or base["service"].value, load, files)
    files.shared[bases[-1].raw.span] = "it is in a service that another extends"
    return [*bases, service]


def _service(layers: list[Node], inner: Context, host: Context, finder: Finder) -> list[Launch]:
    files, variables = finder.files, dict(host.variables)

    def merged(key: str) -> list[Node]:
        nodes: list[Node] = []
        for node in (layer[key] for layer in layers if layer[key].raw):
            nodes = [*nodes, node] if node.tag not in ("!override", "!reset") else [node]
        return [each for each in nodes if each.tag != "!reset"]

    def items(key: str) -> list[Node]:
        return [item for node in merged(key) if node for item in node.items or [node]]

    keys = "image", "working_dir", "entrypoint", "command"
    image, folder, entrypoint, command = ([Node(), *merged(key)][-1] for key in keys)
    # With `build`, the image is only the name that the result gets.
    inner = replace(inner, image=image.text.value, adds_packages=bool(merged("build")))
    for item in items("volumes"):
        parts = item.text.value.split(":") if item.value else []
        parts += [item["source"].text.value, item["target"].text.value]
        inner = mounted(inner, host, *parts[:2])
    for item in items("env_file"):
        name = (item["path"] or item).text.value
        if (text := host.read(files, name)) is not None:
            found = assignments(text, lambda text, own: interpolate(text, variables | own))
            inner = inner.with_variables(found)
        elif item["required"].value.lower() != "false":
            inner = inner.with_unread(name)
    for node in merged("environment"):
        inner = with_variables(inner, node, variables, {})
    program, arguments = (
        [item.word(node.style) for item in node.items] or split(node.text, files)
        for node in (entrypoint, command)
    )
    inner = inner.with_folder(folder.text.value)
    container = Container(inner, program if entrypoint.raw else None, arguments)
    if (started := list(finder.in_container(container))) or program or arguments:
        return started
    return Reader(finder, {}).supplied(inner, [], dict(inner.variables), [layers[-1]])
