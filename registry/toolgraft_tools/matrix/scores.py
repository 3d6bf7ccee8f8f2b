"""The scores that ship with an engine's plugin, one file for each format, and today's stamps."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from packaging.version import Version

from toolgraft._errors import ToolgraftError
from toolgraft.catalog._engines import Engine, Release
from toolgraft_tools.files import locked, replace_text
from toolgraft_tools.matrix.modes import ORDINARY, passed_by_mode, passed_in

VERSION = 2
Side = Literal["stock", "toolgraft"]
SIDES: tuple[Side, ...] = ("stock", "toolgraft")
NOT_JUDGED = "Not judged: "
"""How `refused` begins where a stand-in model would be unfair to a stock parser."""
_PROBLEMS, _STAMPS = "unrunnable.json", "stamps.json"
_version = cache(Version)


@dataclass(frozen=True)
class Wrong:
    """One field of a reply. The values are excerpts of JSON text, and None for an outside case."""

    field: str
    expected: str | None = None
    actual: str | None = None


@dataclass(frozen=True)
class Miss:
    case: str
    modes: tuple[str, ...]
    wrong: tuple[Wrong, ...]


@dataclass(frozen=True)
class Outcome:
    tool_parser: str | None
    reasoning_parser: str | None
    passed: int
    total: int
    refused: str | None
    """Why the server would not take these parsers, or why the side cannot be judged."""
    misses: tuple[Miss, ...]

    @cached_property
    def modes(self) -> dict[str, int]:
        """How many cases are right in each mode."""
        return passed_by_mode(0 if self.refused else self.total, self.misses)

    @cached_property
    def passed_ordinary(self) -> int:
        """How many are right both unstreamed and at one token a step."""
        return passed_in(ORDINARY, 0 if self.refused else self.total, self.misses)


@dataclass(frozen=True)
class Measurement:
    outcome: Outcome
    cases: str
    """A digest of the cases' stamps."""
    code: str
    """A digest of the adapter and the patches in that server; empty for the stock side."""
    stamps: Mapping[str, str] = field(default_factory=dict, hash=False)
    """By the id of a case. A score of version 1 has none."""
    inferred_from: Version | None = None
    """The release that was run, if this one was not."""


@dataclass(frozen=True)
class Stamps:
    """What a current score carries. They ship, because tracing the cases takes seconds."""

    adapter: str
    """A digest of its syntax trees."""
    adapter_text: str
    """A digest of the text that those were read from."""
    formats: Mapping[str, Mapping[str, str]]
    """`Measurement.cases`, by format and side."""


Measurements = dict[tuple[Version, Side], Measurement]


def measurements(engine: Engine, format: str) -> Measurements:
    stored = _read(_scores_file(engine, format), "outcomes", VERSION)
    stamps, found = stored.get("stamps", {}), {}
    for entry in stored.get("outcomes", ()):
        outcome, inferred = _outcome(entry["outcome"]), entry.get("inferred", {})
        for version, digests in entry["releases"].items():
            cases, code = digests.split(":")
            source = _version(inferred[version]) if version in inferred else None
            measurement = Measurement(outcome, cases, code, stamps.get(cases, {}), source)
            found[_version(version), entry["side"]] = measurement
    return found


def record(release: Release, format: str, side: Side, measurement: Measurement) -> None:
    record_all(release.engine, format, {(release.version, side): measurement})


def record_all(engine: Engine, format: str, new: Measurements) -> None:
    """Releases that behave alike share one entry."""
    path = _scores_file(engine, format)
    assert path is not None
    path.parent.mkdir(exist_ok=True)
    with locked(path.parent):
        known = dict(sorted((measurements(engine, format) | new).items(), key=lambda item: item[0]))
        alike: dict[tuple[Side, Outcome], dict[str, Measurement]] = defaultdict(dict)
        for (version, side), each in known.items():
            alike[side, each.outcome][str(version)] = each
        entries = ",\n".join(json.dumps(_entry(*key, group)) for key, group in alike.items())
        sets = {each.cases: each.stamps for each in known.values() if each.stamps}
        stamps = ",\n".join(f'"{name}": {json.dumps(each)}' for name, each in sets.items())
        body = f'"outcomes": [\n{entries}\n], "stamps": {{\n{stamps}\n}}'
        replace_text(path, f'{{"version": {VERSION}, {body}}}\n')


def _entry(side: Side, outcome: Outcome, releases: Mapping[str, Measurement]) -> dict[str, Any]:
    counts = {"modes": outcome.modes, "passed_ordinary": outcome.passed_ordinary}
    return {
        "side": side,
        "releases": {version: f"{each.cases}:{each.code}" for version, each in releases.items()},
        "inferred": {v: str(x.inferred_from) for v, x in releases.items() if x.inferred_from},
        "outcome": asdict(outcome) | counts,
    }


def shipped_stamps(engine: Engine) -> Stamps | None:
    stored = _read(_in_facts(engine, _STAMPS), "adapter adapter_text formats")
    return Stamps(stored["adapter"], stored["adapter_text"], stored["formats"]) if stored else None


def ship_stamps(engine: Engine, stamps: Stamps) -> None:
    assert engine.facts is not None
    with locked(engine.facts.folder):
        text = json.dumps({"version": 1, **asdict(stamps)}, indent=1)
        replace_text(engine.facts.folder / _STAMPS, text + "\n")


def problems(engine: Engine) -> dict[Version, str]:
    """The releases that could not be run, each with the reason."""
    stored = _read(_in_facts(engine, _PROBLEMS), "releases").get("releases", {})
    return {Version(version): reason for version, reason in stored.items()}


def record_problem(release: Release, reason: str | None) -> None:
    """None says that the release ran."""
    assert release.engine.facts is not None
    folder = release.engine.facts.folder
    with locked(folder):
        known = {**problems(release.engine), release.version: reason}
        stored = {str(version): known[version] for version in sorted(known) if known[version]}
        text = json.dumps({"version": 1, "releases": stored}, indent=1)
        replace_text(folder / _PROBLEMS, text + "\n")


def _scores_file(engine: Engine, format: str) -> Path | None:
    return _in_facts(engine, f"scores/{format}.json")


def _in_facts(engine: Engine, name: str) -> Path | None:
    return engine.facts.folder / name if engine.facts else None


def _outcome(fields: dict[str, Any]) -> Outcome:
    misses = tuple(
        Miss(miss["case"], tuple(miss["modes"]), tuple(Wrong(**each) for each in miss["wrong"]))
        for miss in fields["misses"]
    )
    plain = ("tool_parser", "reasoning_parser", "passed", "total", "refused")
    return Outcome(**{name: fields[name] for name in plain}, misses=misses)


def _read(path: Path | None, keys: str, newest: int = 1) -> dict[str, Any]:
    """A file that has these keys, of any version up to the newest."""
    if path is None or not path.exists():
        return {}
    known = range(1, newest + 1)
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
        if stored["version"] in known and stored.keys() >= set(keys.split()):
            return stored
    except (ValueError, KeyError, TypeError):
        pass
    either = " or ".join(map(str, known))
    raise ToolgraftError(f"{path} is no file of scores of version {either}; reinstall its plugin.")
