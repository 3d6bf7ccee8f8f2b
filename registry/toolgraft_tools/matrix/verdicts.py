"""Whether a release supports a model, with which parsers, and how well they score.

A score belongs to one format on one release. Only `measure --infer` copies it to another release,
and it never applies to stock parsers other than the measured ones.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal, cast

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft._patches.patch import Patch, final_release
from toolgraft._registry import installed
from toolgraft.catalog import Declared, Engine, ParserNames, Release
from toolgraft_tools.identify import Identity
from toolgraft_tools.matrix.digests import code_digest, patches_for
from toolgraft_tools.matrix.failure_kinds import FailureGroup, group_by_kind
from toolgraft_tools.matrix.parser_names import StockChoices, grafted_names, stock_choices
from toolgraft_tools.matrix.score import NOT_JUDGED, OUR_REFUSAL, Score, Side
from toolgraft_tools.matrix.score_files import Measurement, measurements, problems, shipped_stamps
from toolgraft_tools.matrix.survey import surveyed

State = Literal[
    "not measured",
    "measured",
    "measured with older code",
    "measured with older cases",
    "inferred",
    "inferred with older code",
    "inferred with older cases",
]
_HARDWARE_BUILD = re.compile(r"(?:cu|rocm)[\d.]+|cpu|xpu")

_surveyed, _measurements, _problems = cache(surveyed), cache(measurements), cache(problems)
_stamps = cache(shipped_stamps)
_CODE: dict[tuple[Engine, str, tuple[Patch, ...]], str] = {}
"""Caches `code_digest`, which is the same for releases with the same patches."""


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

    @cached_property
    def state(self) -> State:
        if self.score is None:
            return "not measured"
        basis = "inferred" if self.inferred_from else "measured"
        return cast(State, basis if self.is_current else f"{basis} with older {self.older}")

    @property
    def failure_groups(self) -> list[FailureGroup]:
        return group_by_kind(self.score.failures) if self.score else []


@dataclass(frozen=True)
class Verdict:
    release: Release
    loads: bool | None
    """Whether it lists the architecture. This does not guarantee that the weights run."""
    stock: Serving | None
    toolgraft: Serving | None
    patches: tuple[Patch, ...]
    """The patches that toolgraft needs on this release."""
    problem: str | None
    """Why the release could not be run."""
    refusal: str | None
    """Why toolgraft cannot serve the model, although the format is known."""
    is_surveyed: bool

    def serving(self, side: Side) -> Serving | None:
        return self.stock if side == "stock" else self.toolgraft

    @property
    def is_measured(self) -> bool:
        return any(side and side.score for side in (self.stock, self.toolgraft))

    @property
    def best(self) -> Serving | None:
        """The side to launch: toolgraft, unless stock is the only one or scored higher."""
        ours, stock = (side and side.score for side in (self.toolgraft, self.stock))
        if ours and stock and stock.passed * ours.total > ours.passed * stock.total:
            return self.stock
        return self.toolgraft or self.stock

    @property
    def is_usable(self) -> bool:
        """Anything unknown or unmeasured does not count against the release."""
        best = self.best
        if self.loads is False or best is None:
            return False
        return best.score is None or best.score.passed > 0


@dataclass(frozen=True, eq=False)
class _ReleaseInfo:
    """The facts of a release that do not depend on the model, computed once for the matrix."""

    release: Release
    version: Version
    """The version to look up in the survey and the scores."""
    declared: Declared | None
    patches: tuple[Patch, ...]
    problem: str | None
    too_old: str | None


def verdicts(identity: Identity, engine: Engine) -> list[Verdict]:
    """One for each surveyed release, the oldest first."""
    return _verdicts(identity, engine, _all_infos(engine))


def verdict(identity: Identity, release: Release) -> Verdict:
    """Accepts any version. For one that was never surveyed, `loads` is None."""
    return _verdicts(identity, release.engine, [_release_info(release)])[0]


def surveyed_engines(name: str | None = None) -> list[Engine]:
    """All engines that have a survey, or only the named one."""
    if name is None:
        return [engine for engine in installed().engines.values() if _surveyed(engine)]
    engine = installed().engines.named(name.strip().lower())
    if not _surveyed(engine):
        raise UsageError(f"No release of {engine.name} has been surveyed; see `toolgraft survey`.")
    return [engine]


def releases(engine: Engine) -> list[Release]:
    return [info.release for info in _all_infos(engine)]


def declared_by(release: Release) -> Declared | None:
    """None if the release was never surveyed."""
    return _release_info(release).declared


@cache
def _all_infos(engine: Engine) -> list[_ReleaseInfo]:
    return [_release_info(Release(engine, version)) for version in _surveyed(engine)]


@cache
def _release_info(release: Release) -> _ReleaseInfo:
    engine, version = release.engine, release.version
    if version.local and _HARDWARE_BUILD.fullmatch(version.local):  # others may be forks
        version = Version(version.public)
    first = engine.facts.grafts_from if engine.facts else "0"
    is_too_old = final_release(version) < Version(first)
    return _ReleaseInfo(
        release=release,
        version=version,
        declared=_surveyed(engine).get(version),
        patches=tuple(patches_for(release)),
        problem=_problems(engine).get(version),
        too_old=f"It supports {engine.name} {first} and later." if is_too_old else None,
    )


def _verdicts(identity: Identity, engine: Engine, asked: Iterable[_ReleaseInfo]) -> list[Verdict]:
    format, reasons, found = identity.format, identity.reasons, []
    choices = stock_choices(engine, format, identity.family, reasons) if format else None
    # An engine needs only one of a config's architectures. But a family's architectures belong
    # to different models, so if only some are listed, the answer is unknown.
    is_one_of = identity.family and identity.architectures == identity.family.architectures
    names = frozenset(identity.architectures)
    for info in asked:
        loads = stock = toolgraft = refusal = None
        if info.declared and names:
            listed = len(names & info.declared.architectures)
            loads = None if is_one_of and 0 < listed < len(names) else listed > 0
        if format and choices:
            stock = _stock(info, format, choices)
            toolgraft, refusal = _grafted(info, format, reasons)
        patches, is_surveyed = info.patches if toolgraft else (), info.declared is not None
        found.append(
            Verdict(
                info.release, loads, stock, toolgraft, patches, info.problem, refusal, is_surveyed
            )
        )
    return found


@cache
def _stock(info: _ReleaseInfo, format: str, choices: StockChoices) -> Serving | None:
    engine = info.release.engine
    if info.declared:
        names = choices.on(info.declared)
    else:
        near = _nearest(list(_surveyed(engine)), info.version)
        names = (near and choices.on(_surveyed(engine)[near])) or choices.on(None)
    if names is None:
        return None
    measured = _measurements(engine, format).get((info.version, "stock"))
    if measured is None:
        return Serving(names)
    score = measured.score
    if score.refused:
        return Serving(names, note=_why_refused(score.refused, engine, format, names))
    if (used := score.parsers) != names:
        others = f"tool parser {used.tool or 'none'}, reasoning parser {used.reasoning or 'none'}"
        count = f"{score.passed} of {score.total} cases"
        return Serving(names, note=f"Another family's flags ({others}) passed {count}.")
    is_current = _has_todays_cases(engine, format, "stock", measured)
    return Serving(names, score, is_current, None, measured.inferred_from, "cases", measured.stamps)


def _why_refused(refused: str, engine: Engine, format: str, names: ParserNames) -> str:
    """A refusal is stored for a whole format, so it may be about another family's parser."""
    refused = " ".join(refused.split())
    if refused.startswith(NOT_JUDGED):
        return refused
    words = set(re.findall(r"[\w-]+", refused))
    others = {
        name
        for family in installed().families(format)
        for table in (family.builtin, family.aliases)
        if (each := table.get(engine.name))
        for name in (each.tool, each.reasoning)
        if name
    }
    if words.isdisjoint((names.tool, names.reasoning)) and (tried := sorted(words & others)):
        return f"The format was tried with another parser name ({', '.join(tried)})."
    return f"The test server did not start with its stand-in model: {refused}"


