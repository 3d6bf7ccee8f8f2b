"""Applies a fix's edits to one release in memory, and records how each was placed."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from posixpath import basename, dirname, join

from toolgraft_tools.backport import data_files
from toolgraft_tools.backport.anchors import Ambiguous
from toolgraft_tools.backport.locator import Locator, top_names
from toolgraft_tools.backport.outcome import Conflict, Outcome, Placement
from toolgraft_tools.backport.placing import Splice, Unplaceable, place
from toolgraft_tools.backport.statement_edits import Edit, edits_between
from toolgraft_tools.backport.statements import Statement, span_of, split
from toolgraft_tools.backport.upstream_fix import Change, Fix
from toolgraft_tools.releases.file_kinds import is_data

_HUNK_GAP = 6
"""Edits this near are one hunk in a diff with three lines of context."""


@dataclass
class Evidence:
    """What the edits say about whether the release has the fix."""

    has_old_code: int = 0
    """Edits that found exactly the code that they fix."""
    has_new_code: int = 0
    lacks_old_code: int = 0
    unclear: int = 0

    @property
    def only_old_code(self) -> bool:
        return not (self.has_new_code or self.lacks_old_code or self.unclear)


class Applier:
    def __init__(self, fix: Fix, outcome: Outcome, locator: Callable[[Change], Locator]) -> None:
        self._fix, self._outcome, self._locator = fix, outcome, locator
        self._target = outcome.workspace
        self._may_overwrite = not fix.is_after_base(outcome.release)
        self.evidence = Evidence()
        self.origins: dict[str, list[Change]] = defaultdict(list)
        """For each file of the target, the changes that belong in it."""

    def apply(self) -> None:
        for diff in self._fix.diffs:
            for hunk in diff.hunks:
                old, new = "".join(hunk.old), "".join(hunk.new)
                reason = "the lines that it changes are in none of the searched releases"
                self._conflict(Conflict(diff.path, hunk.old_start + 1, reason, old, new))
        for change in self._fix.changes:
            if is_data(change.path):
                self._change_data(change)
            elif change.replaces and self._replace(change):
                continue
            elif change.old_path is None:
                self._add_file(change)
            elif change.new_path is None:
                self._delete_file(change)
            else:
                self._edit_file(change)

    def _change_data(self, change: Change) -> None:
        target = self._target
        path = data_files.locate(change.old_path or change.path, change, target)
        new_path = path if change.old_path in (None, change.path) else change.path
        there, wanted = target.read(path), change.new if change.new_path else None
        if there is None and new_path != path:  # already renamed
            path, there = new_path, target.read(new_path)
        if there is not None and change.old_path and change.new_path:
            wanted = data_files.merge(change.old, change.new, there)
        if change.new_path and change.old_path:
            fits = there is not None and wanted is not None
        else:
            fits = there in (None, wanted, change.old if change.old_path else None)
        if not fits:
            reason = f"the release has {'no such file' if there is None else 'other lines there'}"
            self._conflict(Conflict(change.path, None, reason, change.old, change.new, path))
            return
        if there == wanted and new_path == path:
            self.evidence.has_new_code += wanted is not None
            self.evidence.lacks_old_code += wanted is None
            how = "already there"
        else:
            folders = {dirname(each) for each in target.sources.revision.whole.blobs}
            if dirname(path) not in folders:
                warning = f"The release has no folder {dirname(path)}, so it may not read it."
                self._outcome.warnings.append(warning)
            self.evidence.has_old_code += 1
            target.edits |= {path: None} | {new_path: wanted}
            how = "new file" if there is None else "deleted" if wanted is None else "by line"
        self._outcome.placements.append(Placement(change.path, None, new_path, None, [how]))

    def _replace(self, change: Change) -> bool:
        scope, paths = change.replaces, self._locator(change).of_name(change.replaces[0])
        if len(paths) != 1 or not self._may_overwrite:
            return False
        there, new = split(self._target.read(paths[0]) or ""), split(change.new)
        old_span, new_span = span_of(there, scope), span_of(new, scope)
        if not (old_span and new_span):
            return False
        old, text = _text([there[at] for at in old_span]), _text([new[at] for at in new_span])
        if _meaning(old) == _meaning(text):
            return False
        rest = there[: old_span.start], there[old_span.stop :]
        self._target.edits[paths[0]] = text.join(map(_text, rest))
        self._outcome.warnings.append(f"The release's own {'.'.join(scope)} is replaced.")
        self.evidence.unclear += 1
        self._note(change, paths[0], "replaced the release's own definition")
        return True

    def _add_file(self, change: Change) -> None:
        locator = self._locator(change)
        path = join(locator.folder, basename(change.path))
        there, how = self._target.read(path), "new file"
        if there is not None and _meaning(there) == _meaning(change.new):
            self.evidence.has_new_code += 1
            self._note(change, path, "already there")
            return
        if there is not None:
            if not (self._may_overwrite and top_names(there) & top_names(change.new)):
                reason = "the release has another file of this name"
                self._conflict(Conflict(change.path, None, reason, "", change.new, path))
                return
            how = "replaced the release's own file"
            self._outcome.warnings.append(f"The release's own {path} is replaced by the fix's.")
        self.evidence.unclear += 1
        self._target.edits[path] = change.new
        self._note(change, path, how)

    def _delete_file(self, change: Change) -> None:
        path = change.path if self._target.has(change.path) else self._locator(change).file
        if path is None:
            self.evidence.lacks_old_code += 1
            self._note(change, change.path, "already there")
        elif _meaning(self._target.read(path) or "") == _meaning(change.old):
            self.evidence.has_old_code += 1
            self._target.edits[path] = None
            self._note(change, path, "deleted")
        else:
            reason = "the fix deletes this file, but the release has other code in it"
            self._conflict(Conflict(change.path, None, reason, path=path))

    def _edit_file(self, change: Change) -> None:
        locator, edits = self._locator(change), edits_between(change.old, change.new)
        placed: list[tuple[Edit, Splice]] = []
        # If the file was split, module-level edits go to the same file as the other edits.
        for is_scoped in (True, False):
            files = {splice.region.path for _, splice in placed}
            file = files.pop() if len(files) == 1 else None
            for edit in (edit for edit in edits if bool(edit.scope) == is_scoped):
                if splice := self._place(change, edit, locator, file):
                    placed.append((edit, splice))
        placed.sort(key=lambda pair: edits.index(pair[0]))
        paths = list(dict.fromkeys(splice.region.path for _, splice in placed))
        for path in paths:
            self._apply(change, path, [pair for pair in placed if pair[1].region.path == path])
        main_file = paths[0] if len(paths) == 1 else locator.file
        if main_file and change.old_path != change.new_path:
            paths = [each for each in paths if each != main_file]
            main_file = self._move(change, main_file)
        is_minor = all(edit.is_imports_only or edit.is_cosmetic for edit in edits)
        if main_file is None and not paths and is_minor:
            self._conflict(Conflict(change.path, None, "the release has no such file"))
        for path in dict.fromkeys(filter(None, [main_file, *paths])):
            self.origins[path].append(change)

    def _move(self, change: Change, old_path: str) -> str:
        if old_path == change.path:
            self.evidence.lacks_old_code += 1
        elif self._target.has(change.path):
            self._conflict(Conflict(old_path, None, f"the release has another {change.path}"))
            return old_path
        else:
            self.evidence.has_old_code += 1
            self._target.edits |= {change.path: self._target.read(old_path), old_path: None}
            renamed = Placement(old_path, None, change.path, None, ["renamed"])
            self._outcome.placements.append(renamed)
        return change.path

    def _place(
        self, change: Change, edit: Edit, locator: Locator, file: str | None
    ) -> Splice | None:
        reason, where = f"the release has no {'.'.join(edit.scope) or 'such file'}", None
        try:
            for regions in locator.regions(edit, file):
                where = where or next((region.path for region in regions), None)
                if any(region.is_own for region in regions):
                    reason = "the release has other code in its place"
                splices = list(filter(None, (place(edit, region) for region in regions)))
                if len(splices) > 1:
                    files = " and ".join(splice.region.path for splice in splices)
                    raise Unplaceable(f"it fits in {files}")
                if splices and splices[0].overwritten and not self._may_overwrite:
                    raise Unplaceable("this later release has its own value for the key")
                if splices:
                    return splices[0]
        except Unplaceable as error:
            reason = str(error)
        except Ambiguous as error:
            reason = f"it would fit at lines {' and '.join(map(str, error.args))}"
        if edit.is_cosmetic:
            how = ["left out, as it changes only comments or formatting"]
            self._outcome.placements.append(Placement(change.path, edit.line, "", None, how))
        elif not edit.is_imports_only:  # those are made by name afterwards
            self._conflict(_edit_conflict(change, edit, reason, where))
        return None

    def _apply(self, change: Change, path: str, placed: list[tuple[Edit, Splice]]) -> None:
        statements = placed[0][1].region.statements
        ordered = sorted(placed, key=lambda pair: (pair[1].span.start, pair[1].span.stop))
        making = [(edit, splice) for edit, splice in ordered if splice.text is not None]
        for (first, one), (edit, other) in pairwise(making):
            overlap = one.span.stop > other.span.start
            # Inside a function, the order of statements matters.
            in_function = not all(each.is_declaration for each in edit.removed + edit.added)
            if overlap or (first.scope == edit.scope and first.line > edit.line and in_function):
                reason = "the release has these lines in another order"
                self._conflict(_edit_conflict(change, edit, reason, path))
                return
        pieces, done = [], 0
        for _, splice in making:
            pieces += [_text(statements[done : splice.span.start]), splice.text or ""]
            done = splice.span.stop
        pieces = list(filter(None, [*pieces, _text(statements[done:])]))
        ended = [piece if piece.endswith("\n") else f"{piece}\n" for piece in pieces[:-1]]
        text = "".join(ended + pieces[-1:])
        if _file_header(change.old) == _file_header(change.new):
            text = _with_header(text, statements[0].lead, change.new)
        self._target.edits[path] = text
        self._record(change, path, placed)

    def _record(self, change: Change, path: str, placed: list[tuple[Edit, Splice]]) -> None:
        hunk, end = None, 0
        for edit, splice in placed:
            self._add_evidence(edit, splice)
            if edit.is_cosmetic and splice.text is None:
                continue
            for key, value in splice.overwritten.items():
                had = f"was {value}" if value else "was not there"
                self._outcome.warnings.append(
                    f"The entry {key} in {path} {had}; it is now the fix's."
                )
            how = [
                *(["found in another file"] * (path != change.old_path)),
                *(["found in another scope"] * (not splice.region.is_own)),
                *(splice.how if splice.text is not None else ["already there"]),
                *filter(None, [change.ignored]),
            ]
            if hunk is None or edit.line - end > _HUNK_GAP:
                there = splice.region.statements[splice.span.start]
                scope = edit.scope if splice.region.is_own else there.scope
                hunk = Placement(change.path, edit.line, path, there.line, [], ".".join(scope))
                self._outcome.placements.append(hunk)
            hunk.how = [each for each in dict.fromkeys(hunk.how + how) if each != "exact"] or [
                "exact"
            ]
            end = edit.old[min(edit.old_span.stop, len(edit.old) - 1)].line

    def _add_evidence(self, edit: Edit, splice: Splice) -> None:
        if edit.is_cosmetic or edit.is_imports_only:
            return
        if splice.text is None:
            self.evidence.has_new_code += bool(edit.added)
            self.evidence.lacks_old_code += not edit.added
        elif splice.is_exact or (edit.removed and not splice.overwritten):
            self.evidence.has_old_code += 1
        else:
            self.evidence.unclear += 1

    def _note(self, change: Change, path: str, how: str) -> None:
        self._outcome.placements.append(Placement(change.path, None, path, None, [how]))
        self.origins[path].append(change)

    def _conflict(self, conflict: Conflict) -> None:
        self.evidence.unclear += 1
        self._outcome.conflicts.append(conflict)


def _edit_conflict(change: Change, edit: Edit, reason: str, path: str | None) -> Conflict:
    old, new = _text(edit.removed), _text(edit.added)
    return Conflict(change.path, edit.line, reason, old, new, path, edit=edit)


def _text(statements: list[Statement]) -> str:
    return "".join(each.lead + each.text for each in statements)


def _file_header(text: str) -> str:
    """The comments that open a file, such as its licence."""
    return split(text)[0].lead.strip()


def _with_header(text: str, header: str, upstream: str) -> str:
    """A header counts as part of the first statement, so an edit there would move or drop it."""
    if _file_header(text) == header.strip():
        return text
    headers = {header.strip(), _file_header(upstream)} - {""}
    return header + "".join(
        each.text if each.lead.strip() in headers else each.lead + each.text for each in split(text)
    )


def _meaning(text: str) -> list[tuple[int, str]]:
    """A file's code, without the imports, whose paths differ from release to release."""
    statements = [each for each in split(text) if not each.is_prose]
    code = [each for each in statements if not each.is_import]
    return [(each.indent, each.key) for each in (code if len(code) > 1 else statements)]
