"""One release's scores, kept in a JSON file so that a run can resume."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from toolgraft._errors import UsageError
from toolgraft._files import read_text
from toolgraft.catalog import Release
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.compat.judge import Difference
from toolgraft_tools.compat.overlay import code_roots
from toolgraft_tools.compat.replay import Failure, Score
from toolgraft_tools.compat.resume import Kept, kept
from toolgraft_tools.compat.stamps import case_stamps
from toolgraft_tools.files import replace_text
from toolgraft_tools.matrix.digest import code_digest, digest, syntax_digest

VERSION = 2


class _Entry(NamedTuple):
    digest: str
    """Of the adapter and the patches."""
    stamps: dict[str, str]
    """By the id of a case. An entry of version 1 has none, so it is kept but never reused."""
    score: Score


class Results:
    """Scores by format and side. With no folder, nothing is stored."""

    def __init__(self, release: Release, folder: Path | None) -> None:
        self._release = release
        self._head = {"engine": release.engine.name, "release": str(release.version)}
        self._path = folder / f"{release.engine.name}-{release.version}.json" if folder else None
        self._entries: dict[tuple[str, str], _Entry] = {}
        if self._path and self._path.exists():
            self._load(self._path)

    def get(self, side: str, cases: Sequence[Case]) -> Score | None:
        """The score of these very cases under code that behaves like today's."""
        known = self._kept(side, cases)
        return None if known.stale(cases) else known.score

    def has(self, side: str, cases: Sequence[Case]) -> bool:
        return self.get(side, cases) is not None

    def stale(self, side: str, cases: Sequence[Case]) -> list[Case]:
        return self._kept(side, cases).stale(cases)

    def put(self, side: str, cases: Sequence[Case], score: Score, in_part: bool = False) -> None:
        """With `in_part`, the score is of the stale cases alone."""
        whole = self._kept(side, cases).joined(score, cases) if in_part else score
        format, stamps = cases[0].format, case_stamps(self._release.engine, side, cases)
        self._entries[format, side] = _Entry(self._digest(side, format), stamps, whole)
        if self._path:
            self._save(self._path)

    def _kept(self, side: str, cases: Sequence[Case]) -> Kept:
        entry = self._entries.get((cases[0].format, side))
        if entry is None or entry.digest != self._digest(side, cases[0].format):
            return Kept()
        return kept(entry.score, entry.stamps, case_stamps(self._release.engine, side, cases))

    def _digest(self, side: str, format: str) -> str:
        if side == "stock":
            return ""
        code = code_digest(self._release, format)
        # Only `facts` say which code is the adapter.
        return code if self._release.engine.facts else digest([code, _code_digest()])

    def _save(self, path: Path) -> None:
        formats: dict[str, dict[str, Any]] = {}
        for (format, side), entry in sorted(self._entries.items()):
            fields = {"digest": entry.digest, **asdict(entry.score), "stamps": entry.stamps}
            formats.setdefault(format, {})[side] = fields
        path.parent.mkdir(parents=True, exist_ok=True)
        content = {"version": VERSION, **self._head, "formats": formats}
        replace_text(path, json.dumps(content, indent=1) + "\n")

    def _load(self, path: Path) -> None:
        try:
            stored = json.loads(read_text(path))
            head = {key: stored[key] for key in self._head}
            if stored["version"] not in (1, VERSION) or head != self._head:
                raise ValueError
            for format, sides in stored["formats"].items():
                for side, fields in sides.items():
                    self._entries[format, side] = _entry(fields)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise UsageError(
                f"{path} is not this release's result file of version 1 or {VERSION}; move it away."
            ) from None


def _entry(fields: dict[str, Any]) -> _Entry:
    code, stamps = fields.pop("digest"), dict(fields.pop("stamps", {}))
    for derived in "modes", "passed_ordinary":
        fields.pop(derived, None)
    failures = list(map(_failure, fields.pop("failures")))
    return _Entry(code, stamps, Score(failures=failures, **fields))


def _failure(fields: dict[str, Any]) -> Failure:
    differences = [Difference(**each) for each in fields["differences"]]
    return Failure(fields["case"], fields["modes"], differences)


@cache
def _code_digest() -> str:
    files = [file for root in code_roots() for file in sorted(root.rglob("*.py")) or [root]]
    return syntax_digest(map(read_text, files))
