"""Reads the services of a Docker Compose file."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from toolgraft_tools.doctor.launch.containers import Container, mounted
from toolgraft_tools.doctor.launch.context import Context, here
from toolgraft_tools.doctor.launch.expansion import assignments, interpolate, split
from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.text import Text, Word
from toolgraft_tools.doctor.launch.yaml_nodes import Node, documents

_DEFAULT_STEMS = ("compose", "docker-compose")


def containers(document: Node, path: Path, files: Files) -> Iterator[Container]:
    host, paths, roots = here(path.parent), [path], [document]
    host = replace(host, folders=host.folders[:1])
    if (dotenv := host.read(files, ".env")) is not None:
        own = assignments(
            dotenv, lambda text, found: interpolate(text, {**found, **host.variables})
        )
        # As in Compose, the shell's variables override those of `.env`.
        host = replace(host, variables={**own, **host.variables})
    override = path.with_suffix(f".override{path.suffix}")
    if path.stem in _DEFAULT_STEMS and override.is_file():
        paths.append(override)
        roots += documents(files.read(override), files)
    options = [word for each in paths for word in ("-f", str(each))]
    for name in dict.fromkeys(name for root in roots for name in root["services"].mapping()):
        layers = [each for root in roots for each in _layers(root, name, host, files)]
        restart = shlex.join(["docker", "compose", *options, "up", "-d", "--force-recreate", name])
        yield _Service(layers, host, files).container(f"service {name}", restart)


def _layers(root: Node, name: str, host: Context, files: Files) -> list[Node]:
    """Return the services that this one extends, followed by the service itself."""
    service = root["services"][name]
    if not (base := service["extends"]):
        return [service]
    with files.step(base.raw):
        if base["file"]:
            other = files.read(Path(host.absolute(base["file"].value)))
            root = next(iter(documents(other, files)), root)
        return [*_layers(root, base.value or base["service"].value, host, files), service]


@dataclass(frozen=True)
class _Service:
    layers: list[Node]
    host: Context
    files: Files

    def container(self, label: str, restart: str) -> Container:
        image = self._text(self._last("image")).value
        # With `build`, the image is only the name that the result gets.
        inner = Context(mounts={}, image=image, label=label, restart=restart)
        inner = replace(inner, adds_packages=bool(self._last("build")))
        for item in self._all("volumes"):
            source, target, *_ = *self._text(item).value.split(":"), ""
            if not item.is_scalar:
                source, target = self._text(item["source"]).value, self._text(item["target"]).value
            inner = mounted(inner, self.host, source, target)
        inner = self._with_variables(inner.with_folder(self._text(self._last("working_dir")).value))
        entrypoint = self._last("entrypoint")
        return Container(
            inner,
            self._words(entrypoint) if entrypoint else None,
            self._words(self._last("command")),
        )

    def _with_variables(self, inner: Context) -> Context:
        for item in self._all("env_file"):
            name = self._text(item if item.is_scalar else item["path"]).value
            if (text := self.host.read(self.files, name)) is not None:
                inner = inner.with_variables(assignments(text, self._interpolate))
            elif item["required"].value.lower() != "false":
                inner = inner.with_unread(name)
        for node in (layer["environment"] for layer in self.layers):
            pairs = [self._text(item).partition("=") for item in node.items()]
            pairs += [
                (key.text, self._text(value) if value else None) for key, value in node.pairs()
            ]
            for key, value in pairs:
                value = self.host.variables.get(key.value) if value is None else value
                inner = inner if value is None else inner.with_variables({key.value: value})
        return inner

    def _last(self, key: str) -> Node:
        return next((each[key] for each in reversed(self.layers) if each[key]), self.layers[0][key])

    def _all(self, key: str) -> list[Node]:
        nodes = (layer[key] for layer in self.layers if layer[key])
        return [item for node in nodes for item in ([node] if node.is_scalar else node.items())]

    def _text(self, node: Node) -> Text:
        return interpolate(node.text, self.host.variables)

    def _interpolate(self, text: Text, earlier: Mapping[str, Text]) -> Text:
        return interpolate(text, {**self.host.variables, **earlier})

    def _words(self, node: Node) -> list[Word]:
        if node.is_list:
            return [replace(item.word(node.style), text=self._text(item)) for item in node.items()]
        return split(self._text(node), self.files)
