"""Finds servers anywhere in YAML or JSON, with no knowledge of a platform but its spellings.

A mapping is a server if it has a command that starts one. Failing that, the platform supplies the
command, and the server is the innermost mapping with an engine's flags, as arguments or as keys.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from toolgraft.catalog import Engine
from toolgraft_tools.doctor.launch import limits, spellings
from toolgraft_tools.doctor.launch.arguments import Launch, read_arguments
from toolgraft_tools.doctor.launch.containers import NOT_A_PROGRAM, Container
from toolgraft_tools.doctor.launch.context import FOLLOWS, Command, Context
from toolgraft_tools.doctor.launch.expansion import interpolate, split
from toolgraft_tools.doctor.launch.finder import Finder
from toolgraft_tools.doctor.launch.spellings import Settings, completed, entries, plain, under
from toolgraft_tools.doctor.launch.text import Text, Word, joined, words_of
from toolgraft_tools.doctor.launch.yaml_nodes import Node, documents


def launches(roots: list[Node], path: Path, finder: Finder) -> list[Launch]:
    signs = "|".join(["(?i)serve|parser|model|config", *(each.name for each in finder.engines)])
    maps = [each for each in roots if each["kind"].value == "ConfigMap"]
    reader = Reader(finder, {each["metadata"]["name"].value: each["data"] for each in maps})
    # A ConfigMap is read as part of the pod that uses it, if that is in the file.
    for group in ([each for each in roots if each not in maps], maps):
        likely = (root for root in group if re.search(signs, root.raw.value))
        if found := [each for root in likely for each in reader.resource(root, path)]:
            break
    return found


@dataclass(frozen=True)
class Reader:
    """In its methods, `scope` has the mappings around a node, the innermost first."""

    finder: Finder
    config_maps: dict[str, Node]

    def resource(self, root: Node, path: Path) -> list[Launch]:
        kind, name = root["kind"].value, root["metadata"]["name"].value
        if not kind:  # we do not know how this platform installs packages
            adds_packages = "toolgraft" in root.raw.value
            return self._walk(root, Context(mounts={}, adds_packages=adds_packages), [])
        verb = ["replace", "--force"] if kind in ("Pod", "Job") else ["apply"]
        restart = shlex.join(["kubectl", *verb, "-f", str(path)])
        if kind in ("Deployment", "StatefulSet", "DaemonSet") and self.config_maps:
            # Changing only a ConfigMap does not restart the pods.
            space = root["metadata"]["namespace"].value
            words = ["kubectl", "rollout", "restart", f"{kind.lower()}/{name}"]
            restart += " && " + shlex.join(words + ["-n", space] * bool(space))
        return self._walk(root, Context(mounts={}, label=f"{kind} {name}", restart=restart), [])

    def _walk(self, node: Node, context: Context, scope: list[Node]) -> list[Launch]:
        limits.spend()
        if "false" in (node["enabled"].value, node["create"].value):
            return []
        if node.pairs:
            return self._mapping(context, [node, *scope])
        if found := self._commands(node, context):
            return [completed(each, {}, scope) for each in found]
        return [each for item in node.items for each in self._walk(item, context, scope)]

    def _commands(self, node: Node, context: Context) -> list[Launch]:
        """Read a script, the lines of one, or a list of words, if it names a server's program."""
        parts, finder = node.items or [node], self.finder
        if "```" in node.value or not finder.names_program(" ".join(p.value for p in parts)):
            return []
        if node.value or any(finder.names_program(p.value) and " " in p.value for p in parts):
            return list(finder.in_script(joined((each.text for each in parts), "\n"), context))
        return list(finder.launches(Command(self._words([node], context), context)))

    def _mapping(self, outer: Context, scope: list[Node]) -> list[Launch]:
        node, context, inner = scope[0], _entered(outer, scope, self.config_maps), list[Launch]()
        if scope[1:] and node in scope[1]["containers"].items and scope[-1]["kind"]:
            context = replace(context, label=f"container {node['name'].value} of {outer.label}")
            if node["command"].value or node["args"].value:
                problem = "Kubernetes needs `command` and `args` to be lists, one word per item"
                raise self.finder.files.error(node.raw, problem)
        lists = under(node, spellings.ARGUMENTS)
        program = [*under(node, "entrypoint"), *under(node, spellings.COMMAND)]
        written = [each for each in (*program, *lists) if each.items or each.value]
        is_script = len(written) == 1 and self.finder.names_program(written[0].value)
        words = [] if is_script else self._words(written, context)
        has_program = any(program) and words and not re.fullmatch(NOT_A_PROGRAM, words[0].value)
        if words:
            container = Container(context, [] if has_program else None, words)
            found = list(self.finder.in_container(container))
            if found and (has_program or found[0].model or found[0].unread_config):
                return [completed(each, spellings.settings(node), scope) for each in found]
        for key, child in entries(node):
            if re.fullmatch(spellings.ENVIRONMENT, key):
                continue
            doubt = FOLLOWS if re.fullmatch(spellings.FOLLOWER, key) else context.doubt
            is_yaml = re.search(r"config(v\d)?$|ya?ml$", key) and "\n" in child.value.strip()
            for each in documents(child.text, self.finder.files) if is_yaml else [child]:
                inner += self._walk(each, replace(context, doubt=doubt), scope)
        if has_program or is_script or any(each.has_parsers for each in inner):
            return inner
        own = {k: v for k, v in context.variables.items() if outer.variables.get(k) is not v}
        found = self.supplied(context, words, own, scope)
        return found if not inner or any(each.has_parsers for each in found) else inner

    def supplied(
        self, context: Context, words: list[Word], own: Settings, scope: list[Node]
    ) -> list[Launch]:
        """Read a server whose program the platform or image supplies. `own` are its variables."""
        settings, files = spellings.settings(scope[0]), self.finder.files
        if any(re.search("(?i)(call|reasoning).?parser", k + v.value) for k, v in own.items()):
            settings |= {plain(name): value for name, value in own.items()}
            words = words + [w for k in own if re.search("ARGS$", k) for w in split(own[k], files)]
        keys = {*settings, *(plain(word.value.partition("=")[0]) for word in words)}
        has_parsers = any(key.endswith(("toolcallparser", "reasoningparser")) for key in keys)
        telling = [e for e, each in self.finder.engines.items() if keys & spellings.telling(each)]
        if not (has_parsers or telling or any(re.fullmatch(spellings.WEIGHTS, k) for k in keys)):
            return []
        if not (engine := self._engine(context, scope, telling * has_parsers)):
            return []
        known, document = self.finder.engines[engine].platforms, scope[-1].raw.value
        if spellings.INHERITS in document or not any(re.search(each, document) for each in known):
            context = replace(context, doubt="The platform writes the command, and may add flags.")
        launch = read_arguments(engine, [*words_of([""]), *words], 1, context, files)
        launch = completed(launch, settings, scope)
        return [launch] if launch.model or has_parsers else []

    def _engine(self, context: Context, scope: list[Node], telling: list[Engine]) -> Engine | None:
        """The engine is the one that the nearest text names, or that its platform runs."""
        engines = self.finder.engines
        texts = (re.sub(r"(?m)(^|\s)#.*", "", each.raw.value) for each in scope)
        for text in (context.image or "", " ".join(each.name for each in telling), *texts):
            usual = {e for e in engines for each in engines[e].platforms if re.search(each, text)}
            if len(named := {each for each in engines if each.name in text.lower()} or usual) == 1:
                return named.pop()
        return self.finder.requested

    def _words(self, nodes: list[Node], context: Context) -> list[Word]:
        words = []
        for node in nodes:
            items = (each.word(node.style) for each in node.items if not each.pairs)
            words += [replace(word, text=_expanded(word.text, context)) for word in items]
            words += split(node.text, self.finder.files)
        return words


