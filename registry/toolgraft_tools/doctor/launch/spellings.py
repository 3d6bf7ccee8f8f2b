"""How platforms spell the parts of a launch. Keys are matched as `plain` gives them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from toolgraft._registry import installed
from toolgraft.catalog import Launcher
from toolgraft_tools.doctor.launch.arguments import Flag, Launch, parser_flags
from toolgraft_tools.doctor.launch.text import Text, Word
from toolgraft_tools.doctor.launch.yaml_nodes import Node

COMMAND = "command|cmd"
_KIND = "(engine|server|serving|runtime|launch|container)?(extra|additional|custom)?"
ARGUMENTS = f"{_KIND}(args|arguments|flags)"
SETTINGS = (
    f"{_KIND}(args|arguments|flags|kwargs|options|params|parameters|config|settings)"
    "|model(artifacts|loadingconfig|config|spec|source)?"
)
"""Mappings whose entries belong to the same server as their neighbors."""
ENVIRONMENT = "(extra)?env(s|vars|ironment|ironmentvariables)?"
IMAGE = "image(id|uri)?|repository"
WEIGHTS = ".*(model(source|url|uri|path|repo|repoid)|storageuri|hfmodel(id)?)"
MODEL = "(.*model)?model(id|name)?|(sm|option)model(id|name)?"
"""Less sure than `WEIGHTS`, because it may be only the name that clients use."""
MOUNTED_MODEL = "/mnt/models/?|/opt/ml/model/?"
IGNORED = "meta(data)?|status|description|notes?|.*probe|healthcheck|initcont.*|setup|specul.*"
OF_PLATFORMS = f"kind|run|{COMMAND}|{IMAGE}|(\\w+_)?args|.*[A-Z].*"
"""Keys, as written, which show that a file is not an engine's own config file."""
INHERITS = "baseRefs"
FOLLOWER = "worker|workertemplate|prefill"
"""Parts of a deployment whose servers may have no clients of their own."""

# NVIDIA Dynamo runs the engine as a worker, and parses the output itself.
DYNAMO_MODULE = "dynamo.{engine}"
DYNAMO_FLAGS = {"tool": "--dyn-tool-call-parser", "reasoning": "--dyn-reasoning-parser"}
DYNAMO_TEMPLATE = "--custom-jinja-template"

Settings = dict[str, Text]


def plain(key: str) -> str:
    """Return it in lower case, without separators or the name of an engine."""
    return re.sub("|".join(["[-_.]", *installed().engines]), "", key.lower())


def under(node: Node, spelling: str) -> list[Node]:
    return [child for key, child in entries(node) if re.fullmatch(spelling, key)]


def entries(node: Node, prefix: str = "") -> Iterator[tuple[str, Node]]:
    """Yield keys and values, with settings flattened. `model: {uri: ...}` gives `modeluri`."""
    for key, child in ((plain(key), node[key]) for key in node.pairs):
        if child.pairs and re.fullmatch(SETTINGS, key):
            yield from entries(child, "model" * key.startswith("model"))
        elif not re.fullmatch(IGNORED, key):
            yield prefix * bool(re.fullmatch("ur[il]|path|source|repo|id|name", key)) + key, child


def settings(node: Node) -> Settings:
    return {key: each.text for key, each in entries(node) if re.fullmatch(".{1,2000}", each.value)}


def telling(launcher: Launcher) -> set[str]:
    return {plain(each) for each in (*launcher.telltale_flags, launcher.tool_switch) if each}


def completed(launch: Launch, given: Settings, scope: list[Node]) -> Launch:
    """Add the flags that are written as keys, and the model that the platform passes or mounts."""
    launcher, flags, model = launch.launcher, [], launch.model
    names = (*parser_flags(launcher), *launcher.own_parser_flags, launcher.template_flag)
    keys = {plain(each): each for each in names} | {"modelname": launcher.served_name_flag}
    for key, name in {**keys, **launcher.platform_keys}.items():
        for value in (Word(text) for each, text in given.items() if text and each.endswith(key)):
            flags.append(Flag(name, Text.of(name), value, (value,), is_in_config=True))
    if model is None or re.fullmatch(MOUNTED_MODEL, model.value):
        model = next(filter(None, map(_model, (given, *map(settings, scope)))), model)
    return replace(launch, flags=[*flags, *launch.flags], model=model)


def _model(given: Settings) -> Word | None:
    keys = [k for k in given if re.fullmatch(WEIGHTS, k) or given[k].value.startswith("hf://")]
    keys += [key for key in given if re.fullmatch(MODEL, key)]
    return Word(given[keys[0]].without(r"^hf://|(?<=\w)[:@][\w.-]+$")) if keys else None
