"""Reads and writes the scores and stamps that ship with an engine's plugin."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from packaging.version import Version

from toolgraft._errors import ToolgraftError
from toolgraft.catalog._engines import Engine, Release
from toolgraft_tools.files import locked, replace_text
from toolgraft_tools.matrix.score import Score, Side

VERSION = 2
_PROBLEMS, _STAMPS = "unrunnable.json", "stamps.json"
_SCORE_KEYS = "tool_parser reasoning_parser passed total refused misses modes passed_ordinary"
_version = cache(Version)


@dataclass(frozen=True)
class Measurement:
    """A score, and the cases and code that it was measured with."""

    score: Score
    cases: str
    """A digest of the cases' stamps."""
    code: str
    """A digest of the adapter and the patches in that server; empty for the stock side."""
    stamps: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The stamp of each case, by id. A score from a file of version 1 has none."""
    inferred_from: Version | None = None
    """If the score is inferred, the release that it was measured on."""


@dataclass(frozen=True)
class Stamps:
    """The stamps that an up-to-date score has. They ship because computing them takes seconds."""

    adapter: str
    """A digest of the adapter's syntax trees."""
    adapter_text: str
    """A digest of the adapter's source text."""
    formats: Mapping[str, Mapping[str, str]]
    """`Measurement.cases`, by format and side."""


Measurements = dict[tuple[Version, Side], Measurement]


def measurements(engine: Engine, format: str) -> Measurements:
    stored = _read(_scores_file(engine, format), "outcomes", VERSION)
    stamps, found = stored.get("stamps", {}), {}
    for entry in stored.get("outcomes", ()):
        score = Score.from_json(entry["outcome"], "misses", "wrong")
        inferred = entry.get("inferred", {})
        for version, digests in entry["releases"].items():
            cases, code = digests.split(":")
            source = _version(inferred[version]) if version in inferred else None
            measurement = Measurement(score, cases, code, stamps.get(cases, {}), source)
            found[_version(version), entry["side"]] = measurement
    return found


def record(release: Release, format: str, side: Side, measurement: Measurement) -> None:
    record_all(release.engine, format, {(release.version, side): measurement})


def record_all(engine: Engine, format: str, new: Measurements) -> None:
    """Releases with the same score share one entry in the file."""
    path = _scores_file(engine, format)
    assert path is not None
    path.parent.mkdir(exist_ok=True)
    with locked(path.parent):
        known = dict(sorted((measurements(engine, format) | new).items(), key=lambda item: item[0]))
        alike: dict[tuple[Side, Score], dict[str, Measurement]] = defaultdict(dict)
        for (version, side), each in known.items():
            alike[side, each.score][str(version)] = each
        entries = ",\n".join(json.dumps(_entry(*key, group)) for key, group in alike.items())
        sets = {each.cases: each.stamps for each in known.values() if each.stamps}
        stamps = ",\n".join(f'"{name}": {json.dumps(each)}' for name, each in sets.items())
        body = f'"outcomes": [\n{entries}\n], "stamps": {{\n{stamps}\n}}'
        replace_text(path, f'{{"version": {VERSION}, {body}}}\n')


def _entry(side: Side, score: Score, releases: Mapping[str, Measurement]) -> dict[str, Any]:
    # This stored format has its own keys for the failures and their differences.
    fields = score.to_json()
    fields["misses"] = [
        {"case": each["case"], "modes": each["modes"], "wrong": each["differences"]}
        for each in fields["failures"]
    ]
    return {
        "side": side,
        "releases": {version: f"{each.cases}:{each.code}" for version, each in releases.items()},
        "inferred": {v: str(x.inferred_from) for v, x in releases.items() if x.inferred_from},
        "outcome": {key: fields[key] for key in _SCORE_KEYS.split()},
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
    """A reason of None records that the release ran."""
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


def _read(path: Path | None, keys: str, newest: int = 1) -> dict[str, Any]:
    """Reads a file that must have these keys, and any version up to `newest`."""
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
    raise ToolgraftError(f"{path} is not a score file of version {either}; reinstall its plugin.")
