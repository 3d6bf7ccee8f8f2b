"""How one release serves one model: whether it lists it, and with which parsers, how well.

A score belongs to a format on a release. It is never carried over to a neighbouring release, nor
to other stock parsers than those that were measured.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.adapter import PREFIX
from toolgraft.catalog import Declared, Engine, ModelFamily, ParserNames, Release
from toolgraft.catalog._scores import Outcome, measurements, problems
from toolgraft.patching.patch import Patch, final_release
from toolgraft.support.digest import code_digest, patches_for
from toolgraft.support.faults import Fault, faults
from toolgraft.support.identify import Identity
from toolgraft.support.stock import stock_names
from toolgraft.support.survey import surveyed

State = Literal["not measured", "measured", "measured with older code"]
_OUR_REFUSAL = "toolgraft: "
_NOT_JUDGED = "Not judged: "
_HARDWARE_BUILD = re.compile(r"(?:cu|rocm)[\d.]+|cpu|xpu")

_surveyed, _measurements, _problems = cache(surveyed), cache(measurements), cache(problems)


@dataclass(frozen=True, eq=False)
class Serving:
    """One side that can serve the model: the engine's own parsers, or toolgraft's."""

    parsers: ParserNames
    outcome: Outcome | None = None
    """None if it was not measured."""
    is_current: bool = True
    """False if toolgraft's code has changed since."""
    note: str | None = None
    """A sentence on why it was not measured, where there is more to say than that."""

    @property
    def state(self) -> State:
        if self.outcome is None:
            return "not measured"
        return "measured" if self.is_current else "measured with older code"

    @property
    def faults(self) -> list[Fault]:
        return faults(self.outcome.misses) if self.outcome else []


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
        return any(side and side.outcome for side in (self.stock, self.toolgraft))

    @property
    def best(self) -> Serving | None:
        """The side to launch: toolgraft, unless stock is the only one or scored higher."""
        ours, stock = (side and side.outcome for side in (self.toolgraft, self.stock))
        if ours and stock and stock.passed * ours.total > ours.passed * stock.total:
            return self.stock
        return self.toolgraft or self.stock

    @property
    def will_do(self) -> bool:
        """False only on evidence: what is unknown or unmeasured does not count against it."""
        best = self.best
        if self.loads is False or best is None:
            return False
        return best.outcome is None or best.outcome.passed > 0


def verdicts(identity: Identity, engine: Engine) -> list[Verdict]:
    """One for each surveyed release, the oldest first."""
    return [verdict(identity, release) for release in releases(engine)]


def surveyed_engines(name: str | None = None) -> list[Engine]:
    """All that have a survey, or the one that a user named."""
    if name is None:
        return [engine for engine in installed().engines.values() if releases(engine)]
    engine = installed().engines.named(name.strip().lower())
    if not releases(engine):
        raise UsageError(f"No release of {engine.name} has been surveyed; see `toolgraft survey`.")
    return [engine]


@cache
def releases(engine: Engine) -> list[Release]:
    return [Release(engine, version) for version in sorted(_surveyed(engine))]


def verdict(identity: Identity, release: Release) -> Verdict:
    """For any version. Of one that was never surveyed, little is known and nothing is denied."""
    engine, version = release.engine, _without_hardware(release.version)
    declared = _surveyed(engine).get(version)
    stock = toolgraft = refusal = None
    if format := identity.format:
        stock = _stock(engine, version, format, identity.family, identity.reasons)
        toolgraft, refusal = _grafted(engine, version, format, identity.reasons)
    return Verdict(
        release=release,
        loads=declared and lists(declared, identity),
        stock=stock,
        toolgraft=toolgraft,
        patches=tuple(patches_for(release)) if toolgraft else (),
        problem=_problems(engine).get(version),
        refusal=refusal,
        is_surveyed=declared is not None,
    )


def lists(declared: Declared, identity: Identity) -> bool | None:
    listed = {name in declared.architectures for name in identity.architectures}
    # A config's architectures are tried in turn, but a family's are those of different models.
    is_one_of = identity.family and identity.architectures == identity.family.architectures
    return None if not listed or (is_one_of and len(listed) > 1) else True in listed


def _without_hardware(version: Version) -> Version:
    """`1.0+cpu` is the release 1.0. Any other local label may be a fork."""
    is_build = version.local and _HARDWARE_BUILD.fullmatch(version.local)
    return Version(version.public) if is_build else version


def _stock(
    engine: Engine, version: Version, format: str, family: ModelFamily | None, reasons: bool
) -> Serving | None:
    survey = _surveyed(engine)
    if version in survey:
        names = stock_names(engine, format, family, reasons, survey[version])
    else:
        near = _nearest(survey, version)
        names = stock_names(engine, format, family, reasons, near and survey[near])
        names = names or stock_names(engine, format, family, reasons, None)
    if names is None:
        return None
    measured = _measurements(engine, format).get((version, "stock"))
    if measured is None:
        return Serving(names)
    outcome = measured.outcome
    if outcome.refused:
        lead = "" if outcome.refused.startswith(_NOT_JUDGED) else "The test server did not start: "
        return Serving(names, note=lead + " ".join(outcome.refused.split()))
    used = ParserNames(tool=outcome.tool_parser, reasoning=outcome.reasoning_parser)
    if used != names:
        return Serving(names, note="The format was measured with another family's stock parsers.")
    return Serving(names, outcome)


@cache
def _grafted(
    engine: Engine, version: Version, format: str, reasons: bool
) -> tuple[Serving | None, str | None]:
    if engine.facts and final_release(version) < Version(engine.facts.grafts_from):
        return None, f"It grafts into {engine.name} from {engine.facts.grafts_from} on."
    detectors, scores = installed().format(format), _measurements(engine, format)
    needs_reasoning = detectors.reasoning and (reasons or not detectors.tool_calls)
    names = ParserNames(
        tool=PREFIX + format if detectors.tool_calls else None,
        reasoning=PREFIX + format if needs_reasoning else None,
    )
    near = _nearest((each for each, side in scores if side == "toolgraft"), version)
    if near is None:
        return Serving(names), None
    measured = scores[near, "toolgraft"]
    refused = " ".join((measured.outcome.refused or "").split())
    # Our own refusal is by design, so it also holds for the releases around.
    if refused.startswith(_OUR_REFUSAL):
        return None, refused.removeprefix(_OUR_REFUSAL)
    if near != version:
        return Serving(names), None
    if refused:
        return None, f"The server did not start with it: {refused}"
    is_current = measured.code == code_digest(Release(engine, version), format)
    return Serving(names, measured.outcome, is_current), None


def _nearest(known: Iterable[Version], version: Version) -> Version | None:
    """The last one up to this version, or else the first."""
    ordered = sorted(known)
    earlier = [each for each in ordered if each <= version]
    return earlier[-1] if earlier else next(iter(ordered), None)
