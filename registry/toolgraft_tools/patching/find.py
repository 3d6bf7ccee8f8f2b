"""Finds the engines in a folder or in a Python environment, and their versions."""

import json
import re
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from packaging.version import InvalidVersion, Version

from toolgraft._errors import UsageError
from toolgraft._patches.tree import Tree, as_text, read_bytes, real
from toolgraft.catalog import Engine, Release
from toolgraft_tools.patching.checkout import Checkout
from toolgraft_tools.patching.released_files import Installation

# Finds packages without importing them. It must not see the current folder.
_PROBE = """
import sys
sys.path = [entry for entry in sys.path if entry]
import importlib.metadata as metadata, importlib.util as util, json
found = {}
for name in sys.argv[1:]:
    spec = util.find_spec(name)
    if spec and spec.origin:
        versions = (each.version for each in metadata.distributions(name=name))
        found[name] = spec.origin, next(versions, None)
print(json.dumps(found))
"""
_VERSION_LINE = re.compile(r"^__version__\b.*?['\"]([^'\"]+)['\"]", re.MULTILINE)
# What build tools call a checkout that has no tags.
_PLACEHOLDER = re.compile(r"0\.0\.0\b|0\.[01](\.1)?\.dev")


def in_folder(target: Path, engines: Collection[Engine], stated: Release | None) -> list[Tree]:
    """`target` is a checkout's root, or the folder that holds the package."""
    target, trees = real(target), []
    for engine in [stated.engine] if stated else engines:
        itself = [target.parent] if target.name == engine.name else []
        for root in (target / engine.source_prefix, target, *itself):
            if (root / engine.name / "__init__.py").is_file():
                trees.append(Tree(stated or _release(engine, root), root))
                break
    if not trees:
        raise UsageError(
            f"{target} has no {_engine_names(engines, stated)} package; give a checkout's root, "
            "or the folder that holds the package."
        )
    return trees


def in_environment(python: str, engines: Collection[Engine], stated: Release | None) -> list[Tree]:
    wanted = {engine.name: engine for engine in ([stated.engine] if stated else engines)}
    try:
        probe = subprocess.run(
            [python, "-c", _PROBE, *wanted],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=60,
        )
        found = json.loads(probe.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        raise UsageError(f"{python} is not a working Python; give the engine's Python.") from None
    if not found:
        raise UsageError(
            f"{python} has no {_engine_names(engines, stated)} installed; "
            "point to the engine with --python or --target."
        )
    trees = []
    for name, (origin, version) in found.items():
        root = Path(origin).parents[1]
        trees.append(Tree(stated or _release(wanted[name], root, version), root))
    return trees


def _release(engine: Engine, root: Path, reported: str | None = None) -> Release:
    for version in filter(None, _versions(engine, root, reported)):
        with suppress(InvalidVersion):
            if not _PLACEHOLDER.match(version):
                return Release(engine, Version(version))
    raise UsageError(
        f"Cannot tell which version of {engine.name} is in {root}; "
        f"state it with --engine {engine.name}==VERSION."
    )


def _versions(engine: Engine, root: Path, reported: str | None) -> Iterator[str | None]:
    """Each source of the version, the most reliable first."""
    if installation := Installation.at(engine, root):
        yield installation.version
    # In a checkout, even an editable install's metadata may be of another commit.
    if checkout := Checkout.around(engine, root):
        yield checkout.latest_tag()
    beside = {each.version for each in distributions(name=engine.name, path=[str(root)])}
    if len(beside) == 1:
        yield beside.pop()
    for name in ("_version.py", "version.py"):
        line = _VERSION_LINE.search(as_text(read_bytes(root / engine.name / name)) or "")
        yield line[1] if line else None
    if not beside:
        yield reported


def _engine_names(engines: Collection[Engine], stated: Release | None) -> str:
    return stated.engine.name if stated else " or ".join(engine.name for engine in engines)
