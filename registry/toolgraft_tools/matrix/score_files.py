"""Reads and writes the scores and stamps that ship with an engine's plugin."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from packaging.version import Version

from toolgraft._errors import ToolgraftError
from toolgraft._registry import installed
from toolgraft.catalog._engines import Engine, Release
from toolgraft_tools.files import locked, replace_text
from toolgraft_tools.matrix.score import Failure, Score

VERSION, STAMPS_VERSION = 3, 2
_PROBLEMS, _STAMPS = "unrunnable.json", "stamps.json"
_SCORE_KEYS = "tool_parser reasoning_parser passed total refused left_out"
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
    proxy: str
    proxy_text: str
    """The same two for the proxy."""
    formats: Mapping[str, Mapping[str, Mapping[str, str]]]
    """`Measurement.cases`, by format, family and side."""


class Key(NamedTuple):
    version: Version
    side: str
    family: str = ""
    """Empty for a format that has no family. Older files have one score for all families."""


Measurements = dict[Key, Measurement]


class ScoreFile:
    """One format's scores. They are built when asked for, since `compare` needs few of them."""

    def __init__(self, engine: Engine, format: str) -> None:
        self._stored = _read(_scores_file(engine, format), "outcomes", VERSION)
        self._entries: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
        for entry in self._stored.get("outcomes", ()):
            self._entries[entry["side"], entry.get("family", "")].append(entry)
        self._shared_failure = cache(
            lambda n: Failure.from_json(self._stored["misses"][n], "wrong")
        )
        self._scores: dict[int, Score] = {}
        self._by_version = cache(self._index)

    def versions(self, side: str, family: str) -> list[Version]:
        return sorted(self._by_version(side, family))

    def get(self, version: Version, side: str, family: str) -> Measurement | None:
        if (found := self._by_version(side, family).get(version)) is None:
            return None
        name, entry = found
        cases, code = entry["releases"][name].split(":")
        source, stamps = entry.get("inferred", {}).get(name), self._stored.get("stamps", {})
        inferred_from = _version(source) if source else None
        return Measurement(self._score(entry), cases, code, stamps.get(cases, {}), inferred_from)

    def all(self) -> Measurements:
        keys = (
            Key(version, *kind) for kind in self._entries for version in self._by_version(*kind)
        )
        return {key: each for key in keys if (each := self.get(*key))}

    def _index(self, side: str, family: str) -> dict[Version, tuple[str, dict[str, Any]]]:
        entries = self._entries.get((side, family), ())
        return {_version(name): (name, entry) for entry in entries for name in entry["releases"]}

    def _score(self, entry: dict[str, Any]) -> Score:
        if id(entry) not in self._scores:
            # An older file has its misses in place.
            failures = (
                self._shared_failure(x) if isinstance(x, int) else Failure.from_json(x, "wrong")
                for x in entry["outcome"]["misses"]
            )
            self._scores[id(entry)] = Score.from_json(entry["outcome"], failures)
        return self._scores[id(entry)]


def measurements(engine: Engine, format: str) -> Measurements:
    return ScoreFile(engine, format).all()


def measured_versions(engine: Engine) -> list[Version]:
    """The releases that were run, oldest first."""
    scores = (measurements(engine, format.name).items() for format in installed().formats)
    return sorted({key.version for some in scores for key, x in some if not x.inferred_from})


def record(engine: Engine, format: str, changes: Mapping[Key, Measurement | None]) -> None:
    """None removes a score. Releases with the same score share one entry in the file."""
    path = _scores_file(engine, format)
    assert path is not None
    path.parent.mkdir(exist_ok=True)
    with locked(path.parent):
        merged = sorted({**measurements(engine, format), **changes}.items(), key=itemgetter(0))
        known = {key: each for key, each in merged if each}
        alike: dict[tuple[str, str, Score], dict[str, Measurement]] = defaultdict(dict)
        for (version, side, family), each in known.items():
            alike[side, family, each.score][str(version)] = each
        numbers: dict[Failure, int] = {}
        entries = [_entry(*key, group, numbers) for key, group in alike.items()]
        sets = {each.cases: each.stamps for each in known.values() if each.stamps}
        stamps = ",\n".join(f'"{name}": {json.dumps(each)}' for name, each in sets.items())
        lists = f'"outcomes": {_lines(entries)}, "misses": {_lines(map(_miss, numbers))}'
        replace_text(path, f'{{"version": {VERSION}, {lists}, "stamps": {{\n{stamps}\n}}}}\n')


def _lines(items: Iterable[object]) -> str:
    return "[\n" + ",\n".join(map(json.dumps, items)) + "\n]"


def _entry(
    side: str,
    family: str,
    score: Score,
    releases: Mapping[str, Measurement],
    numbers: dict[Failure, int],
) -> dict[str, Any]:
    """Adds the score's failures to `numbers`, which gives each one's place in the file."""
    outcome = {key: getattr(score, key) for key in _SCORE_KEYS.split()} | score.counts()
    outcome["misses"] = [numbers.setdefault(each, len(numbers)) for each in score.failures]
    return {
        "side": side,
        "family": family,
        "releases": {version: f"{each.cases}:{each.code}" for version, each in releases.items()},
        "inferred": {v: str(x.inferred_from) for v, x in releases.items() if x.inferred_from},
        "outcome": outcome,
    }


def _miss(failure: Failure) -> dict[str, Any]:
    miss = dict(vars(failure))
    miss["wrong"] = list(map(vars, miss.pop("differences")))
    return miss


def shipped_stamps(engine: Engine) -> Stamps | None:
    stored = _read(_in_facts(engine, _STAMPS), "adapter adapter_text formats", STAMPS_VERSION)
    if stored.get("version") != STAMPS_VERSION:  # it holds nothing that cannot be computed again
        return None
    return Stamps(*(stored[each.name] for each in fields(Stamps)))


def ship_stamps(engine: Engine, stamps: Stamps) -> None:
    assert engine.facts is not None
    with locked(engine.facts.folder):
        text = json.dumps({"version": STAMPS_VERSION, **asdict(stamps)}, indent=1)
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
