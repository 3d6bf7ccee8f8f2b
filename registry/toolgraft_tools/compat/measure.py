"""Measures a release, and records its scores in the engine's plugin for `which` and `matrix`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from toolgraft._errors import ToolgraftError
from toolgraft.catalog import Release
from toolgraft_tools.compat.cases import Case, CasesByFormat
from toolgraft_tools.compat.compare import grafted_setup, patch_names, score_missing, stock_setup
from toolgraft_tools.compat.environment import Report
from toolgraft_tools.compat.score_store import ScoreStore
from toolgraft_tools.matrix import score_files
from toolgraft_tools.matrix.score import Difference, Failure, Score, Side, group_failures
from toolgraft_tools.matrix.score_files import Measurement

_RANDOM_ID = re.compile(r"(?<=[-_])[0-9a-f]{16,}\b")


def measure(
    release: Release, by_format: CasesByFormat, sides: Sequence[str], report: Report
) -> str | None:
    """Replays what is missing or outdated. If the release cannot be run, returns the reason."""
    first, store = next(iter(by_format)), ShippedScores(release)
    setups = {
        "stock": stock_setup(release, first),
        "toolgraft": grafted_setup(release, first, patch_names(release)),
    }
    for side in sides:
        for cases in by_format.values():
            store.drop_removed(side, cases)
    problem = None
    try:
        score_missing(release, by_format, {side: setups[side] for side in sides}, store, report)
    except ToolgraftError as error:
        report(f"{release}: {error}")
        # The reason ships with the plugin, so the path of the local log is removed.
        problem = re.sub(r"; for details, see .*| \(log: .*", ".", str(error))
    score_files.record_problem(release, problem)
    return problem


class ShippedScores(ScoreStore):
    """One release's scores in the files of the engine's plugin."""

    def put(self, side: str, cases: Sequence[Case], score: Score, in_part: bool = False) -> None:
        super().put(side, cases, _for_shipping(score, cases), in_part)

    def current(self, side: str, by_format: CasesByFormat) -> list[Score]:
        """The up-to-date scores of the formats that this side can serve."""
        scores = (self.get(side, cases) for cases in by_format.values())
        return [score for score in scores if score and not score.refused]

    def drop_removed(self, side: str, cases: Sequence[Case]) -> None:
        """If cases were only removed, the new score can be worked out without a server."""
        stored = self._load(side, cases[0].format)
        if stored and len(stored.stamps) > len(cases) and (score := self.get(side, cases)):
            super().put(side, cases, score)

    def _load(self, side: str, format: str) -> Measurement | None:
        known = score_files.measurements(self._release.engine, format)
        return known.get((self._release.version, cast(Side, side)))

    def _save(self, side: str, format: str, measurement: Measurement) -> None:
        score_files.record(self._release, format, cast(Side, side), measurement)


def _for_shipping(score: Score, cases: Sequence[Case]) -> Score:
    """With excerpts in place of values, and without the text of other projects' cases."""
    external = {case.id for case in cases if case.is_outside}

    def shortened(failure: Failure) -> Iterator[Difference]:
        for each in failure.differences:
            values = () if failure.case in external else map(_without_random_ids, each.excerpts)
            yield Difference(each.field, *values)

    # Modes can become alike once their values are shortened, so they are grouped again.
    failures = group_failures((x.case, m, shortened(x)) for x in score.failures for m in x.modes)
    refused = score.refused and _without_random_ids(score.refused)
    return replace(score, failures=tuple(failures), refused=refused, left_out=())


def _without_random_ids(text: str) -> str:
    return _RANDOM_ID.sub("RANDOM", text)
