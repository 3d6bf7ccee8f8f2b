"""How one release serves one model: whether it lists it, and with which parsers, how well.

A score belongs to a format on a release. Only `measure --infer` carries one to another release,
and nothing carries it to other stock parsers than those that were measured.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, cast

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft._patches.patch import Patch, final_release
from toolgraft._registry import installed
from toolgraft.adapter import PREFIX
from toolgraft.catalog import Declared, Engine, ParserNames, Release
from toolgraft_tools.identify import Identity
from toolgraft_tools.matrix.digests import code_digest, patches_for
from toolgraft_tools.matrix.failure_kinds import Fault, faults
from toolgraft_tools.matrix.parser_names import StockChoices, stock_choices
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
"""Releases with the same patches run the same code."""


@dataclass(frozen=True, eq=False)
class Serving:
    """One side that can serve the model: the engine's own parsers, or toolgraft's."""

    parsers: ParserNames
    score: Score | None = None
    """None if it was not measured."""
    is_current: bool = True
    """False if the cases, or the way that toolgraft handles them, have changed since."""
    note: str | None = None
    """A sentence on why it was not measured, where there is more to say than that."""
    inferred_from: Version | None = None
    """The release that was run, if this one was not."""
    older: Literal["code", "cases"] = "code"
    """What it was scored with, if it is not current. No code of ours outdates a stock score."""

    @cached_property
    def state(self) -> State:
        if self.score is None:
            return "not measured"
        basis = "inferred" if self.inferred_from else "measured"
        return cast(State, basis if self.is_current else f"{basis} with older {self.older}")

    @property
    def faults(self) -> list[Fault]:
        return faults(self.score.failures) if self.score else []


@dataclass(frozen=True)
class Verdict:
    release: Release
    loads: bool | None
    """Whether it lists the architecture, which is no promise that the weights run."""
    stock: Serving | None
    toolgraft: Serving | None
    patches: tuple[Patch, ...]
    """Those that the toolgraft side needs."""
    problem: str | None
    """Why the release could not be run."""
    refusal: str | None
    """Why there is no toolgraft side, although the format is known."""
    is_surveyed: bool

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
    def will_do(self) -> bool:
        """False only on evidence: what is unknown or unmeasured does not count against it."""
        best = self.best
        if self.loads is False or best is None:
            return False
        return best.score is None or best.score.passed > 0


@dataclass(frozen=True, eq=False)
class _Known:
    """What holds of a release whatever the model. The matrix asks each one a hundred times."""

    release: Release
    version: Version
    """That under which it would have been surveyed and measured."""
    declared: Declared | None
    patches: tuple[Patch, ...]
    problem: str | None
    too_old: str | None


def verdicts(identity: Identity, engine: Engine) -> list[Verdict]:
    """One for each surveyed release, the oldest first."""
    return _verdicts(identity, engine, _all_known(engine))


def verdict(identity: Identity, release: Release) -> Verdict:
    """For any version. Of one that was never surveyed, little is known and nothing is denied."""
    return _verdicts(identity, release.engine, [_know(release)])[0]


def surveyed_engines(name: str | None = None) -> list[Engine]:
    """All that have a survey, or the one that a user named."""
    if name is None:
        return [engine for engine in installed().engines.values() if _surveyed(engine)]
    engine = installed().engines.named(name.strip().lower())
    if not _surveyed(engine):
        raise UsageError(f"No release of {engine.name} has been surveyed; see `toolgraft survey`.")
    return [engine]


def releases(engine: Engine) -> list[Release]:
    return [known.release for known in _all_known(engine)]


@cache
def _all_known(engine: Engine) -> list[_Known]:
    return [_know(Release(engine, version)) for version in _surveyed(engine)]


def _know(release: Release) -> _Known:
    engine, version = release.engine, release.version
    if version.local and _HARDWARE_BUILD.fullmatch(version.local):  # any other may be a fork
        version = Version(version.public)
    first = engine.facts.grafts_from if engine.facts else "0"
    is_too_old = final_release(version) < Version(first)
    return _Known(
        release=release,
        version=version,
        declared=_surveyed(engine).get(version),
        patches=tuple(patches_for(release)),
        problem=_problems(engine).get(version),
        too_old=f"It grafts into {engine.name} from {first} on." if is_too_old else None,
    )


def _verdicts(identity: Identity, engine: Engine, asked: Iterable[_Known]) -> list[Verdict]:
    format, reasons, found = identity.format, identity.reasons, []
    choices = stock_choices(engine, format, identity.family, reasons) if format else None
    # A config's architectures are tried in turn, but a family's are those of different models.
    is_one_of = identity.family and identity.architectures == identity.family.architectures
    names = frozenset(identity.architectures)
    for known in asked:
        loads = stock = toolgraft = refusal = None
        if known.declared and names:
            listed = len(names & known.declared.architectures)
            loads = None if is_one_of and 0 < listed < len(names) else listed > 0
        if format and choices:
            stock = _stock(known, format, choices)
            toolgraft, refusal = _grafted(known, format, reasons)
        patches, is_surveyed = known.patches if toolgraft else (), known.declared is not None
        found.append(
            Verdict(
                known.release, loads, stock, toolgraft, patches, known.problem, refusal, is_surveyed
            )
        )
    return found


@cache
def _stock(known: _Known, format: str, choices: StockChoices) -> Serving | None:
    engine = known.release.engine
    if known.declared:
        names = choices.on(known.declared)
    else:
        near = _nearest(list(_surveyed(engine)), known.version)
        names = (near and choices.on(_surveyed(engine)[near])) or choices.on(None)
    if names is None:
        return None
    measured = _measurements(engine, format).get((known.version, "stock"))
    if measured is None:
        return Serving(names)
    score = measured.score
    if score.refused:
        lead = "" if score.refused.startswith(NOT_JUDGED) else "The test server did not start: "
        return Serving(names, note=lead + " ".join(score.refused.split()))
    if (used := score.parsers) != names:
        others = f"tool parser {used.tool or 'none'}, reasoning parser {used.reasoning or 'none'}"
        count = f"{score.passed} of {score.total} cases"
        return Serving(names, note=f"Another family's flags ({others}) passed {count}.")
    is_current = _has_todays_cases(engine, format, "stock", measured)
    return Serving(names, score, is_current, inferred_from=measured.inferred_from, older="cases")


@cache
def _grafted(known: _Known, format: str, reasons: bool) -> tuple[Serving | None, str | None]:
    if known.too_old:
        return None, known.too_old
    engine, names = known.release.engine, _graft_names(format, reasons)
    measured = _measurements(engine, format).get((known.version, "toolgraft"))
    if measured is None:
        refusal = _refusal_near(engine, format, known.version)
        return (None, refusal) if refusal else (Serving(names), None)
    if refused := " ".join((measured.score.refused or "").split()):
        return None, _our_refusal(refused) or f"The server did not start with it: {refused}"
    code = _CODE.get(key := (engine, format, known.patches))
    code = code or _CODE.setdefault(key, code_digest(known.release, format))
    is_current = measured.code == code and _has_todays_cases(engine, format, "toolgraft", measured)
    return Serving(names, measured.score, is_current, inferred_from=measured.inferred_from), None


def _has_todays_cases(engine: Engine, format: str, side: Side, measured: Measurement) -> bool:
    """Without stamps on both hands, nothing says otherwise."""
    shipped = _stamps(engine)
    today = shipped.formats.get(format, {}).get(side) if shipped and measured.stamps else None
    return today in (None, measured.cases)


@cache
def _graft_names(format: str, reasons: bool) -> ParserNames:
    detectors = installed().format(format)
    needs_reasoning = detectors.reasoning and (reasons or not detectors.tool_calls)
    return ParserNames(
        tool=PREFIX + format if detectors.tool_calls else None,
        reasoning=PREFIX + format if needs_reasoning else None,
    )


def _refusal_near(engine: Engine, format: str, version: Version) -> str | None:
    """Our own refusal is by design, so it also holds for the unmeasured releases around."""
    near = _nearest(_grafted_versions(engine, format), version)
    score = near and _measurements(engine, format)[near, "toolgraft"].score
    return _our_refusal(score.refused or "") if score else None


@cache
def _grafted_versions(engine: Engine, format: str) -> list[Version]:
    return sorted(version for version, side in _measurements(engine, format) if side != "stock")


def _our_refusal(refused: str) -> str | None:
    return refused.removeprefix(OUR_REFUSAL) if refused.startswith(OUR_REFUSAL) else None


def _nearest(ordered: Sequence[Version], version: Version) -> Version | None:
    """The last one up to this version, or else the first."""
    return ordered[max(bisect(ordered, version) - 1, 0)] if ordered else None
