"""Scores the stock parsers and toolgraft on one release. Each side's server runs all formats."""

from collections.abc import Container, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from toolgraft._patches.known import known_patches
from toolgraft._patches.patch import series
from toolgraft.catalog import ParserNames, RealTokens, Release
from toolgraft_tools.compat.cases import Case, CasesByFormat
from toolgraft_tools.compat.environment import Environment, Report, ensure_environment
from toolgraft_tools.compat.replay import score
from toolgraft_tools.compat.score_store import ScoreStore
from toolgraft_tools.compat.server import Server, Setup, serving
from toolgraft_tools.compat.standin import stand_in
from toolgraft_tools.compat.vocabulary import Vocabulary
from toolgraft_tools.matrix.parser_names import grafted_names
from toolgraft_tools.matrix.score import STOCK_SIDES, Score


@dataclass(frozen=True)
class Comparison:
    release: Release
    format: str
    case_ids: Sequence[str]
    patches: Sequence[str]
    stock: Score
    toolgraft: Score


def patch_names(release: Release) -> list[str]:
    return [patch.name for patch in series(known_patches(), release)]


def stock_setup(release: Release, format: str) -> Setup:
    """The server starts with no parser, since the release may have none for this format."""
    return Setup("stock", stand_in(format, release.engine.name), ParserNames())


def grafted_setup(release: Release, format: str, patches: Sequence[str]) -> Setup:
    model = stand_in(format, release.engine.name)
    names = grafted_names(format)
    return Setup("toolgraft", model, names, True, patches, special_markers=True)


def proxied_setup(release: Release, format: str) -> Setup:
    model = stand_in(format, release.engine.name)
    return Setup("proxy", model, ParserNames(), special_markers=True, proxied=True)


def real_tokens_of(environment: Environment, formats: Container[str]) -> dict[str, RealTokens]:
    """For the `Setup` of a stock server that is scored on these formats."""
    return {name: x for name, x in environment.server.real_tokens.items() if name in formats}


def compare(
    release: Release,
    by_format: CasesByFormat,
    patched: bool,
    results: ScoreStore,
    report: Report,
    use_conda: bool = True,
    proxied: bool = False,
) -> list[Comparison]:
    """If `proxied`, toolgraft's side is the proxy in front of a stock server with no parsers."""
    first, patches = next(iter(by_format)), patch_names(release) if patched and not proxied else []
    ours = "proxy" if proxied else "toolgraft" if patches == patch_names(release) else "unpatched"
    setup = proxied_setup(release, first) if proxied else grafted_setup(release, first, patches)
    setups = {"stock": stock_setup(release, first), ours: setup}
    score_missing(release, list(by_format.values()), setups, results, report, use_conda)
    comparisons = []
    for format, cases in by_format.items():
        stock, grafted = results.get("stock", cases), results.get(ours, cases)
        assert stock is not None
        assert grafted is not None
        ids = [case.id for case in cases]
        comparisons.append(Comparison(release, format, ids, patches, stock, grafted))
    return comparisons


def score_missing(
    release: Release,
    groups: Sequence[Sequence[Case]],
    setups: Mapping[str, Setup],
    store: ScoreStore,
    report: Report,
    use_conda: bool = True,
) -> None:
    """Starts a server for each side that lacks a score, and stores each score once it is ready."""
    missing = {
        side: numbers
        for side in setups
        if (numbers := {n for n, cases in enumerate(groups, 1) if store.stale(side, cases)})
    }
    if not missing:
        return
    environment = ensure_environment(release, report, use_conda)
    vocabulary = Vocabulary(case.text for cases in groups for case in cases)
    real = real_tokens_of(environment, {cases[0].format for cases in groups})
    needed = [replace(setups[x], real_tokens=real if x in STOCK_SIDES else {}) for x in missing]
    report(f"{release}: starting the {' and the '.join(missing)} server")
    # The pool exits last. On Ctrl-C the servers stop first, which ends its pending requests.
    with (
        ThreadPoolExecutor(len(missing)) as pool,
        serving(environment, vocabulary, *needed) as started,
    ):
        servers: dict[str, Server] = dict(zip(missing, started, strict=True))
        for number, cases in enumerate(groups, 1):
            scores = {
                side: pool.submit(_rescore, server, side, cases, store.stale(side, cases))
                for side, server in servers.items()
                if number in missing[side]
            }
            if scores:
                report(f"{release}: replaying {cases[0].format} ({number} of {len(groups)})")
            for side, future in scores.items():
                store.put(side, cases, *future.result())


def _rescore(
    server: Server, side: str, cases: Sequence[Case], stale: Sequence[Case]
) -> tuple[Score, bool]:
    """Returns a score, and whether it covers only the stale cases.

    If the stale cases are refused, all cases are replayed: the others may run under parsers that
    the server accepts.
    """
    grafted = side not in STOCK_SIDES
    if 0 < len(stale) < len(cases) and not (part := score(server, stale, grafted)).refused:
        return part, True
    return score(server, cases, grafted), False
