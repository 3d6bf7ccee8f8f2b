"""Turns a fix's diffs into complete files, by finding releases that they apply to.

A diff shows three lines around each change. The release that it was made against shows the
enclosing function and every look-alike elsewhere. A pull request is made against no release, but
each of its diffs usually applies to the release before it, or in reverse to the one after.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from toolgraft._errors import UsageError
from toolgraft._patches.diff import FileDiff
from toolgraft.catalog import Release
from toolgraft_tools.backport.fuzzy_match import Match, apply_hunks
from toolgraft_tools.backport.upstream_fix import Change, Fix
from toolgraft_tools.backport.workspace import as_source
from toolgraft_tools.releases import Mirror, Snapshot
from toolgraft_tools.releases.file_kinds import is_data

Chain = list[FileDiff]
"""What a series of commits does to one file."""


@dataclass(frozen=True)
class _Fit:
    snapshot: Snapshot
    change: Change
    backwards: bool
    distance: int


def find_base(fix: Fix, mirror: Mirror, targets: Sequence[Release], stated: Release | None) -> None:
    chains, fix.diffs = _chains(fix.diffs), []
    for chain in [chain for chain in chains if _needs_no_base(chain)]:
        chains.remove(chain)
        if (made := _run("", chain, Match.EXACT)) is None:
            raise UsageError(f"The commits that change {chain[-1].path} do not follow each other.")
        if chain[0].old_path or chain[-1].new_path:
            fix.changes.append(Change(chain[0].old_path, chain[-1].new_path, "", made[0]))

    seen: list[Snapshot] = []
    fits: dict[int, _Fit | None] = dict.fromkeys(range(len(chains)))
    batches = [[mirror.open(stated)]] if stated else _candidates(mirror, targets) if chains else ()
    for batch in batches:
        seen += batch
        fits = {at: fits[at] or _best(chains[at], batch, Match.EXACT) for at in fits}
        if all(fits.values()):
            break
    moved_in = [each for each in seen if stated or each.release in targets]
    found = [
        fit
        for at, exact in fits.items()
        for fit in ([exact] if exact else _piecewise(fix, chains[at], seen, moved_in))
    ]
    if stated and fix.diffs:
        raise UsageError(
            f"The fix's lines are not in {fix.diffs[0].path} of {stated}; leave out --from to "
            "search for its base."
        )
    fix.changes += [fit.change for fit in found]
    if stated:
        fix.base, fix.base_has_fix = stated, False
    if found:
        newest = max(found, key=lambda fit: (not fit.backwards, fit.snapshot.release.version))
        fix.base, fix.base_has_fix = newest.snapshot.release, newest.backwards
    if fix.base and not all(each.upstream for each in fix.changes):
        tree = mirror.open(fix.base)
        fix.changes = [replace(each, upstream=each.upstream or tree) for each in fix.changes]


def _chains(diffs: list[FileDiff]) -> list[Chain]:
    chains: list[Chain] = []
    for diff in diffs:
        earlier = [chain for chain in chains if chain[-1].path == (diff.old_path or diff.path)]
        if earlier and not diff.copied:
            earlier[-1].append(diff)
        else:
            chains.append([diff])
    return chains


def _needs_no_base(chain: Chain) -> bool:
    return chain[0].old_path is None or not (chain[0].copied or any(diff.hunks for diff in chain))


def _candidates(mirror: Mirror, targets: Sequence[Release]) -> Iterator[list[Snapshot]]:
    """What is mirrored already, then the rest a few at a time, upwards from the oldest target."""
    engine, oldest = targets[0].engine, min(target.version for target in targets)
    mirrored = mirror.mirrored(engine)
    yield mirror.open_all(mirrored)
    others = [each for each in mirror.releases(engine, f">{oldest}") if each not in mirrored]
    yield from mirror.in_batches(others)


def _piecewise(
    fix: Fix, chain: Chain, snapshots: list[Snapshot], moved_in: list[Snapshot]
) -> Iterator[_Fit]:
    """Each hunk may fit another release, or another file. Those that fit none stay in the fix."""
    whole = len(chain) > 1 or chain[0].old_path != chain[0].new_path
    pieces = [chain] if whole else [[replace(chain[0], hunks=[each])] for each in chain[0].hunks]
    placed = [(_loosest(piece, snapshots, moved_in), piece) for piece in pieces]
    fix.diffs += [diff for fit, piece in placed if fit is None for diff in piece]
    fitted = [(fit, piece) for fit, piece in placed if fit]
    for _, run in groupby(fitted, lambda pair: (pair[0].snapshot, pair[0].change.old_path)):
        fits, parts = zip(*run, strict=True)
        joined = [replace(chain[0], hunks=[part[0].hunks[0] for part in parts])]
        together = _loosest(joined, [fits[0].snapshot], moved_in) if len(fits) > 1 else None
        yield from [together] if together else fits


def _loosest(chain: Chain, snapshots: list[Snapshot], moved_in: list[Snapshot]) -> _Fit | None:
    lines = [line.strip() for hunk in chain[0].hunks for line in hunk.old]
    # The longest word is likely to be rare, and survives reformatting.
    words = (word for line in lines for word in line.replace("'", '"').replace('"', " ").split())
    word = max(words, key=len, default="")
    if is_data(chain[0].path):  # where white space may have meaning
        return _best(chain, snapshots, Match.EXACT)
    for match in Match:
        if fit := _best(chain, snapshots, match):
            return fit
        for snapshot in moved_in if match is not Match.NEAR else ():
            texts = snapshot.read_many(snapshot.containing([word]))
            fits = [_fit(chain, snapshot, path, as_source(texts[path]), match) for path in texts]
            found = [each for each in fits if each]
            if len(found) == 1 and _may_have_moved(chain, found[0], snapshots):
                return found[0]
    return None


def _may_have_moved(chain: Chain, fit: _Fit, snapshots: list[Snapshot]) -> bool:
    """If any release has both files, the match is a look-alike and not the moved file."""
    return not any({chain[0].old_path, fit.change.old_path} <= s.blobs.keys() for s in snapshots)


def _best(chain: Chain, snapshots: list[Snapshot], match: Match) -> _Fit | None:
    fits = []
    for path in dict.fromkeys(filter(None, (chain[0].old_path, chain[-1].new_path))):
        listings = {each: (each.whole if is_data(path) else each).blobs for each in snapshots}
        by_content = {blobs[path]: each for each, blobs in listings.items() if path in blobs}
        for snapshot in by_content.values():
            fits.append(_fit(chain, snapshot, path, as_source(snapshot.read(path) or b""), match))
    return min(filter(None, fits), key=lambda fit: (fit.backwards, fit.distance), default=None)


def _fit(chain: Chain, snapshot: Snapshot, path: str, text: str, match: Match) -> _Fit | None:
    old_path, new_path = chain[0].old_path, chain[-1].new_path
    if old_path == new_path:
        old_path = new_path = path
    undo = [diff.inverse() for diff in chain[::-1]]
    for backwards, steps in ((False, chain), (True, undo)):
        if (new_path or not backwards) and (made := _run(text, steps, match)):
            old, new = (made[0], text) if backwards else (text, made[0])
            change = Change(old_path, new_path, old, new, snapshot, match.value)
            if chain[0].copied:
                change = replace(change, old_path=None, old="")
            return _Fit(snapshot, change, backwards, made[1])
    return None


def _run(text: str, chain: Chain, match: Match) -> tuple[str, int] | None:
    distance = 0
    for diff in chain:
        if (made := apply_hunks(text, diff.hunks, match)) is None:
            return None
        text, distance = made[0], distance + made[1]
    return text, distance
