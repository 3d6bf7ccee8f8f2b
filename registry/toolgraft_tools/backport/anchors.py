"""Finds the one place for an edit among a target's statements.

A place counts when the statements around it single it out twice: no other place in the target has
as much of the edit's surroundings, and neither has any other place in the base. Without the second
test, a look-alike would win wherever the true place has changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from toolgraft_tools.backport.statement_edits import Edit
from toolgraft_tools.backport.statements import Scope, Statement, block_end, span_of

_EVIDENCE = 16
"""Outside its own function, an edit must match at least this many tokens."""
_LONE_EVIDENCE = 6
"""And by this many within it, if neither neighbour is there."""
_CLAUSES = ("else", "elif", "except", "finally")

Same = Callable[[Statement, Statement], bool]


class Ambiguous(Exception):
    """Its arguments are the lines that would fit."""


@dataclass(frozen=True)
class Region:
    """A scope of the base, and the statements of the target that stand for it."""

    path: str
    statements: list[Statement]
    span: range
    scope: Scope
    is_own: bool
    """Whether this is the edit's own function, and not merely somewhere its code may be."""


@dataclass(frozen=True)
class Spot:
    at: int
    above: int = 0
    below: int = 0
    """How many neighbours match. An edge of the region counts as one."""
    shift: int = 0
    """How much deeper the target is indented."""

    def covers(self, other: "Spot") -> bool:
        return self.above >= other.above and self.below >= other.below

    def beats(self, other: "Spot") -> bool:
        return self.covers(other) and not other.covers(self)


def _equal(one: Statement, other: Statement) -> bool:
    return one.key == other.key


def find(edit: Edit, region: Region, exact: bool) -> Spot | None:
    """Where the edit's old statements are; unless `exact`, they may have changed a little."""
    same = _equal if exact else Statement.resembles
    span = span_of(edit.old, region.scope)
    if span is None or not (exact or region.is_own):
        return None
    spots = _spots(edit, span, region.statements, region.span, same)
    if not spots:
        return None
    rivals = [s for s in _spots(edit, span, edit.old, span, same) if s.at != edit.old_span.start]
    best = [
        spot
        for spot in spots
        if not any(other.beats(spot) for other in spots)
        and not any(rival.covers(spot) for rival in rivals)
    ]
    if len(best) > 1 and not exact:
        raise Ambiguous(*(region.statements[spot.at].line for spot in best))
    if len(best) != 1 or not _is_convincing(edit, region, best[0], exact):
        return None
    return _nested_alike(edit, region.statements, best[0])


def _spots(
    edit: Edit, span: range, there: list[Statement], within: range, same: Same
) -> list[Spot]:
    core, spots = edit.removed, []
    above = edit.old[span.start : edit.old_span.start][::-1]
    below = edit.old[edit.old_span.stop : span.stop]
    for at in range(within.start, within.stop - len(core) + 1):
        if all(same(each, there[at + step]) for step, each in enumerate(core)):
            up = _reach(above, there, range(at - 1, within.start - 1, -1), same)
            down = _reach(below, there, range(at + len(core), within.stop), same)
            if core or up or down:
                spots.append(Spot(at, up, down))
    return spots


def _reach(wanted: Sequence[Statement], there: list[Statement], way: range, same: Same) -> int:
    count = 0
    for each, at in zip(wanted, way, strict=False):
        if not same(each, there[at]):
            return count
        count += 1
    return count + (len(wanted) == len(way))


def _is_convincing(edit: Edit, region: Region, spot: Spot, exact: bool) -> bool:
    start, stop = edit.old_span.start, edit.old_span.stop
    seen = edit.old[max(start - spot.above, 0) : stop + spot.below]
    tokens = sum(len(each.tokens) for each in seen)
    if not region.is_own and (tokens < _EVIDENCE or len(seen) < 2):
        return False
    if not edit.removed:
        return bool(spot.above and spot.below) or (not exact and _gap_agrees(edit, region, spot))
    if spot.above or spot.below:
        return True
    # With no neighbour, a look-alike that has its neighbours must be tried first.
    there = region.statements[spot.at]
    named = bool(there.name) and (there.is_declaration or "." in (there.name or ""))
    return not exact and (named or (tokens >= _LONE_EVIDENCE and _equal(edit.removed[0], there)))


