"""The difference between two versions of a file, as small edits of whole statements."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from toolgraft_tools.backport.statements import Scope, Statement, matching_pairs, span_of, split

_MAX_PAIRS = 40_000
"""A larger rewrite becomes one edit, and is not searched for pairs of similar statements."""


@dataclass(frozen=True, eq=False)
class Edit:
    old: list[Statement]
    new: list[Statement]
    """The whole file before and after the fix."""
    old_span: range
    new_span: range

    @property
    def removed(self) -> list[Statement]:
        return self.old[self.old_span.start : self.old_span.stop]

    @property
    def added(self) -> list[Statement]:
        return self.new[self.new_span.start : self.new_span.stop]

    @property
    def line(self) -> int:
        return self.old[self.old_span.start].line

    @property
    def is_cosmetic(self) -> bool:
        """Whether it changes only comments, docstrings and formatting."""
        old, new = (
            [(each.indent, each.key) for each in side if not each.is_prose]
            for side in (self.removed, self.added)
        )
        return old == new

    @property
    def is_imports_only(self) -> bool:
        both = self.removed + self.added
        return all(each.is_import and not each.scope for each in both)

    @property
    def scope(self) -> Scope:
        """The innermost class or function that holds it, both before and after."""
        scopes = [each.scope for each in self.removed + self.added]
        scope = min(scopes, key=len)
        while scope and not (
            all(each[: len(scope)] == scope for each in scopes)
            and _holds(self.old, self.old_span, scope)
            and _holds(self.new, self.new_span, scope)
        ):
            scope = scope[:-1]
        return scope

    def reversed(self) -> "Edit":
        return Edit(self.new, self.old, self.new_span, self.old_span)


def _holds(statements: list[Statement], span: range, scope: Scope) -> bool:
    whole = span_of(statements, scope)
    return whole is not None and whole.start <= span.start and span.stop <= whole.stop


@lru_cache(maxsize=64)
def edits_between(old_text: str, new_text: str) -> list[Edit]:
    old, new = split(old_text), split(new_text)
    # With the scope in the key, a new function never borrows lines from its neighbour.
    keys = [[(each.scope, each.text) for each in side] for side in (old, new)]
    pairs = matching_pairs(*keys)
    _slide(pairs, old, new)
    edits, i, j = [], 0, 0
    for a, b in pairs:
        for spans in _pieces(old, new, range(i, a), range(j, b)):
            edits.append(Edit(old, new, *spans))
        if old[a].lead != new[b].lead:
            edits.append(Edit(old, new, range(a, a + 1), range(b, b + 1)))
        i, j = a + 1, b + 1
    return edits


def _slide(pairs: list[tuple[int, int]], old: list[Statement], new: list[Statement]) -> None:
    """Where blocks end alike, make an added or removed run start with a block, not within one."""
    for at in range(len(pairs) - 2, -1, -1):
        (a, b), (next_a, next_b) = pairs[at : at + 2]
        for side, here, there in ((old, a, next_a), (new, b, next_b)):
            run = side[here + 1 : there]
            one_sided = len(run) == (next_a - a - 1) + (next_b - b - 1)
            if (
                run
                and one_sided
                and (run[-1].scope, run[-1].text) == (side[here].scope, side[here].text)
            ) and run[0].indent > min(each.indent for each in run):
                pairs[at] = (next_a - 1, next_b - 1)


def _pieces(
    old: list[Statement], new: list[Statement], removed: range, added: range
) -> Iterator[tuple[range, range]]:
    """Pairs the statements that were only changed, so each can be merged with the target's."""
    i, j = removed.start, added.start
    if len(removed) * len(added) <= _MAX_PAIRS:
        for a in removed:
            same_depth = [b for b in range(j, added.stop) if old[a].indent == new[b].indent]
            same = [b for b in same_depth if old[a].key == new[b].key]
            if alike := same or [b for b in same_depth if old[a].resembles(new[b])]:
                yield from _runs(new, range(i, a), range(j, alike[0]))
                yield range(a, a + 1), range(alike[0], alike[0] + 1)
                i, j = a + 1, alike[0] + 1
    yield from _runs(new, range(i, removed.stop), range(j, added.stop))


def _runs(new: list[Statement], removed: range, added: range) -> Iterator[tuple[range, range]]:
    """Each added import, function or class is an edit of its own, as is what follows it."""
    start = added.start
    for at in added[1:]:
        here, first = new[at], new[start]
        apart = any(each.is_definition or each.is_import for each in (here, first))
        follows_decorator = new[at - 1].keyword == "@"
        starts_anew = here.indent < first.indent or (apart and here.indent == first.indent)
        if here.is_declaration and starts_anew and not follows_decorator:
            yield removed, range(start, at)
            removed, start = range(removed.stop, removed.stop), at
    if removed or start < added.stop:
        yield removed, range(start, added.stop)
