"""Applies diffs to texts in memory. A hunk must match exactly, and in only one place.

The rules are those of `git apply`, without two of its guesses: git takes the nearest of several
matching places, and applies a change again where its old lines also occur in the result. Here,
only the exact line numbers in the diff can decide between several places.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from toolgraft._patches.diff import FileDiff, Hunk, split_lines

Read = Callable[[str], str | None]
"""Returns a file's text by its path in the upstream repository, or None if it does not exist."""


class Mismatch(Exception):
    """Why a diff does not apply."""


class _NoMatch(Mismatch):
    pass


def apply_diffs(diffs: Iterable[FileDiff], read: Read) -> dict[str, str | None]:
    """The new text of each file, or None if it is deleted. Raises Mismatch unless all apply."""
    texts: dict[str, str | None] = {}
    for diff in diffs:
        old = texts[diff.path] if diff.path in texts else read(diff.path)
        texts[diff.path] = new = _apply(old, diff)
        with suppress(Mismatch):
            if _apply(new, diff.inverse()) == old:
                continue
        raise Mismatch(f"{diff.path} has repeated lines, so the patch could not be reverted")
    return texts


def _apply(text: str | None, diff: FileDiff) -> str | None:
    if (text is None) != (diff.old_path is None):
        raise Mismatch(f"{diff.path} {'is missing' if text is None else 'already exists'}")
    lines = split_lines(text or "")
    places = _place(lines, diff)
    # Away from the stated line numbers, the match may be a copy of code that is already patched.
    if places != [hunk.old_start for hunk in diff.hunks]:
        with suppress(_NoMatch):
            _place(lines, diff.inverse())
            raise Mismatch(f"{diff.path} has both the old lines and the new ones")
    for hunk, at in reversed(list(zip(diff.hunks, places, strict=True))):
        lines[at : at + len(hunk.old)] = hunk.new
    if diff.new_path is None and lines:
        raise Mismatch(f"{diff.path} has more lines than the patch deletes")
    return None if diff.new_path is None else "".join(lines)


def _place(lines: Sequence[str], diff: FileDiff) -> list[int]:
    """The index of each hunk's first line."""
    choices = [(hunk, matches(lines, hunk)) for hunk in diff.hunks]
    # Hunks keep their order, which often tells apart the same fix to two copies of some code.
    limit = len(lines)
    for hunk, spots in reversed(choices):
        spots[:] = [at for at in spots if at + len(hunk.old) <= limit]
        if not spots:
            raise _NoMatch(f"the hunk for {diff.path}:{hunk.old_start + 1} does not match")
        limit = spots[-1]
    places, floor, drift = [], 0, 0
    for hunk, spots in choices:
        spots = [at for at in spots if at >= floor]
        at = spots[0] if len(spots) == 1 else hunk.old_start + drift
        if at not in spots:
            where = f"{diff.path}:{hunk.old_start + 1}"
            raise Mismatch(f"the hunk for {where} matches {len(spots)} places")
        places.append(at)
        floor, drift = at + len(hunk.old), at - hunk.old_start
    return places


def matches(lines: Sequence[str], hunk: Hunk) -> list[int]:
    """Every index at which the hunk could be applied."""
    spots = _anchored(lines, hunk)
    if spots and len(hunk.new) > len(hunk.old):
        # Old lines that are found inside the new ones mean that the change is already made.
        slack = len(hunk.new) - len(hunk.old)
        made = {at + n for at in _anchored(lines, hunk.inverse()) for n in range(slack + 1)}
        return [at for at in spots if at not in made]
    return spots


def _anchored(lines: Sequence[str], hunk: Hunk) -> list[int]:
    """As in git, a hunk that starts or ends its file must do so here too."""
    spots, last = occurrences(lines, hunk.old), len(lines) - len(hunk.old)
    return [at for at in spots if (hunk.old_start or not at) and (at == last or not hunk.ends_file)]


def occurrences(lines: Sequence[str], wanted: tuple[str, ...]) -> list[int]:
    if not wanted:  # without context, a hunk has a place only in an empty file
        return [] if lines else [0]
    starts = (at for at, line in enumerate(lines) if line == wanted[0])
    return [at for at in starts if tuple(lines[at : at + len(wanted)]) == wanted]