def _gap_agrees(edit: Edit, region: Region, spot: Spot) -> bool:
    """With one neighbour there, the other side must not hold code that the base lacks."""
    at, there = edit.old_span.start, region.statements
    floor = min(each.indent for each in edit.added)
    if not spot.above:
        earlier = [each for each in edit.old[:at] if each.scope == edit.old[at - 1].scope]
        return any(_equal(each, there[spot.at - 1]) for each in earlier[-4:])
    shift = there[spot.at - 1].indent - edit.old[at - 1].indent
    ends_block = there[spot.at].indent - shift < floor
    return ends_block or any(_equal(each, there[spot.at]) for each in edit.old[at : at + 4])


def _nested_alike(edit: Edit, there: list[Statement], spot: Spot) -> Spot | None:
    """Indentation has meaning in Python, so the enclosing blocks must agree."""
    start, core = edit.old_span.start, edit.removed
    step = 0 if core or not spot.above or not start or not spot.at else -1
    here, anchor = edit.old[start + step], there[spot.at + step]
    shift = anchor.indent - here.indent
    floor = min(each.indent for each in core + edit.added)
    if any(there[spot.at + at].indent - shift != each.indent for at, each in enumerate(core)):
        return None
    # The blocks that the edit closes or continues.
    ours, theirs = here.parent, anchor.parent
    while ours and ours.indent >= floor:
        if not (theirs and theirs.indent - shift == ours.indent and ours.keyword == theirs.keyword):
            return None
        ours, theirs = ours.parent, theirs.parent
    # And what follows must not fall into the edit's last block, or out of it.
    if core and core[-1].text:
        following = edit.old[edit.old_span.stop], there[spot.at + len(core)]
    else:
        following = edit.old[start], there[spot.at]
    depths = following[0].indent, following[1].indent - shift
    continues = [
        each.keyword in _CLAUSES and depth >= floor
        for each, depth in zip(following, depths, strict=True)
    ]
    keeps_shape = len(core) == len(edit.added) == 1 and core[0].indent == edit.added[0].indent
    if not keeps_shape and (
        max(depths[0], floor) != max(depths[1], floor) or continues[0] != continues[1]
    ):
        return None
    return Spot(spot.at, spot.above, spot.below, shift)


def beside_siblings(edit: Edit, region: Region) -> Spot | None:
    """For new declarations, whose order hardly matters: after the nearest that the target has."""
    if edit.removed or not region.is_own:
        return None
    first, there = edit.added[0], region.statements
    outer = [each for each in edit.added if each.indent <= first.indent]
    if not all(each.is_declaration and (each.is_definition or each.name) for each in outer):
        return None
    members = [at for at in region.span if _owner(there[at]) == region.scope]
    if not members or _owner(first) != region.scope:
        return None
    shift = there[members[0]].indent - first.indent
    ours = [each for each in edit.old[: edit.old_span.start] if _owner(each) == region.scope]
    for sibling in (each for each in reversed(ours) if each.name):
        for at in reversed(members):
            if there[at].name == sibling.name:
                return Spot(block_end(there, at), shift=shift)
    opening = (at for at in members if not _is_preamble(there[at]))
    return Spot(next(opening, region.span.stop), shift=shift)


def _is_preamble(statement: Statement) -> bool:
    is_guard = statement.keyword in ("if", "else", "try", "except")
    return statement.is_prose or statement.is_import or is_guard


def _owner(statement: Statement) -> Scope | None:
    """The module or class in which a statement directly stands."""
    if not statement.is_declaration:
        return None
    return statement.parent.scope if statement.parent else ()
