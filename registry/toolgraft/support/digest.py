"""A digest of the code that a grafted server parses with, to tell when a score is outdated."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from toolgraft._registry import installed
from toolgraft.catalog import Engine, Release
from toolgraft.patching.known import known_patches
from toolgraft.patching.patch import Patch, series

_HOST = Path(__file__).parents[1]


def code_digest(release: Release, format: str) -> str:
    diffs = (patch.diff for patch in patches_for(release))
    return digest([_shared_code(release.engine), _detectors(format), *diffs])


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:10]


@cache
def patches_for(release: Release) -> list[Patch]:
    return series(_patches(), release)


_patches = cache(known_patches)


@cache
def _detectors(format: str) -> str:
    return json.dumps(installed().format(format), default=_described)


def _described(part: Any) -> object:
    """What it was built from. Not `repr`, which may hold an address."""
    if is_dataclass(part):
        given = {field.name: getattr(part, field.name) for field in fields(part)}
    else:
        members = getattr(part, "__dict__", {}).items()
        given = {name: value for name, value in members if type(value) in (str, tuple)}
    return [type(part).__name__, given]


@cache
def _shared_code(engine: Engine) -> str:
    files = [_HOST / "_events.py", *_HOST.glob("grammar/**/*.py"), *_HOST.glob("adapter/*.py")]
    files += engine.facts.adapter.glob("*.py") if engine.facts else ()
    # A package's `__init__` only lists names, or describes the engine.
    return digest(sorted(file.read_text("utf-8") for file in files if file.stem != "__init__"))
