"""Reads the containers of Kubernetes manifests, in any kind of workload."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from toolgraft_tools.doctor.launch.containers import Container
from toolgraft_tools.doctor.launch.context import Context
from toolgraft_tools.doctor.launch.text import Text, Word
from toolgraft_tools.doctor.launch.yaml_nodes import Node

ConfigMaps = Mapping[str, Mapping[str, Node]]


def containers(documents: list[Node], path: Path) -> Iterator[Container]:
    resources = [each for document in documents for each in document["items"].items() or [document]]
    config_maps = {
        each["metadata"]["name"].value: each["data"].mapping()
        for each in resources
        if each["kind"].value == "ConfigMap"
    }
    for resource in resources:
        kind, name = resource["kind"].value, resource["metadata"]["name"].value
        verb = ["replace", "--force"] if kind in ("Pod", "Job") else ["apply"]
        restart = shlex.join(["kubectl", *verb, "-f", str(path)])
        if kind in ("Deployment", "StatefulSet", "DaemonSet") and config_maps:
            # Changing only a ConfigMap does not restart the pods.
            space = resource["metadata"]["namespace"].value
            words = ["kubectl", "rollout", "restart", f"{kind.lower()}/{name}"]
            restart += " && " + shlex.join([*words, *(["-n", space] if space else [])])
        for pod in _pods(resource, set()):
            for spec in pod["containers"].items():
                label = f"container {spec['name'].value} of {kind} {name}"
                context = Context(
                    mounts=dict(_mounts(spec, pod, config_maps)),
                    image=spec["image"].value,
                    adds_packages=bool(pod["initContainers"]),
                    label=label,
                    restart=restart,
                )
                context = _with_variables(
                    context.with_folder(spec["workingDir"].value), spec, config_maps
                )
                command = _words(spec["command"], context) or None
                yield Container(context, command, _words(spec["args"], context))


def _pods(node: Node, seen: set[int]) -> Iterator[Node]:
    """Find pod specs at any depth. `seen` keeps YAML aliases from multiplying the work."""
    if node.is_scalar or id(node.node) in seen:
        return
    seen.add(id(node.node))
    if node["containers"].is_list:
        yield node
        return
    for child in (*node.items(), *node.mapping().values()):
        with node.files.step(child.raw[:1]):
            pods = list(_pods(child, seen))
        yield from pods


def _mounts(spec: Node, pod: Node, config_maps: ConfigMaps) -> Iterator[tuple[str, Text]]:
    volumes = {each["name"].value: each["configMap"] for each in pod["volumes"].items()}
    for mount in spec["volumeMounts"].items():
        if not (volume := volumes.get(mount["name"].value)):
            continue
        paths = {each["key"].value: each["path"].value for each in volume["items"].items()}
        point, only = mount["mountPath"].value, mount["subPath"].value
        for key, content in config_maps.get(volume["name"].value, {}).items():
            if only in ("", paths.get(key, key)):
                yield point if only else posixpath.join(point, paths.get(key, key)), content.text


def _with_variables(context: Context, spec: Node, config_maps: ConfigMaps) -> Context:
    for source in spec["envFrom"].items():
        name, prefix = source["configMapRef"]["name"].value, source["prefix"].value
        if name in config_maps:
            context = context.with_variables(
                {prefix + k: v.text for k, v in config_maps[name].items()}
            )
        elif name:
            context = context.with_unread(f"the ConfigMap {name}")
    for variable in spec["env"].items():
        name, reference = variable["name"].value, variable["valueFrom"]["configMapKeyRef"]
        if node := config_maps.get(reference["name"].value, {}).get(reference["key"].value):
            value = node.text
        else:
            is_given = not variable["valueFrom"]
            value = _expanded(variable["value"].text, context) if is_given else Text.unknown(name)
        context = context.with_variables({name: value})
    return context


def _words(node: Node, context: Context) -> list[Word]:
    if node and not node.is_list:
        raise node.files.error(
            node.raw, "Kubernetes needs `command` and `args` to be lists, with one word per item"
        )
    words = (item.word(node.style) for item in node.items())
    return [replace(word, text=_expanded(word.text, context)) for word in words]


def _expanded(text: Text, context: Context) -> Text:
    def value_of(match: re.Match[str]) -> Text:
        if not match[1]:
            return Text.of("$")
        # Kubernetes leaves an unset reference as it is, and it may be a shell's `$(command)`.
        is_variable = match[1].isupper()
        absent = Text.unknown(f"({match[1]})") if is_variable else text.group(match)
        return context.variables.get(match[1], absent)

    return text.expand(r"\$\$|\$\(([\w.-]+)\)", value_of)
