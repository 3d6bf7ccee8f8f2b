"""How wrappers such as `env`, `sudo` and `uv run` change the environment of their command."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from toolgraft_tools.doctor.launch.context import SYSTEM_PATH, Context
from toolgraft_tools.doctor.launch.expansion import NAME
from toolgraft_tools.doctor.launch.text import Text, Word

TAKES_A_STRING = ("tmux", "screen", "su", "runuser", "sbatch", "flock", "script", "sg")
CONTAINERS = ("docker", "podman", "nerdctl")
_REMOTE = (*CONTAINERS, "kubectl", "apptainer", "singularity", "enroot")


def apply_word(
    word: Word, rest: Sequence[Word], context: Context, wrapper: str
) -> tuple[Context, str]:
    """Apply one word of a wrapper. Return the new context, and the wrapper now being read."""
    name, following = posixpath.basename(word.value), rest[0].value if rest else ""
    option, _, value = word.value.partition("=")
    value = value or following
    if re.match(f"{NAME}=", word.value):
        return context.with_variables({option: word.text[len(option) + 1 :]}), wrapper
    match wrapper, option:
        case "env", "-i" | "-" | "--ignore-environment":
            return replace(context, variables={}), wrapper
        case "env", "-u" | "--unset":
            return context.without_variables(value), wrapper
        case "env", "-C" | "--chdir":
            return context.with_folder(value), wrapper
        case "uv", "--directory":
            return _uv_project(context.with_folder(value), "."), wrapper
        case "uv", "--project":
            return _uv_project(context, value), wrapper
        case "uv", "--with" | "--isolated" | "--python" | "-p" | "tool" | "--no-project":
            return context.activated(None), "uvx"
        case "conda" | "mamba" | "micromamba", "-n" | "--name" | "-p" | "--prefix":
            return context.activated(context.conda_prefix(value)), wrapper
    if name == "sudo":
        keeps = any(re.fullmatch(r"-\w*E\w*|--preserve-env", each.value) for each in rest[:4])
        variables = {**(context.variables if keeps else {}), "PATH": Text.of(SYSTEM_PATH)}
        return replace(context, variables=variables), name
    if name == "uv":
        return _uv_project(context, "."), name
    # These run in an environment of their own, which we cannot locate.
    if name in ("uvx", "pipx", "poetry", "pdm", "pixi", "pipenv"):
        return context.activated(None), name
    if name in _REMOTE or option == "--container-image":
        return context.remote(), name
    if name in ("conda", "mamba", "micromamba") and "/" in word.value:
        return context.with_variables({"CONDA_EXE": word.text}), name
    is_known = name in ("env", "conda", "mamba", "micromamba", *TAKES_A_STRING)
    return context, name if is_known else wrapper


def _uv_project(context: Context, folder: str) -> Context:
    named = context.get("UV_PROJECT_ENVIRONMENT", ".venv")
    prefixes = (posixpath.join(folder, up, named) for up in ("", "..", "../.."))
    prefix = next((each for each in prefixes if context.locate(f"{each}/pyvenv.cfg")), None)
    return context.activated(prefix) if prefix else context
