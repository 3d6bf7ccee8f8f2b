"""Whether a release supports a model, with which parsers, and how well they score."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft._patches.patch import Patch, final_release
from toolgraft._registry import installed
from toolgraft.catalog import Declared, Engine, Release
from toolgraft_tools.engine_facts import Frontend
from toolgraft_tools.identify import Identity
from toolgraft_tools.matrix.digests import patches_for
from toolgraft_tools.matrix.parser_names import grafted_names
from toolgraft_tools.matrix.score import ON_FRONTEND, Side
from toolgraft_tools.matrix.score_files import problems
from toolgraft_tools.matrix.servings import (
    Serving,
    Subject,
    frontend_stock,
    graft_refusal,
    nearest,
    serving,
    subject,
)
from toolgraft_tools.matrix.survey import surveyed

_HARDWARE_BUILD = re.compile(r"(?:cu|rocm)[\d.]+|cpu|xpu")

_surveyed, _problems = cache(surveyed), cache(problems)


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
    frontend: Frontend | None = None
    """If the release runs behind its other frontend. toolgraft's side is then the proxy."""

    @property
    def label(self) -> str:
        return (
            f"{self.release.version} {self.frontend.name}"
            if self.frontend
            else str(self.release.version)
        )

    def serving(self, side: Side) -> Serving | None:
        return self.stock if side == "stock" else self.toolgraft

    @property
    def is_measured(self) -> bool:
        return any(side and side.score for side in (self.stock, self.toolgraft))

    @property
    def best(self) -> Serving | None:
        """The side to launch: toolgraft, unless stock is the only one or scored higher."""
        ours, stock = (side and side.score for side in (self.toolgraft, self.stock))
        if ours and stock and stock.share > ours.share:
            return self.stock
        return self.toolgraft or self.stock

    @property
    def is_usable(self) -> bool:
        """Anything unknown or unmeasured does not count against the release."""
        best = self.best
        if self.loads is False or best is None:
            return False
        return best.score is None or best.score.passed_ordinary > 0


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


def on_frontend(identity: Identity, verdict: Verdict) -> Verdict | None:
    """The same release behind the engine's other frontend. None if the engine has none."""
    engine, version = verdict.release.engine, _release_info(verdict.release).version
    if not (engine.facts and engine.facts.frontend and identity.format):
        return None
    scored = subject(engine, identity.format, identity.family, identity.reasons)
    stock, proxy = _frontend_sides(scored, version)
    frontend = engine.facts.frontend
    return replace(
        verdict, frontend=frontend, stock=stock, toolgraft=proxy, patches=(), refusal=None
    )


@cache
def _frontend_sides(scored: Subject, version: Version) -> tuple[Serving | None, Serving]:
    names = grafted_names(scored.format, scored.reasons)
    return frontend_stock(scored, version), serving(
        scored, version, ON_FRONTEND["toolgraft"], names
    )


def _verdicts(identity: Identity, engine: Engine, asked: Iterable[_ReleaseInfo]) -> list[Verdict]:
    format, found = identity.format, []
    scored = subject(engine, format, identity.family, identity.reasons) if format else None
    # An engine needs only one of a config's architectures. But a family's architectures belong
    # to different models, so if only some are listed, the answer is unknown.
    is_one_of = identity.family and identity.architectures == identity.family.architectures
    names = frozenset(identity.architectures)
    for info in asked:
        loads = stock = toolgraft = refusal = None
        if info.declared and names:
            listed = len(names & info.declared.architectures)
            loads = None if is_one_of and 0 < listed < len(names) else listed > 0
        if scored:
            stock = _stock(info, scored)
            toolgraft, refusal = _grafted(info, scored)
        patches, is_surveyed = info.patches if toolgraft else (), info.declared is not None
        found.append(
            Verdict(
                info.release, loads, stock, toolgraft, patches, info.problem, refusal, is_surveyed
            )
        )
    return found


@cache
def _stock(info: _ReleaseInfo, scored: Subject) -> Serving | None:
    choices, survey = scored.choices.at(info.version), _surveyed(scored.engine)
    if info.declared:
        names = choices.on(info.declared)
    else:
        near = nearest(list(survey), info.version)
        names = (near and choices.on(survey[near])) or choices.on(None)
    stock = serving(scored, info.version, "stock", names) if names else None
    is_wrong_guess = stock and stock.is_borrowed and stock.score and not stock.score.passed_ordinary
    return None if is_wrong_guess else stock


@cache
def _grafted(info: _ReleaseInfo, scored: Subject) -> tuple[Serving | None, str | None]:
    if refusal := info.too_old or graft_refusal(scored, info.version):
        return None, refusal
    names = grafted_names(scored.format, scored.reasons)
    return serving(scored, info.version, "toolgraft", names), None
