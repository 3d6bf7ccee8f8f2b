"""Lists an engine's releases and opens their files, fetching only what is not yet mirrored."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft.catalog import Engine, Release
from toolgraft_tools.cache import cache_folder
from toolgraft_tools.releases.snapshot import Snapshot
from toolgraft_tools.releases.store import Store
from toolgraft_tools.releases.uv_files import is_true

if TYPE_CHECKING:
    from toolgraft_tools.releases.package_index import Index, Wheel

FORMAT = 1
PARALLEL_FETCHES = 4


class Mirror:
    """With `offline`, or TOOLGRAFT_OFFLINE=1, it has only what was fetched before."""

    def __init__(self, report: Callable[[str], None], offline: bool = False) -> None:
        self._report = report
        self._offline = offline or is_true(os.environ.get("TOOLGRAFT_OFFLINE"))
        self._listings: dict[str, dict[Version, Wheel] | ToolgraftError] = {}
        self._snapshots: dict[Release, Snapshot] = {}

    def mirrored(self, engine: Engine) -> list[Release]:
        return [Release(engine, version) for version in _store(engine).versions()]

    def releases(self, engine: Engine, versions: str = "") -> list[Release]:
        """The final releases in a PEP 440 range, oldest first.

        A range with no lower bound starts at the engine's oldest release. Where the index cannot
        be reached, these are the mirrored ones, and the user is told.
        """
        known = set(_store(engine).versions())
        listing = self._listing(engine, fallback=bool(known))
        known.update(version for version, wheel in listing.items() if not wheel.yanked)
        wanted = SpecifierSet(versions)
        if "0" in wanted:
            wanted &= f">={engine.oldest}"
        final = (each for each in sorted(known) if not each.is_prerelease and not each.local)
        return [Release(engine, version) for version in final if version in wanted]

    def open(self, release: Release) -> Snapshot:
        return self.open_all([release])[0]

    def open_all(self, releases: Iterable[Release]) -> list[Snapshot]:
        """Those that are missing are fetched in parallel."""
        wanted = list(releases)
        if new := [release for release in dict.fromkeys(wanted) if release not in self._snapshots]:
            engines = {release.engine for release in new}
            present = {release for engine in engines for release in self.mirrored(engine)}
            missing = [release for release in new if release not in present]
            pool = ThreadPoolExecutor(PARALLEL_FETCHES)
            try:
                list(pool.map(self._fetch, missing, list(map(self._wheel, missing))))
            finally:
                pool.shutdown(cancel_futures=True)
            for engine in {release.engine for release in missing}:
                self._repack(engine)
            for engine in engines:
                # Use the mirror's spelling: 1.0 and 1.0.0 are one version, but two tags.
                for each in set(self.mirrored(engine)) - set(self._snapshots):
                    self._snapshots[each] = Snapshot(each, _store(engine), self._add_data)
        return [self._snapshots[release] for release in wanted]

    def in_batches(self, releases: Sequence[Release]) -> Iterator[list[Snapshot]]:
        """For a search that may end early: a few at a time, fetched only when asked for."""
        for start in range(0, len(releases), PARALLEL_FETCHES):
            yield self.open_all(releases[start : start + PARALLEL_FETCHES])

    @cached_property
    def _index(self) -> "Index":
        # It is slow to import, and often not needed.
        from toolgraft_tools.releases.package_index import Index

        return Index()

    def _listing(self, engine: Engine, fallback: bool) -> "dict[Version, Wheel]":
        if engine.name not in self._listings:
            try:
                if self._offline:
                    raise ToolgraftError(
                        f"The mirror lacks releases of {engine.name} that this needs; "
                        "run it once without --offline or TOOLGRAFT_OFFLINE."
                    )
                self._listings[engine.name] = self._index.wheels(engine.name)
            except ToolgraftError as error:
                self._listings[engine.name] = error
                if fallback:
                    cause = "Offline." if self._offline else error
                    self._report(f"{cause} Only the mirrored releases of {engine.name} are used.")
        listing = self._listings[engine.name]
        if isinstance(listing, ToolgraftError):
            if fallback:
                return {}
            raise listing
        return listing

    def _wheel(self, release: Release) -> "tuple[Version, Wheel]":
        wheels = self._listing(release.engine, fallback=False)
        for version, wheel in wheels.items():
            if version == release.version:
                return version, wheel
        older = [each for each in sorted(wheels) if each < release.version][-2:]
        newer = [each for each in sorted(wheels) if each > release.version][:2]
        nearest = ", ".join(map(str, older + newer))
        advice = f"the nearest are {nearest}" if nearest else "check pip's or uv's settings"
        raise UsageError(f"Your package index has no wheel of {release}; {advice}.")

    def _fetch(self, release: Release, listed: "tuple[Version, Wheel]") -> None:
        engine, (version, wheel) = release.engine, listed
        self._report(f"{release}: fetching its source files")
        sources = self._index.sources(wheel, engine.name)
        files = {engine.source_prefix + path: content for path, content in sources.items()}
        _store(engine).add(version, files, wheel.filename)

    def _add_data(self, release: Release) -> None:
        """Upgrades a release that was mirrored without its data files."""
        try:
            self._fetch(release, self._wheel(release))
        except ToolgraftError as error:
            raise ToolgraftError(
                f"{release} was mirrored without its data files. {error}"
            ) from None

    def _repack(self, engine: Engine) -> None:
        """Only after a fetch, so that a run which just reads never waits for it, or writes."""
        if (store := _store(engine)).needs_repacking:
            self._report(f"{engine.name}: repacking the mirror")
            try:
                store.repack()
            except (ToolgraftError, OSError) as error:  # the releases are still usable
                self._report(f"The mirror could not be repacked: {error}")


def _store(engine: Engine) -> Store:
    return Store(cache_folder() / f"mirror-v{FORMAT}" / f"{engine.name}.git")
