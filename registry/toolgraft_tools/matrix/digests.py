"""Digests of the code that a score depends on, by which `which` detects an outdated score."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from toolgraft import adapter
from toolgraft._patches.known import known_patches
from toolgraft._patches.patch import Patch, series
from toolgraft._registry import installed
from toolgraft.catalog import Engine, Release
from toolgraft_tools.matrix.ast_text import syntax_of
from toolgraft_tools.matrix.score import ON_FRONTEND, STOCK_SIDES
from toolgraft_tools.matrix.score_files import Stamps, shipped_stamps

_RUNTIME_ADAPTER = Path(adapter.__file__).parent
_PROXY = Path(__file__).parents[1] / "proxy"
_SCRIPTED_PREFIX = "_script"
"""Adapter modules with this prefix run only in a scripted server, so they affect no score."""


def side_digest(release: Release, side: str, format: str) -> str:
    """The code that this side's score depends on, besides the parser."""
    if side in STOCK_SIDES:
        return ""
    return (
        _proxy_code(release.engine)
        if side == ON_FRONTEND["toolgraft"]
        else code_digest(release, format)
    )


def code_digest(release: Release, format: str) -> str:
    """Covers the adapter and the patches. The parser itself is covered by the cases' stamps."""
    diffs = (patch.diff for patch in patches_for(release))
    return digest([_shared_code(release.engine), _roles(format), *diffs])


def cases_digest(stamps: Mapping[str, str]) -> str:
    return digest([json.dumps(stamps, sort_keys=True)])


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:10]


def syntax_digest(sources: Iterable[str]) -> str:
    return digest(sorted(map(syntax_of, sources)))


def fresh_stamps(engine: Engine, formats: Mapping[str, Mapping[str, Mapping[str, str]]]) -> Stamps:
    both = _adapter_sources(engine), _proxy_sources()
    adapter, proxy = ((syntax_digest(sources), digest(sources)) for sources in both)
    return Stamps(*adapter, *proxy, formats)


@cache
def patches_for(release: Release) -> list[Patch]:
    return series(_patches(), release)


_patches = cache(known_patches)


def _roles(format: str) -> str:
    """The format's detectors decide which parser flags are set, and if an engine can serve it."""
    detectors = installed().format(format)
    both = detectors.reasoning, detectors.tool_calls
    return repr([each and bool(each.channels) for each in both])


@cache
def _shared_code(engine: Engine) -> str:
    shipped = shipped_stamps(engine)
    return _code(
        _adapter_sources(engine), {shipped.adapter_text: shipped.adapter} if shipped else {}
    )


@cache
def _proxy_code(engine: Engine) -> str:
    shipped = shipped_stamps(engine)
    return _code(_proxy_sources(), {shipped.proxy_text: shipped.proxy} if shipped else {})


def _code(sources: list[str], by_text: Mapping[str, str]) -> str:
    """Parsing the sources is slow, so the shipped digest is reused while their text is the same."""
    return by_text.get(digest(sources)) or syntax_digest(sources)


def _runtime_files() -> list[Path]:
    return [
        file
        for file in _RUNTIME_ADAPTER.rglob("*.py")
        if not file.relative_to(_RUNTIME_ADAPTER).parts[0].startswith(_SCRIPTED_PREFIX)
    ]


def _proxy_sources() -> list[str]:
    files = [*_runtime_files(), *_PROXY.rglob("*.py")]
    return sorted(file.read_text("utf-8") for file in files if file.name != "__init__.py")


def _adapter_sources(engine: Engine) -> list[str]:
    files, tops = _runtime_files(), [_RUNTIME_ADAPTER]
    if facts := engine.facts:
        apart = {facts.folder, *facts.test_bed} - {facts.adapter, *facts.adapter.parents}
        files += (f for f in facts.adapter.rglob("*.py") if apart.isdisjoint((f, *f.parents)))
        tops.append(facts.adapter)
    # These only list names, or describe the engine.
    listings = {top / name for top in tops for name in ("__init__.py", "plugin.py")}
    return sorted(file.read_text("utf-8") for file in files if file not in listings)
