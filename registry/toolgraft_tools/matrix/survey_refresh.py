"""Reads the releases' source code again, and compares the result with the shipped survey."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from toolgraft._errors import ToolgraftError
from toolgraft.catalog import Declared, Engine, Facts, Release
from toolgraft_tools.matrix.survey import Changes, changes, save, surveyed
from toolgraft_tools.releases import Mirror, Snapshot

Status = Literal["same", "differs", "new", "unavailable"]


@dataclass(frozen=True)
class SurveyEntry:
    release: Release
    shipped: Declared | None
    fresh: Declared | None
    """None if neither the mirror nor the package index has the release."""

    @property
    def declared(self) -> Declared:
        declared = self.fresh or self.shipped
        assert declared
        return declared

    @property
    def differences(self) -> Changes:
        return changes(self.shipped, self.fresh) if self.shipped and self.fresh else {}

    @property
    def status(self) -> Status:
        if self.shipped and self.fresh:
            return "same" if self.shipped == self.fresh else "differs"
        return "new" if self.fresh else "unavailable"


def refresh_survey(
    engine: Engine, mirror: Mirror, report: Callable[[str], None], write: bool
) -> list[SurveyEntry]:
    """Every final release, oldest first. One that is no longer available keeps its entry."""
    if (facts := engine.facts) is None:
        return []
    shipped, fresh = surveyed(engine), {}
    for snapshot in mirror.open_all(mirror.releases(engine)):
        report(f"{snapshot.release}: reading its tables")
        fresh[snapshot.release.version] = _read(facts, snapshot)
    if write and (survey := shipped | fresh) != shipped:
        save(facts, survey)
    return [
        SurveyEntry(Release(engine, version), shipped.get(version), fresh.get(version))
        for version in sorted(shipped | fresh)
    ]


def _read(facts: Facts, snapshot: Snapshot) -> Declared:
    try:
        return facts.declared(snapshot)
    except ToolgraftError as error:
        raise ToolgraftError(
            f"Cannot survey {snapshot.release}: {error}; update its plugin for the new layout."
        ) from None
