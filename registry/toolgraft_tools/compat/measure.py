"""Measures a release, and records its scores in the engine's plugin for `which` and `matrix`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from toolgraft._errors import ToolgraftError
from toolgraft.catalog import Release
from toolgraft_tools.compat.cases import Case, CasesByFormat
from toolgraft_tools.compat.compare import (
    grafted_setup,
    patch_names,
    proxied_setup,
    score_missing,
    stock_setup,
)
from toolgraft_tools.compat.environment import Report
from toolgraft_tools.compat.families import by_family, family_name
from toolgraft_tools.compat.score_store import ScoreStore
from toolgraft_tools.compat.server import Setup
from toolgraft_tools.matrix import score_files
from toolgraft_tools.matrix.score import (
    ON_FRONTEND,
    SIDES,
    STOCK_SIDES,
    Difference,
    Failure,
    Score,
    group_failures,
)
from toolgraft_tools.matrix.score_files import Key, Measurement

_RANDOM_ID = re.compile(r"(?<=[-_])[0-9a-f]{16,}\b")


def measure(
    release: Release, by_format: CasesByFormat, sides: Sequence[str], report: Report
) -> str | None:
    """Replays what is missing or outdated. If the release cannot be run, returns the reason."""
    groups, store = by_family(by_format), ShippedScores(release)
    setups = _setups(release, next(iter(by_format)))
    for side in sides:
        for cases in groups:
            store.drop_removed(side, cases)
    for format in by_format if set(sides) & set(STOCK_SIDES) else ():
        if reason := _unjudged(release, format):
            report(f"{release}: stock is not measured on {format}. {reason}")
    problem = None
    try:
        score_missing(release, groups, {side: setups[side] for side in sides}, store, report)
    except ToolgraftError as error:
        report(f"{release}: {error}")
        # The reason ships with the plugin, so the path of the local log is removed.
        problem = re.sub(r"; for details, see .*| \(log: .*", ".", str(error))
    else:
        store.drop_other_families(sides, by_format)
    if set(sides) <= set(SIDES):  # the release itself can be run without its other frontend
        score_files.record_problem(release, problem)
    return problem


def _unjudged(release: Release, format: str) -> str | None:
    server = release.engine.server
    return server.unjudged(format, release.version) if server else None


def _setups(release: Release, format: str) -> dict[str, Setup]:
    frontend = release.engine.facts.frontend if release.engine.facts else None
    stock, proxy = stock_setup(release, format), proxied_setup(release, format)
    others = {ON_FRONTEND["stock"]: stock, ON_FRONTEND["toolgraft"]: proxy}
    return {
        "stock": stock,
        "toolgraft": grafted_setup(release, format, patch_names(release)),
        **{side: replace(each, label=side, frontend=frontend) for side, each in others.items()},
    }


class ShippedScores(ScoreStore):
    """One release's scores in the files of the engine's plugin: one for each family and side."""

    def __init__(self, release: Release) -> None:
        super().__init__(release)
        self._known = cache(partial(score_files.measurements, release.engine))

    def put(self, side: str, cases: Sequence[Case], score: Score, in_part: bool = False) -> None:
        super().put(side, cases, _for_shipping(score, cases), in_part)

    def stale(self, side: str, cases: Sequence[Case]) -> list[Case]:
        """A score that this machine cannot renew is kept."""
        is_beyond = side in STOCK_SIDES and _unjudged(self._release, cases[0].format)
        return [] if is_beyond else super().stale(side, cases)

    def current(self, side: str, by_format: CasesByFormat) -> list[Score]:
        """The up-to-date scores of the families that this side can serve."""
        scores = (self.get(side, cases) for cases in by_family(by_format))
        return [score for score in scores if score and not score.refused]

    def drop_removed(self, side: str, cases: Sequence[Case]) -> None:
        """If cases were only removed, the new score can be worked out without a server."""
        stored = self._load(side, cases)
        if stored and len(stored.stamps) > len(cases) and (score := self.get(side, cases)):
            super().put(side, cases, score)

    def drop_other_families(self, sides: Sequence[str], by_format: CasesByFormat) -> None:
        """Those that were renamed or removed, and an older file's score for a whole format."""
        for format, cases in by_format.items():
            families = set(map(family_name, cases))
            gone = [
                key
                for key in self._known(format)
                if key.version == self._release.version and key.side in sides
                if key.family not in families
            ]
            if gone:
                score_files.record(self._release.engine, format, dict.fromkeys(gone))

    def _key(self, side: str, cases: Sequence[Case]) -> Key:
        return Key(self._release.version, side, family_name(cases[0]))

    def _load(self, side: str, cases: Sequence[Case]) -> Measurement | None:
        return self._known(cases[0].format).get(self._key(side, cases))

    def _save(self, side: str, cases: Sequence[Case], measurement: Measurement) -> None:
        format, new = cases[0].format, {self._key(side, cases): measurement}
        self._known(format).update(new)
        score_files.record(self._release.engine, format, new)


def _for_shipping(score: Score, cases: Sequence[Case]) -> Score:
    """With excerpts in place of values, and without the text of other projects' cases."""
    external = {case.id for case in cases if case.is_outside}

    def shortened(failure: Failure) -> Iterator[Difference]:
        for each in failure.differences:
            values = () if failure.case in external else map(_without_random_ids, each.excerpts)
            yield Difference(each.field, *values)

    # Modes can become alike once their values are shortened, so they are grouped again.
    failures = group_failures(replace(x, differences=(*shortened(x),)) for x in score.failures)
    refused = score.refused and _without_random_ids(score.refused)
    return replace(score, failures=tuple(failures), refused=refused)


def _without_random_ids(text: str) -> str:
    return _RANDOM_ID.sub("RANDOM", text)
