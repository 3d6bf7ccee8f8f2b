"""Joins the models in models.toml to their families."""

import shlex
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolgraft import ToolgraftError
from toolgraft.catalog import Model, ModelFamily

if sys.version_info >= (3, 11):
    import tomllib as toml
else:
    import tomli as toml

VERSION = 1
FILE = Path(__file__).parent / "models.toml"


def with_models(families: Iterable[ModelFamily], file: Path = FILE) -> list[ModelFamily]:
    """Each family also gains its models' architectures, after its own."""
    stored = toml.loads(file.read_text("utf-8"))
    if stored.get("version") != VERSION:
        raise ToolgraftError(f"{file} must have version = {VERSION}.")
    joined = {family.name: family for family in families}
    for entry in stored["family"]:
        if (family := joined.get(entry["name"])) is None:
            raise ToolgraftError(f"{file} names a family that no module has: {entry['name']!r}.")
        models = [model for group in entry["models"] for model in _models(group)]
        own = (model.architecture for model in models if model.architecture)
        joined[family.name] = replace(
            family,
            models=(*family.models, *models),
            architectures=tuple(dict.fromkeys([*family.architectures, *own])),
        )
    return list(joined.values())


def _models(group: dict[str, Any]) -> list[Model]:
    flags = {
        engine: tuple(word for flag in written for word in shlex.split(flag))
        for engine, written in group.get("flags", {}).items()
    }
    return [Model(id, group.get("architecture"), flags) for id in group["ids"]]
