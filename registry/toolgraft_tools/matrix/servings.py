"""Looks up the shipped score that applies to one way of serving a model.

A score belongs to one model family on one release. Only `measure --infer` copies it to another
release, and it never applies to parser flags other than the measured ones.
"""

from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple, cast

from packaging.version import Version

from toolgraft._patches.patch import Patch
from toolgraft._registry import installed
from toolgraft.catalog import Engine, ModelFamily, ParserNames, Release
from toolgraft_tools.identify.identity import family_reasons
from toolgraft_tools.matrix.digests import patches_for, side_digest
from toolgraft_tools.matrix.failure_kinds import FailureGroup, group_by_kind
from toolgraft_tools.matrix.parser_names import StockChoices, stock_choices
from toolgraft_tools.matrix.score import (
    NO_PARSER,
    NOT_JUDGED,
    ON_FRONTEND,
    OUR_REFUSAL,
    STOCK_SIDES,
    Score,
)
from toolgraft_tools.matrix.score_files import Measurement, ScoreFile, shipped_stamps

State = Literal[
    "not measured",
    "measured",
    "measured with older code",
    "measured with older cases",
    "inferred",
    "inferred with older code",
    "inferred with older cases",
]
_score_file, _stamps = cache(ScoreFile), cache(shipped_stamps)
_CODE: dict[tuple[Engine, str, str, tuple[Patch, ...]], str] = {}
"""Caches `side_digest`, which is the same for releases with the same patches."""


@dataclass(frozen=True, eq=False)
class Serving:
    """One way to serve the model: with the engine's own parsers, or with toolgraft's."""

    parsers: ParserNames
    score: Score | None = None
    """None if it was not measured."""
    is_current: bool = True
    """False if the cases, or the way that toolgraft handles them, have changed since."""
    note: str | None = None
    """Why it was not measured, if there is a particular reason."""
    inferred_from: Version | None = None
    """If the score is inferred, the release that it was measured on."""
    older: Literal["code", "cases"] = "code"
    """What has changed, if it is not current. Our code never outdates a stock score."""
    stamps: Mapping[str, str] = field(default_factory=dict)
    """For a stock score, the stamp that each case had when it was measured."""
    family: str | None = None
    """The family whose cases and stand-in the score is from, if that is known."""
    is_borrowed: bool = False
    """Whether these stock flags are a guess: the engine documents them for another family."""

    @cached_property
    def state(self) -> State:
        if self.score is None:
            return "not measured"
        basis = "inferred" if self.inferred_from else "measured"
        return cast(State, basis if self.is_current else f"{basis} with older {self.older}")

    @property
    def failure_groups(self) -> list[FailureGroup]:
        return group_by_kind(self.score.failures) if self.score else []


class Subject(NamedTuple):
    """What decides a model's scores on an engine."""

    engine: Engine
    format: str
    reasons: bool
    choices: StockChoices
    family: str

    def measurement(self, version: Version, side: str) -> tuple[str, Measurement | None]:
        """With the family that it is stored under. An older file has one for the whole format."""
        scores = _score_file(self.engine, self.format)
        own = scores.get(version, side, self.family)
        return (self.family, own) if own else ("", scores.get(version, side, ""))


@cache
def subject(engine: Engine, format: str, family: ModelFamily | None, reasons: bool) -> Subject:
    """A model of no known family has the scores of one that is served with the same flags."""
    choices = stock_choices(engine, format, family, reasons)

    def likeness(other: ModelFamily) -> tuple[bool, ...]:
        theirs = stock_choices(engine, format, other, reasons)
        return other is family, theirs[:2] == choices[:2], not theirs.is_borrowed

    alike = (each for each in installed().families(format) if family_reasons(each) == reasons)
    scored = max(alike, key=likeness, default=None)
    return Subject(engine, format, reasons, choices, scored.name if scored else "")


def serving(subject: Subject, version: Version, side: str, names: ParserNames) -> Serving:
    is_borrowed = side in STOCK_SIDES and subject.choices.is_borrowed
    return replace(_with_score(subject, version, side, names), is_borrowed=is_borrowed)


def _with_score(subject: Subject, version: Version, side: str, names: ParserNames) -> Serving:
    family, measured = subject.measurement(version, side)
    if measured is None:
        return Serving(names)
    score = measured.score
    if score.refused:
        return Serving(names, note=_why_refused(score.refused, family == subject.family))
    if (used := score.parsers) != names:
        others = f"tool parser {used.tool or 'none'}, reasoning parser {used.reasoning or 'none'}"
        count = f"{score.passed_ordinary} of {score.total} cases"
        return Serving(names, note=f"Other flags ({others}) passed {count}.")
    is_stock = side in STOCK_SIDES
    is_current = measured.code == _code(Release(subject.engine, version), side, subject.format)
    return Serving(
        parsers=names,
        score=score,
        is_current=is_current and _has_todays_cases(subject, family, is_stock, measured),
        inferred_from=measured.inferred_from,
        older="cases" if is_stock else "code",
        stamps=measured.stamps if is_stock else {},
        family=family or None,
    )


def frontend_stock(subject: Subject, version: Version) -> Serving | None:
    """Its parsers are compiled, so no survey lists them, and only a run tells which it has."""
    side = ON_FRONTEND["stock"]
    _, measured = subject.measurement(version, side)
    score = measured and measured.score
    if score and (score.refused or "").startswith(NO_PARSER):
        return None
    names = score.parsers if score and not score.refused else subject.choices.on(None)
    return serving(subject, version, side, names) if names else None


def graft_refusal(subject: Subject, version: Version) -> str | None:
    """toolgraft refuses by design, so a refusal also applies to nearby unmeasured releases."""
    near = nearest(_grafted_versions(subject), version)
    measured = subject.measurement(near, "toolgraft")[1] if near else None
    refused = " ".join(((measured and measured.score.refused) or "").split())
    if refused.startswith(OUR_REFUSAL):
        return refused.removeprefix(OUR_REFUSAL)
    return f"The server did not start with it: {refused}" if refused and near == version else None


def nearest(ordered: Sequence[Version], version: Version) -> Version | None:
    """The last version that is not later than this one, or else the first."""
    return ordered[max(bisect(ordered, version) - 1, 0)] if ordered else None


@cache
def _grafted_versions(subject: Subject) -> list[Version]:
    scores = _score_file(subject.engine, subject.format)
    return scores.versions("toolgraft", subject.family) or scores.versions("toolgraft", "")


def _why_refused(refused: str, is_own: bool) -> str:
    refused = " ".join(refused.split())
    if refused.startswith(NOT_JUDGED):
        return refused
    if is_own:
        return f"The test server did not start with its stand-in model: {refused}"
    return "The test server did not start with the flags of one of its format's families."


def _code(release: Release, side: str, format: str) -> str:
    key = release.engine, side, format, tuple(patches_for(release))
    return _CODE[key] if key in _CODE else _CODE.setdefault(key, side_digest(release, side, format))


def _has_todays_cases(subject: Subject, family: str, is_stock: bool, measured: Measurement) -> bool:
    """If either set of stamps is missing, the cases are assumed to be unchanged."""
    shipped = _stamps(subject.engine)
    if not (shipped and measured.stamps and subject.format in shipped.formats):
        return True
    today = shipped.formats[subject.format].get(family, {})
    return today.get("stock" if is_stock else "toolgraft") == measured.cases