def _entered(context: Context, scope: list[Node], config_maps: dict[str, Node]) -> Context:
    """Apply the mapping `scope[0]`. The rest of `scope` are the mappings around it."""
    node = scope[0]
    for image in under(node, spellings.IMAGE)[:1]:
        name, tag = image["repository"] or image, image["tag"] or node["tag"] or node["imageTag"]
        written = ":".join(each.text.value for each in (name, tag) if each)
        context = replace(context, image=written.removeprefix("docker:"))
    for folder in under(node, "work(ing)?dir"):
        context = context.with_folder(folder.text.value)
    for source in node["envFrom"].items:
        name, prefix = source["configMapRef"]["name"], source["prefix"].value
        if data := config_maps.get(name.value):
            context = context.with_variables({prefix + k: data[k].text for k in data.pairs})
        elif name:
            context = context.with_unread(f"the ConfigMap {name.value}")
    for each in under(node, spellings.ENVIRONMENT):
        context = with_variables(context, each, {}, config_maps)
    return replace(context, mounts={**context.mounts, **dict(_mounts(scope, config_maps))})


def with_variables(context: Context, node: Node, host: Settings, maps: dict[str, Node]) -> Context:
    """Read a mapping, or a list of NAME=VALUE or of objects. A name alone has the host's value."""
    for key, item in (*((None, each) for each in node.items), *node.pairs.values()):
        if key is not None:
            name, value = key.value, item.text if item.raw else None
        elif not item.pairs:
            name, value = item.value.partition("=")[0], item.text.partition("=")[1]
        elif source := item["valueFrom"]:
            reference, name = source["configMapKeyRef"], item["name"].value
            found = maps.get(reference["name"].value, Node())[reference["key"].value]
            value = found.text or Text.unknown(name)
        else:
            name, value = item["name"].value, _expanded(item["value"].text, context)
        if (value := host.get(name) if value is None else value) is not None:
            context = context.with_variables({name: value})
    return context


def _expanded(text: Text, context: Context) -> Text:
    """Expand `$(NAME)`. Kubernetes leaves an unset one as it is, which may be `$(command)`."""
    # Nomad expands `${NAME}` too. Kubernetes does not, but `envsubst` may fill in an unset one.
    braced = " " not in text.value and re.search(r"\$\{(\w+)", text.value)
    if braced and not (context.label and braced[1] in context.variables):
        return interpolate(text, context.variables)

    def value_of(match: re.Match[str]) -> Text:
        absent = Text.unknown(f"({match[1]})") if match[0].isupper() else text.group(match)
        return context.variables.get(match[1], absent) if match[1] else Text.of("$")

    return text.expand(r"\$\$|\$\(([\w.-]+)\)", value_of)


def _mounts(scope: list[Node], config_maps: dict[str, Node]) -> Iterator[tuple[str, Text | str]]:
    for mount in (each for node in under(scope[0], ".*volumemounts") for each in node.items):
        pod = next((each for each in scope if each["volumes"]), scope[-1])
        volumes = {each["name"].value: each["configMap"] for each in pod["volumes"].items}
        volume, point = volumes.get(mount["name"].value, Node()), mount["mountPath"].value
        paths = {each["key"].value: each["path"].value for each in volume["items"].items}
        if not (data := config_maps.get(volume["name"].value, Node())):
            yield point, pod.raw.value
        for key in data.pairs:
            if (only := mount["subPath"].value) in ("", paths.get(key, key)):
                yield point if only else posixpath.join(point, paths.get(key, key)), data[key].text
