"""Works out what one edit does to one region of a target."""

import re
from dataclasses import dataclass, field

from toolgraft_tools.backport import anchors
from toolgraft_tools.backport.anchors import Region, Spot
from toolgraft_tools.backport.statement_edits import Edit
from toolgraft_tools.backport.statement_merge import Clash, Merger
from toolgraft_tools.backport.statements import Statement, span_of


class Unplaceable(Exception):
    """The edit's place is known, but the edit cannot be made there. The argument says why."""


@dataclass
class Splice:
    region: Region
    span: range
    text: str | None
    """What replaces those statements, or None if the target already has the edit."""
    how: list[str] = field(default_factory=list)
    overwritten: dict[str, str | None] = field(default_factory=dict)
    is_exact: bool = False
    """Whether the target has exactly the code that the fix changes."""


def place(edit: Edit, region: Region) -> Splice | None:
    spot = anchors.find(edit, region, exact=True)
    if spot and not _redefines(edit, region) and not _fits_better_fixed(edit, region, spot):
        return _splice(edit, region, spot, is_exact=True)
    if there := _already_there(edit, region):
        return there
    if _redefines(edit, region):
        raise Unplaceable(f"the release has another {_declared(edit)}")
    if edit.is_imports_only:
        return None
    if spot := anchors.beside_siblings(edit, region) or anchors.find(edit, region, exact=False):
        return _splice(edit, region, spot, is_exact=False)
    return None


def _fits_better_fixed(edit: Edit, region: Region, spot: Spot) -> bool:
    """Fixed code still has the old statements if the fix only moves them into a block."""
    fixed = anchors.find(edit.reversed(), region, exact=True)
    if fixed is None or not fixed.covers(spot):
        return False
    above = region.statements[fixed.at - 1], edit.new[edit.new_span.start - 1]
    return fixed.beats(spot) or spot.shift != fixed.shift == above[0].indent - above[1].indent


def _already_there(edit: Edit, region: Region) -> Splice | None:
    undo = edit.reversed()
    spot = anchors.find(undo, region, exact=True)
    if spot is None and edit.added and not edit.is_cosmetic:
        try:
            spot = anchors.find(undo, region, exact=False)
        except anchors.Ambiguous:
            spot = None
        spot = spot or (Spot(_same_named(edit, region)[0]) if _redefines(edit, region) else None)
    if spot is None:
        return None
    span = range(spot.at, spot.at + len(edit.added))
    there = region.statements[span.start : span.stop]
    same = [each.key for each in there] == [each.key for each in edit.added]
    return Splice(region, span, None) if same else None


def _declared(edit: Edit) -> str | None:
    """The name of what the edit adds to a module or a class, if that is new."""
    header = next((each for each in edit.added if each.keyword != "@"), None)
    if header is None or edit.removed or not header.is_declaration:
        return None
    known = any((each.scope, each.name) == (header.scope, header.name) for each in edit.old)
    return None if known else header.name


def _same_named(edit: Edit, region: Region) -> list[int]:
    name, there = _declared(edit), region.statements
    if name and (definition := span_of(there, (*region.scope, name))):
        return [definition.start]
    members = (at for at in region.span if there[at].is_declaration)
    return [
        at for at in members if name and (there[at].scope, there[at].name) == (region.scope, name)
    ]


def _redefines(edit: Edit, region: Region) -> bool:
    return region.is_own and bool(_same_named(edit, region))


def _splice(edit: Edit, region: Region, spot: Spot, is_exact: bool) -> Splice:
    removed, added, shift = edit.removed, edit.added, spot.shift
    there = region.statements[spot.at : spot.at + len(removed)]
    splice = Splice(region, range(spot.at, spot.at + len(removed)), "", is_exact=is_exact)
    leads = [each.shifted_lead(shift) for each in added]
    texts = [each.shifted(shift) for each in added]
    if removed and added and removed[0].lead == added[0].lead:
        leads[0] = there[0].lead

    if len(removed) == len(added) == 1 and removed[0].text == added[0].text:
        texts = [there[0].text]  # only the lines above it change
    elif any(ours.key != theirs.key for ours, theirs in zip(removed, there, strict=True)):
        if not len(removed) == len(added) == 1:
            raise Unplaceable("the release has changed the same lines")
        texts = [_merged(removed[0], added[0], there[0], shift, splice)]
    elif [each.shifted(shift) for each in removed] != [each.text for each in there]:
        splice.how.append("ignoring formatting")

    if shift:
        splice.how.append("re-indented")
    if not is_exact and not splice.how:
        splice.how.append("by its neighbours")
    splice.text = "".join(lead + text for lead, text in zip(leads, texts, strict=True))
    if splice.text == "".join(each.lead + each.text for each in there):
        splice.text = None
    return splice


def _merged(old: Statement, new: Statement, there: Statement, shift: int, splice: Splice) -> str:
    merger = Merger(is_registry=there.is_declaration and not there.is_definition)
    try:
        text = merger.merge(old.shifted(shift), new.shifted(shift), there.text)
    except Clash:
        raise Unplaceable("the release has changed the same statement") from None
    is_table = re.match(r"[^(]*=\s*\{", there.text) is not None
    splice.how.append("entries set by key" if is_table else "merged within the statement")
    splice.overwritten = merger.overwritten
    return text