@cache
def _grafted(info: _ReleaseInfo, format: str, reasons: bool) -> tuple[Serving | None, str | None]:
    if info.too_old:
        return None, info.too_old
    engine, names = info.release.engine, grafted_names(format, reasons)
    measured = _measurements(engine, format).get((info.version, "toolgraft"))
    if measured is None:
        refusal = _refusal_near(engine, format, info.version)
        return (None, refusal) if refusal else (Serving(names), None)
    if refused := " ".join((measured.score.refused or "").split()):
        return None, _our_refusal(refused) or f"The server did not start with it: {refused}"
    code = _CODE.get(key := (engine, format, info.patches))
    code = code or _CODE.setdefault(key, code_digest(info.release, format))
    is_current = measured.code == code and _has_todays_cases(engine, format, "toolgraft", measured)
    return Serving(names, measured.score, is_current, inferred_from=measured.inferred_from), None


def _has_todays_cases(engine: Engine, format: str, side: Side, measured: Measurement) -> bool:
    """If either set of stamps is missing, the cases are assumed to be unchanged."""
    shipped = _stamps(engine)
    today = shipped.formats.get(format, {}).get(side) if shipped and measured.stamps else None
    return today in (None, measured.cases)


def _refusal_near(engine: Engine, format: str, version: Version) -> str | None:
    """toolgraft refuses by design, so a refusal also applies to nearby unmeasured releases."""
    near = _nearest(_grafted_versions(engine, format), version)
    score = near and _measurements(engine, format)[near, "toolgraft"].score
    return _our_refusal(score.refused or "") if score else None


@cache
def _grafted_versions(engine: Engine, format: str) -> list[Version]:
    return sorted(version for version, side in _measurements(engine, format) if side != "stock")


def _our_refusal(refused: str) -> str | None:
    return refused.removeprefix(OUR_REFUSAL) if refused.startswith(OUR_REFUSAL) else None


def _nearest(ordered: Sequence[Version], version: Version) -> Version | None:
    """The last version that is not later than this one, or else the first."""
    return ordered[max(bisect(ordered, version) - 1, 0)] if ordered else None
