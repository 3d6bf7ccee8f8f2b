"""One release's scores, kept in a JSON file so that a run can resume."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from toolgraft._errors import UsageError
from toolgraft._files import read_text
from toolgraft.catalog import Release
from toolgraft.compat.cases import Case
from toolgraft.compat.judge import Difference
from toolgraft.compat.overlay import code_roots
from toolgraft.compat.replay import Failure, Score
from toolgraft.patching.known import known_patches

VERSION = 1


class Results:
    """Scores by format and side. With no folder, nothing is stored."""

    def __init__(self, release: Release, folder: Path | None) -> None:
        self._head = {
            "version": VERSION,
            "engine": release.engine.name,
            "release": str(release.version),
        }
        self._path = folder / f"{release.engine.name}-{release.version}.json" if folder else None
        self._scores: dict[tuple[str, str], tuple[str, Score]] = {}
        if self._path and self._path.exists():
            self._load(self._path)

    def get(self, side: str, cases: Sequence[Case]) -> Score | None:
        """The score of these very cases under this very code."""
        stored, score = self._scores.get((cases[0].format, side), (None, None))
        return score if stored == _digest(cases) else None

    def has(self, side: str, cases: Sequence[Case]) -> bool:
        return self.get(side, cases) is not None

    def put(self, side: str, cases: Sequence[Case], score: Score) -> None:
        self._scores[cases[0].format, side] = _digest(cases), score
        if self._path:
            formats: dict[str, dict[str, Any]] = {}
            for (format, each_side), (digest, each) in sorted(self._scores.items()):
                formats.setdefault(format, {})[each_side] = {"digest": digest, **asdict(each)}
            self._path.parent.mkdir(parents=True, exist_ok=True)
            draft = self._path.with_suffix(".part")
            draft.write_text(json.dumps({**self._head, "formats": formats}, indent=1) + "\n")
            draft.replace(self._path)

    def _load(self, path: Path) -> None:
        try:
            stored = json.loads(read_text(path))
            if {key: stored[key] for key in self._head} != self._head:
                raise ValueError
            for format, sides in stored["formats"].items():
                for side, fields in sides.items():
                    digest, failures = fields.pop("digest"), map(_failure, fields.pop("failures"))
                    self._scores[format, side] = digest, Score(failures=list(failures), **fields)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise UsageError(
                f"{path} is not this release's result file of version {VERSION}; move it away."
            ) from None


def _failure(fields: dict[str, Any]) -> Failure:
    differences = [Difference(**each) for each in fields["differences"]]
    return Failure(fields["case"], fields["modes"], differences)


def _digest(cases: Sequence[Case]) -> str:
    text = json.dumps([_code_digest(), *map(asdict, cases)])
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def _code_digest() -> str:
    files = [file for root in code_roots() for file in sorted(root.rglob("*.py")) or [root]]
    digest = hashlib.sha256()
    for file in [*files, *(patch.path for patch in known_patches())]:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()
