"""Gives a release that was never run the scores of a neighbour with the same serving code."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from packaging.version import Version

from toolgraft.catalog import Engine, Release
from toolgraft_tools.matrix import score_files
from toolgraft_tools.matrix.digests import patches_for
from toolgraft_tools.matrix.score import SIDES
from toolgraft_tools.matrix.survey import surveyed
from toolgraft_tools.releases import Mirror


def infer_twins(engine: Engine, formats: Iterable[str], mirror: Mirror) -> dict[Release, int]:
    """Counts the scores that each such release gained, or that changed."""
    twins = dict(_twins(engine, mirror))
    counts = dict.fromkeys(twins, 0)
    for format in formats:
        known, new = score_files.measurements(engine, format), {}
        for twin, source in twins.items():
            for key, each in known.items():
                if key.version == source and key.side in SIDES:
                    own = key._replace(version=twin)
                    inferred = replace(each, inferred_from=each.inferred_from or source)
                    if known.get(own) != inferred:
                        new[own] = inferred
                        counts[twin] += 1
        if new:
            score_files.record(engine, format, new)
    return {Release(engine, version): count for version, count in counts.items() if count}


def _twins(engine: Engine, mirror: Mirror) -> Iterator[tuple[Version, Version]]:
    """Each is a release that was never run, and the next or previous one that was."""
    if not (engine.facts and (prefixes := engine.facts.serving_code)):
        return

    @cache
    def code(version: Version) -> object:
        release = Release(engine, version)
        blobs = mirror.open(release).blobs.items()
        diffs = [patch.diff for patch in patches_for(release)]
        return [blob for blob in blobs if blob[0].startswith(prefixes)], diffs

    recorded = score_files.measured_versions(engine)
    for version in surveyed(engine):
        if version not in recorded and version >= Version(engine.facts.grafts_from):
            near = [x for x in recorded if x > version][:1] + [x for x in recorded if x < version][
                -1:
            ]
            if same := next((each for each in near if code(each) == code(version)), None):
                yield version, same
