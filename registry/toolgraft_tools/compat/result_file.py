"""The file of `compat --results`: one release's scores as JSON, so that a run can resume."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from toolgraft._errors import UsageError
from toolgraft._files import read_text
from toolgraft.catalog import Release
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.compat.overlay import code_roots
from toolgraft_tools.compat.score_store import ScoreStore
from toolgraft_tools.files import replace_text
from toolgraft_tools.matrix.digests import cases_digest, digest, syntax_digest
from toolgraft_tools.matrix.score import Failure, Score
from toolgraft_tools.matrix.score_files import Measurement

VERSION = 2


class ResultFile(ScoreStore):
    """With no folder, the scores are kept only in memory."""

    def __init__(self, release: Release, folder: Path | None) -> None:
        super().__init__(release)
        self._head = {"engine": release.engine.name, "release": str(release.version)}
        self._path = folder / f"{release.engine.name}-{release.version}.json" if folder else None
        self._entries: dict[tuple[str, str], Measurement] = {}
        if self._path and self._path.exists():
            self._read(self._path)

    def _load(self, side: str, cases: Sequence[Case]) -> Measurement | None:
        return self._entries.get((cases[0].format, side))

    def _save(self, side: str, cases: Sequence[Case], measurement: Measurement) -> None:
        self._entries[cases[0].format, side] = measurement
        if self._path:
            self._write(self._path)

    def _code(self, side: str, format: str) -> str:
        code = super()._code(side, format)
        if side == "proxy":
            return _all_code(with_tools=True)
        # Without `facts` we cannot tell which code is the adapter, so all of it counts.
        return digest([code, _all_code()]) if code and not self._release.engine.facts else code

    def _write(self, path: Path) -> None:
        formats: dict[str, dict[str, Any]] = {}
        for (format, side), entry in sorted(self._entries.items()):
            fields = {"digest": entry.code, **entry.score.to_json(), "stamps": entry.stamps}
            formats.setdefault(format, {})[side] = fields
        path.parent.mkdir(parents=True, exist_ok=True)
        content = {"version": VERSION, **self._head, "formats": formats}
        replace_text(path, json.dumps(content, indent=1) + "\n")

    def _read(self, path: Path) -> None:
        try:
            stored = json.loads(read_text(path))
            head = {key: stored[key] for key in self._head}
            if stored["version"] not in (1, VERSION) or head != self._head:
                raise ValueError
            for format, sides in stored["formats"].items():
                for side, fields in sides.items():
                    # An entry of version 1 has no stamps, so it is kept but never reused.
                    score = Score.from_json(fields, map(Failure.from_json, fields["failures"]))
                    stamps = dict(fields.get("stamps", {}))
                    entry = Measurement(score, cases_digest(stamps), fields["digest"], stamps)
                    self._entries[format, side] = entry
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise UsageError(
                f"{path} is not this release's result file of version 1 or {VERSION}; "
                "move it, or give --results another folder."
            ) from None


@cache
def _all_code(with_tools: bool = False) -> str:
    files = [
        file for root in code_roots(with_tools) for file in sorted(root.rglob("*.py")) or [root]
    ]
    return syntax_digest(map(read_text, files))
