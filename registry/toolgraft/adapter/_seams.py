"""Seams: the engine functions that an adapter wraps or relies on, and the check that they exist."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from importlib import import_module

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from toolgraft._registry import installed
from toolgraft.adapter._startup import refuse
from toolgraft.adapter._wrap import engine_logger


@dataclass(frozen=True)
class Seam:
    target: str
    """As `module:Class.attribute`."""
    releases: str
    """A specifier for the releases that have it there and need it. Empty for all."""
    lost: str
    """The feature that does not work without it."""
    required: bool = False
    """Whether responses would be incorrect without it, so that the server must not start."""

    @property
    def name(self) -> str:
        return self.target.partition(":")[2]

    def is_for(self, version: Version) -> bool:
        return SpecifierSet(self.releases).contains(version, prereleases=True)

    def exists(self) -> bool:
        module, _, path = self.target.partition(":")
        try:
            reduce(getattr, path.split("."), import_module(module))
        except (ImportError, AttributeError):
            return False
        return True


def check_seams(engine: str, seams: Iterable[Seam]) -> None:
    """Refuse to start if a required seam is missing, and log a warning for any other.

    A build from source lies between releases, or has no meaningful version. It is checked only for
    the seams that both the oldest and the newest release need, at any of their known locations.
    """
    seams, version = list(seams), _release(engine)
    for seam in seams:
        if version is None:
            # A seam that moved has one row for each location, oldest first.
            places = [each for each in seams if each.name == seam.name]
            is_lasting = ">" not in places[0].releases and "<" not in places[-1].releases
            is_missing = is_lasting and seam is places[-1] and not any(map(Seam.exists, places))
        else:
            is_missing = seam.is_for(version) and not seam.exists()
        if not is_missing:
            continue
        problem = f"this {engine} has no {seam.target}, which toolgraft needs for {seam.lost}"
        if seam.required:
            refuse(f"{problem}; use a release from `toolgraft list`, or the stock parsers.")
        engine_logger(engine).warning("toolgraft: %s; continuing without it.", problem)


def _release(engine: str) -> Version | None:
    """The engine's version, or None for a build from source."""
    try:
        version = Version(import_module(engine).__version__)
    except InvalidVersion:
        return None
    is_release = not version.is_prerelease and version >= Version(
        installed().engines[engine].oldest
    )
    return Version(version.public) if is_release else None
