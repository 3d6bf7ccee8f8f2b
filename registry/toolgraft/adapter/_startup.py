"""What an adapter does as an engine starts: find the grafts, log them, or refuse to start."""

import json
import logging
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from packaging.version import InvalidVersion, Version

from toolgraft._errors import ToolgraftError
from toolgraft._registry import installed
from toolgraft.adapter._graft_names import graft_is_requested, override_is_set
from toolgraft.adapter._grafts import Graft, grafts
from toolgraft.adapter._wrap import engine_logger
from toolgraft.catalog import Release
from toolgraft.catalog._models import Role


def refuse(reason: str) -> NoReturn:
    """Stop the engine. It might only log an ordinary exception, and then use the stock parser."""
    raise SystemExit(f"toolgraft: {reason}")


@cache
def offered_grafts(engine: str) -> list[Graft]:
    """The grafts for an engine. An error here does not stop an engine that requested none."""
    try:
        return grafts(engine)
    except ToolgraftError as error:
        if override_is_set():
            refuse(str(error))
        engine_logger(engine).error("toolgraft offers no parsers: %s", error)
        return []


def find_graft(engine: str, role: Role, name: str | None) -> Graft | None:
    """The graft that a parser flag selects, by its `graft_` name or by an overridden name."""
    if not graft_is_requested([name]):  # so that a stock server never loads the plugins
        return None
    offered = (graft for graft in offered_grafts(engine) if graft.role == role)
    return next((graft for graft in offered if name in (graft.name, *graft.overrides)), None)


def announce(engine: str, in_use: Iterable[Graft]) -> None:
    """Log one line: what was grafted, and any patch that this release lacks."""
    _announce_once(engine, tuple((graft.format, graft.role) for graft in in_use))


@cache
def _announce_once(engine: str, in_use: tuple[tuple[str, str], ...]) -> None:
    package, formats = import_module(engine), [format for format, _ in in_use]
    parsers = " and ".join(f"{format} as the {role} parser" for format, role in in_use)
    root = Path(str(package.__file__)).parents[1]
    warnings = _warnings(engine, package.__version__, root, formats)
    line = "; ".join(
        [f"toolgraft grafted {parsers} into {engine} {package.__version__}", *warnings]
    )
    engine_logger(engine).log(logging.WARNING if warnings else logging.INFO, "%s", line)


def _warnings(engine: str, version: str, root: Path, formats: list[str]) -> list[str]:
    # Imported here, so that an engine that uses no graft does not wait for them.
    from toolgraft._patches.known import known_patches
    from toolgraft._patches.patch import series
    from toolgraft._patches.tree import Tree

    untested = "this release is untested"
    try:
        tree = Tree(Release(installed().engines[engine], Version(version)), root)
        patches = series(known_patches(), tree.release)
        missing = [patch.name for patch in patches if not patch.is_in(tree.read)]
    except InvalidVersion:
        return [untested]
    except (ToolgraftError, OSError) as error:
        return [f"its patches could not be checked: {error}"]
    warnings = [] if _is_tested(tree.release, formats) else [untested]
    if missing:
        warnings.append(f"it lacks the patches {', '.join(missing)} (run `toolgraft patch apply`)")
    return warnings


def _is_tested(release: Release, formats: list[str]) -> bool:
    """Whether the release is pinned, or has a measured score for each of these formats."""
    engine, version = release.engine, release.version.public
    if version in engine.tested:
        return True
    folder = engine.facts_folder or (engine.facts.folder if engine.facts else None)
    return folder is not None and all(
        version in _measured_versions(folder / "scores" / f"{format}.json") for format in formats
    )


def _measured_versions(scores: Path) -> set[str]:
    try:
        outcomes = json.loads(scores.read_bytes())["outcomes"]
        return {v for each in outcomes if each["side"] == "toolgraft" for v in each["releases"]}
    except (OSError, ValueError, KeyError, TypeError):  # a bad file must not stop the server
        return set()
