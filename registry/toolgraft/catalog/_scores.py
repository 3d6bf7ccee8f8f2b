"""The measured scores that ship with an engine's plugin: one file for each format."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from packaging.version import Version

from toolgraft._errors import ToolgraftError
from toolgraft._files import locked
from toolgraft.catalog._engines import Engine, Release

VERSION = 1
Side = Literal["stock", "toolgraft"]
NOT_JUDGED = "Not judged: "
"""How `refused` begins where a stand-in model would be unfair to a stock parser."""
_PROBLEMS = "unrunnable.json"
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


@dataclass(frozen=True)
class Measurement:
    outcome: Outcome
    cases: str
    """A digest of the cases, and of the stand-in models that wrote them."""
    code: str
    """A digest of toolgraft's code in that server; empty for the stock side."""


def measurements(engine: Engine, format: str) -> dict[tuple[Version, Side], Measurement]:
    found = {}
    for entry in _read(_scores_file(engine, format)).get("outcomes", ()):
        outcome = _outcome(entry["outcome"])
        for version, stamp in entry["releases"].items():
            found[_version(version), entry["side"]] = Measurement(outcome, *stamp.split(":"))
    return found


def record(release: Release, format: str, side: Side, measurement: Measurement) -> None:
    """Releases that behave alike share one entry."""
    path = _scores_file(release.engine, format)
    assert path is not None
    path.parent.mkdir(exist_ok=True)
    with locked(path.parent):
        known = measurements(release.engine, format) | {(release.version, side): measurement}
        alike: dict[tuple[Side, Outcome], dict[str, str]] = defaultdict(dict)
        for (version, each_side), each in sorted(known.items(), key=lambda item: item[0]):
            alike[each_side, each.outcome][str(version)] = f"{each.cases}:{each.code}"
        entries = (
            json.dumps({"side": key[0], "releases": releases, "outcome": asdict(key[1])})
            for key, releases in alike.items()
        )
        lines = ",\n".join(entries)
        _write(path, f'{{"version": {VERSION}, "outcomes": [\n{lines}\n]}}\n')


def problems(engine: Engine) -> dict[Version, str]:
    """The releases that could not be run, each with the reason."""
    stored = _read(engine.facts.folder / _PROBLEMS if engine.facts else None).get("releases", {})
    return {Version(version): reason for version, reason in stored.items()}


def record_problem(release: Release, reason: str | None) -> None:
    """None says that the release ran."""
    assert release.engine.facts is not None
    folder = release.engine.facts.folder
    with locked(folder):
        known = {**problems(release.engine), release.version: reason}
        stored = {str(version): known[version] for version in sorted(known) if known[version]}
        text = json.dumps({"version": VERSION, "releases": stored}, indent=1)
        _write(folder / _PROBLEMS, text + "\n")


def _scores_file(engine: Engine, format: str) -> Path | None:
    return engine.facts.folder / "scores" / f"{format}.json" if engine.facts else None


def _outcome(fields: dict[str, Any]) -> Outcome:
    misses = tuple(
        Miss(miss["case"], tuple(miss["modes"]), tuple(Wrong(**each) for each in miss["wrong"]))
        for miss in fields["misses"]
    )
    return Outcome(**{**fields, "misses": misses})


def _read(path: Path | None) -> dict[str, Any]:
    if path is None or not path.exists():
        return {}
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
        if stored["version"] == VERSION:
            return stored
    except (ValueError, KeyError, TypeError):
        pass
    raise ToolgraftError(f"{path} is no file of scores of version {VERSION}; reinstall its plugin.")


def _write(path: Path, text: str) -> None:
    draft = path.with_suffix(".part")
    draft.write_text(text)
    draft.replace(path)
