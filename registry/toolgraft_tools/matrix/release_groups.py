"""Groups consecutive releases that serve a model about equally well, to keep `which` short."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby

from toolgraft_tools.matrix.servings import Serving
from toolgraft_tools.matrix.verdicts import Verdict

SPREAD = 0.15
"""How much the scores in one group may differ, as a fraction of the cases."""
FEW_CASES = 2
"""Scores may always differ by this many cases, since some formats have only a few."""

ReleaseGroup = list[Verdict]


def group_releases(verdicts: Sequence[Verdict]) -> list[ReleaseGroup]:
    """An unmeasured release joins the next measured one, which is the last of its minor version."""
    return [group for _, alike in groupby(verdicts, _setup) for group in _by_score(list(alike))]


def _setup(verdict: Verdict) -> Hashable:
    if verdict.loads is False:
        return False
    parsers = tuple(side and side.parsers for side in (verdict.stock, verdict.toolgraft))
    return verdict.loads, parsers, verdict.refusal


def _by_score(verdicts: ReleaseGroup) -> Iterator[ReleaseGroup]:
    group: ReleaseGroup = []
    waiting: ReleaseGroup = []
    for verdict in verdicts:
        waiting.append(verdict)
        if verdict.loads is False or not verdict.is_measured:
            continue
        if not all(_alike(verdict, other) for other in group if other.is_measured):
            yield group
            group = []
        group, waiting = group + waiting, []
    yield group + waiting


def _alike(one: Verdict, other: Verdict) -> bool:
    return _close(one.stock, other.stock) and _close(one.toolgraft, other.toolgraft)


def _close(one: Serving | None, other: Serving | None) -> bool:
    a, b = (side.score if side else None for side in (one, other))
    if a is None or b is None:
        return a is b
    if (a.share == 1) != (b.share == 1) or (a.share == 0) != (b.share == 0):
        return False
    failed = a.total - a.passed_ordinary, b.total - b.passed_ordinary
    return abs(failed[0] - failed[1]) <= max(FEW_CASES, SPREAD * a.total)


def spans(chosen: Sequence[Verdict], among: Sequence[Verdict]) -> str:
    """For example `1.0 to 1.3, 1.5`. A range includes every release of `among` within it."""
    wanted, parts = {each.release for each in chosen}, []
    for is_chosen, span in groupby(among, lambda each: each.release in wanted):
        if is_chosen:
            versions = [str(each.release.version) for each in span]
            parts += [f"{versions[0]} to {versions[-1]}"] if len(versions) > 2 else versions
    return ", ".join(parts)
