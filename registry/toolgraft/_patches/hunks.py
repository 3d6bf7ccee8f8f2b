"""Puts a change into a file's text, where its lines match exactly and in one place.

The rules are those of `git apply`, but for two guesses that git makes and this does not: git takes
the nearest of several matching places, and applies a change again where its old lines also occur
in the result. Here only the very line numbers in the diff can decide between places.
"""

from collections.abc import Sequence
from contextlib import suppress

from toolgraft._patches.diff import FileChange, Hunk, split_lines


class Misfit(Exception):
    """Why a change cannot be made to a file."""


def changed(text: str | None, change: FileChange) -> str | None:
    """The text after the change. None stands for no file."""
    if (text is None) != change.created:
        raise Misfit(f"{change.path} {'already exists' if change.created else 'is missing'}")
    lines = split_lines(text or "")
    places = _place(lines, change)
    if not _is_as_stated(places, change.hunks):
        with suppress(_Nowhere):
            _place(lines, change.inverse())
            raise Misfit(f"{change.path} has both the old lines and the new ones")
    for hunk, at in reversed(list(zip(change.hunks, places, strict=True))):
        lines[at : at + len(hunk.old)] = hunk.new
    if change.deleted and lines:
        raise Misfit(f"{change.path} has more in it than the patch deletes")
    return None if change.deleted else "".join(lines)


def has_one_place(lines: Sequence[str], hunk: Hunk) -> bool:
    """Whether the hunk would find its place even without its line number."""
    return len(_matches(lines, hunk)) == 1 and not _matches(lines, hunk.inverse())


class _Nowhere(Misfit):
    pass


def _place(lines: Sequence[str], change: FileChange) -> list[int]:
    choices = [_matches(lines, hunk) for hunk in change.hunks]
    # Hunks keep their order, which often tells apart the two halves of a fix to twin code.
    limit = len(lines)
    for hunk, spots in reversed(list(zip(change.hunks, choices, strict=True))):
        spots[:] = [at for at in spots if at + len(hunk.old) <= limit]
        if not spots:
            raise _Nowhere(f"{_where(change, hunk)} does not match")
        limit = spots[-1]
    places, floor, drift = [], 0, 0
    for hunk, spots in zip(change.hunks, choices, strict=True):
        spots = [at for at in spots if at >= floor]
        at = spots[0] if len(spots) == 1 else hunk.old_start + drift
        if at not in spots:
            raise Misfit(f"{_where(change, hunk)} matches {len(spots)} places")
        places.append(at)
        floor, drift = at + len(hunk.old), at - hunk.old_start
    return places


def _matches(lines: Sequence[str], hunk: Hunk) -> list[int]:
    spots = _occurrences(lines, hunk)
    if spots and len(hunk.new) > len(hunk.old):
        # Old lines that are found inside the new ones are the change, already made.
        slack = len(hunk.new) - len(hunk.old)
        made = {at + n for at in _occurrences(lines, hunk.inverse()) for n in range(slack + 1)}
        return [at for at in spots if at not in made]
    return spots


def _occurrences(lines: Sequence[str], hunk: Hunk) -> list[int]:
    size = len(hunk.old)
    last = len(lines) - size
    spots = range(max(last, 0) if hunk.ends_file else 0, (last if hunk.old_start else 0) + 1)
    if not size:  # without context, only an empty file gives it a place
        return [] if lines else [0]
    return [
        at
        for at in spots
        if at <= last and lines[at] == hunk.old[0] and tuple(lines[at : at + size]) == hunk.old
    ]


def _is_as_stated(places: Sequence[int], hunks: Sequence[Hunk]) -> bool:
    return all(at == hunk.old_start for at, hunk in zip(places, hunks, strict=True))


def _where(change: FileChange, hunk: Hunk) -> str:
    return f"the hunk for {change.path}:{hunk.old_start + 1}"
