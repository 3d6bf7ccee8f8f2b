"""Writes a git work tree for a failed backport, with the placed edits and conflict markers."""

from itertools import count
from pathlib import Path

from toolgraft_tools.backport.outcome import Conflict, Outcome
from toolgraft_tools.backport.statement_edits import Edit
from toolgraft_tools.backport.statements import Statement, matching_pairs, span_of, split
from toolgraft_tools.backport.workspace import Workspace
from toolgraft_tools.files import creating_folder
from toolgraft_tools.releases import Snapshot

NOTES = "BACKPORT.txt"


def locate_conflicts(outcome: Outcome) -> None:
    """Show what the release has in each conflict's place."""
    for conflict in outcome.conflicts:
        if conflict.edit and conflict.path:
            statements = split(outcome.workspace.sources.read(conflict.path) or "")
            if (span := _nearest(conflict.edit, statements)) is not None:
                conflict.line = statements[span.start].line
                conflict.found = "".join(statements[at].text for at in span)


def write_work_tree(outcome: Outcome, snapshot: Snapshot, folder: Path, notes: str) -> Path:
    """An existing work tree is never changed, since someone may be working in it."""
    marked = Workspace(outcome.workspace.sources)
    marked.edits = dict(outcome.workspace.edits)
    for path in {conflict.path for conflict in outcome.conflicts if conflict.path}:
        if (text := marked.read(path)) is not None:
            conflicts = [each for each in outcome.conflicts if each.path == path]
            marked.edits[path] = _with_markers(text, conflicts, str(outcome.release))
    files = {path: new for path, (_, new) in marked.contents().items()}
    files[NOTES] = notes.encode(errors="replace")

    for number in count(1):
        tree = folder if number == 1 else folder.with_name(f"{folder.name}-{number}")
        if not tree.exists():
            break
        if all(
            (tree / p).read_bytes() == new if (tree / p).is_file() else new is None
            for p, new in files.items()
        ):
            return tree
    with creating_folder(tree) as scratch:
        snapshot.check_out(scratch, ignored=[f"/{NOTES}"])
        for path, content in files.items():
            file = scratch / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)
            if content is not None:
                file.write_bytes(content)
    return tree


def _with_markers(text: str, conflicts: list[Conflict], release: str) -> str:
    statements = split(text)
    pieces = [each.lead + each.text for each in statements]
    marks = [""] * len(statements)
    for conflict in conflicts:
        span = _nearest(conflict.edit, statements) if conflict.edit else None
        if span is not None:
            ours = "".join(pieces[at] for at in span)
            pieces[span.start : span.stop] = [""] * len(span)
            marks[span.start] += (
                f"<<<<<<< {release}\n{ours}||||||| before the fix\n{conflict.removed}"
                f"=======\n{conflict.added}>>>>>>> after the fix\n"
            )
    return "".join(mark + piece for mark, piece in zip(marks, pieces, strict=True))


def _nearest(edit: Edit, there: list[Statement]) -> range | None:
    """The statements between the edit's nearest neighbours. This is a guess, only for display."""
    ours, theirs = span_of(edit.old, edit.scope), span_of(there, edit.scope)
    if ours is None or theirs is None:
        return None
    keys = [edit.old[at].key for at in ours], [there[at].key for at in theirs]
    pairs = [(ours[a], theirs[b]) for a, b in matching_pairs(*keys)]
    start = max((b + 1 for a, b in pairs if a < edit.old_span.start), default=theirs.start)
    stop = min((b for a, b in pairs if a >= edit.old_span.stop), default=theirs.stop)
    return range(start, stop)
