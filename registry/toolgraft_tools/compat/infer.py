"""Copies a measured score to the other releases of its era, marked as inferred."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from toolgraft._registry import installed
from toolgraft.catalog import Engine, Release
from toolgraft_tools.compat.cases import Case, CasesByFormat
from toolgraft_tools.compat.families import by_family, family_name
from toolgraft_tools.compat.measure import ShippedScores
from toolgraft_tools.compat.stamps import case_stamps
from toolgraft_tools.matrix import score_files
from toolgraft_tools.matrix.digests import cases_digest, side_digest
from toolgraft_tools.matrix.score import Side
from toolgraft_tools.matrix.score_files import Key, Measurement, Measurements


def recorded_releases(engine: Engine) -> list[Release]:
    """The releases that have a score, or are recorded as impossible to run."""
    versions = set(score_files.problems(engine))
    for format in installed().formats:
        versions.update(key.version for key in score_files.measurements(engine, format.name))
    return [Release(engine, version) for version in sorted(versions)]


def eras(engine: Engine) -> list[list[Release]]:
    """The runnable releases, grouped by era. A release outside every era forms its own group."""
    ranges = [SpecifierSet(each, True) for each in (engine.facts.eras if engine.facts else ())]
    problems = score_files.problems(engine)
    found: dict[object, list[Release]] = {}
    for release in recorded_releases(engine):
        if release.version not in problems:
            era = next((each for each in ranges if release.version in each), release)
            found.setdefault(era, []).append(release)
    return list(found.values())


def representatives(
    engine: Engine, by_format: CasesByFormat, sides: Sequence[Side]
) -> list[Release]:
    """One release per era: that with the fewest cases to replay, then a pinned one, then the
    newest.
    """

    families = by_family(by_format)

    def cost(release: Release) -> tuple[int, bool]:
        store = ShippedScores(release)
        stale = (store.stale(side, cases) for side in sides for cases in families)
        return sum(map(len, stale)), str(release.version) not in engine.tested

    return [min(reversed(era), key=cost) for era in eras(engine)]


def infer(
    engine: Engine, by_format: CasesByFormat, sides: Sequence[Side]
) -> dict[Release, list[int]]:
    """For each release with outdated scores, counts those inferred and those still outdated."""
    counts: dict[Release, list[int]] = {}
    groups = eras(engine)
    for format, all_cases in by_format.items():
        known = score_files.measurements(engine, format)
        new: Measurements = {}
        for cases, side, era in product(by_family({format: all_cases}), sides, groups):
            for release, inferred in _inferences(era, side, cases, known):
                counts.setdefault(release, [0, 0])[inferred is None] += 1
                if inferred:
                    new[Key(release.version, side, family_name(cases[0]))] = inferred
        if new:
            score_files.record(engine, format, new)
    return dict(sorted(counts.items(), key=lambda item: item[0].version))


def _inferences(
    era: Sequence[Release], side: Side, cases: Sequence[Case], known: Measurements
) -> Iterator[tuple[Release, Measurement | None]]:
    """Each release whose score is outdated or missing, and what can be inferred for it."""
    today = cases_digest(case_stamps(era[0].engine, side, cases))
    sources: dict[Version, Measurement] = {}
    outdated = []
    for release in era:
        own = known.get(Key(release.version, side, family_name(cases[0])))
        code = side_digest(release, side, cases[0].format)
        if own is None or (own.cases, own.code) != (today, code):
            outdated.append((release, own))
        elif own.inferred_from is None:
            sources[release.version] = own
    place = {release.version: number for number, release in enumerate(era)}
    fits = _stock_fits if side == "stock" else _graft_fits
    for release, own in outdated:
        fitting = [version for version, source in sources.items() if fits(source, own)]
        distance = {version: abs(place[version] - place[release.version]) for version in fitting}
        if nearest := min(fitting, key=distance.__getitem__, default=None):
            stamped = ShippedScores(release).stamped(side, cases, sources[nearest].score)
            yield release, replace(stamped, inferred_from=nearest)
        else:
            yield release, None


def _graft_fits(source: Measurement, own: Measurement | None) -> bool:
    """An inferred score must not hide a failure that was measured on the release itself."""
    if own is None or own.inferred_from:
        return True
    failing = {each.case for each in own.score.failures if each.case in source.stamps}
    still_failing = failing <= {each.case for each in source.score.failures}
    return still_failing and bool(own.score.refused) == bool(source.score.refused)


def _stock_fits(source: Measurement, own: Measurement | None) -> bool:
    """Stock parsers change within an era, so both releases must agree on every unchanged case."""
    if own is None:
        return False
    same = {case for case, stamp in own.stamps.items() if source.stamps.get(case) == stamp}

    def seen(each: Measurement) -> tuple[object, ...]:
        score = each.score
        failures = {failure for failure in score.failures if failure.case in same}
        return score.parsers, score.refused, len(each.stamps) - score.total, failures

    return bool(same) and seen(source) == seen(own)
