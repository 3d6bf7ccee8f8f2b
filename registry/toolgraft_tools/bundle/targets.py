"""The engines and patches that a bundle is for. What could not work in a server is refused here."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from toolgraft._errors import UsageError
from toolgraft._patches.patch import Patch, final_release, series
from toolgraft._patches.tree import from_root
from toolgraft._registry import installed
from toolgraft.catalog import Engine, Release


@dataclass(frozen=True, eq=False)
class Target:
    """An engine that the bundle serves."""

    engine: Engine
    version: Version | None
    """None for any release."""
    patches: Sequence[Patch]
    """For all releases, so that the bundle still works after the image is upgraded."""

    def __str__(self) -> str:
        return self.engine.name if self.version is None else f"{self.engine.name}=={self.version}"

    @property
    def expected(self) -> Sequence[Patch]:
        """The patches for the stated release, or all."""
        if self.version is None:
            return self.patches
        return series(self.patches, Release(self.engine, self.version))


def choose_targets(wanted: str | None, patches: Sequence[Patch]) -> list[Target]:
    """`wanted` is ENGINE or ENGINE==VERSION, or None for every engine."""
    registry = installed()
    for plugin, problem in registry.broken.items():
        raise UsageError(f"The plugin {plugin} failed to load ({problem}); repair or uninstall it.")
    engines, version = list(registry.engines.values()), None
    if wanted and wanted in registry.engines:
        engines = [registry.engines[wanted]]
    elif wanted is not None:
        release = registry.release(wanted)
        engines, version = [release.engine], release.version
    targets = [
        Target(engine, version, [patch for patch in patches if patch.engine == engine.name])
        for engine in engines
    ]
    for target in targets:
        _check_patches(target)
        _check_release(target)
    return targets


def _check_patches(target: Target) -> None:
    names = {patch.name for patch in target.patches}
    for patch in target.patches:
        for path in patch.paths:
            from_root(target.engine, path)  # refuses a path outside the package
            if not path.endswith(".py"):
                raise UsageError(
                    f"{patch.path} changes {path}, but a bundle can patch only .py files; "
                    "leave that patch out, or use `toolgraft patch apply` in your own image."
                )
        if unknown := set(patch.requires) - names:
            raise UsageError(
                f"{patch.name} requires the unknown patch {min(unknown)}; "
                "give its folder with --patch-dir."
            )
    for version in [target.version] if target.version else _likely_versions(target):
        series(target.patches, Release(target.engine, version))  # refuses duplicates and cycles


def _likely_versions(target: Target) -> list[Version]:
    """The pinned releases, and the bounds of the patches' ranges."""
    bounds = (each.version for patch in target.patches for each in SpecifierSet(patch.versions))
    versions = set()
    for text in (*target.engine.tested, *bounds):
        with suppress(InvalidVersion):
            versions.add(Version(text.removesuffix(".*")))
    return sorted(versions)


def _check_release(target: Target) -> None:
    facts, version = target.engine.facts, target.version
    is_too_old = facts and version and final_release(version) < Version(facts.grafts_from)
    if facts and is_too_old and not target.expected:
        raise UsageError(
            f"toolgraft has no parsers and no patches for {target}; "
            f"use {target.engine.name} {facts.grafts_from} or later."
        )
