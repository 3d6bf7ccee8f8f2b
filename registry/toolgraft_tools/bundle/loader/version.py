"""Reads an engine's version before the engine is imported."""

import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from packaging.version import InvalidVersion, Version

from toolgraft._patches.tree import as_text, read_bytes

_VERSION_LINE = re.compile(r"^__version__\b.*?['\"]([^'\"]+)['\"]", re.MULTILINE)
# What build tools call a checkout that has no tags.
_PLACEHOLDER = re.compile(r"0\.0\.0\b|0\.[01](\.1)?\.dev")


def installed_version(name: str, root: Path) -> Version | None:
    for text in filter(None, _claims(name, root)):
        with suppress(InvalidVersion):
            if not _PLACEHOLDER.match(text):
                return Version(text)
    return None


def _claims(name: str, root: Path) -> Iterator[str | None]:
    """The most reliable first. An editable install has its metadata elsewhere."""
    beside = {each.version for each in distributions(name=name, path=[str(root)])}
    if len(beside) == 1:
        yield from beside
    for file in ("_version.py", "version.py"):
        line = _VERSION_LINE.search(as_text(read_bytes(root / name / file)) or "")
        yield line[1] if line else None
    if not beside:
        yield next((each.version for each in distributions(name=name)), None)
