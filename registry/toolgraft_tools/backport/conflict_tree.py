"""Writes a git work tree for a failed backport, with the placed edits and conflict markers."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from toolgraft._patches.patch import Patch
from toolgraft._patches.tree import as_bytes, package_path, read_bytes
from toolgraft_tools.backport.outcome import Conflict, Outcome
from toolgraft_tools.backport.statement_edits import Edit
from toolgraft_tools.backport.statements import Statement, matching_pairs, span_of, split
from toolgraft_tools.backport.workspace import Workspace
from toolgraft_tools.files import creating_folder
from toolgraft_tools.patching.draft import Changes
from toolgraft_tools.patching.local_edits import UNFINISHED_HEADER
from toolgraft_tools.patching.patch_writer import Header, header_text
from toolgraft_tools.releases import Snapshot

NOTES = "BACKPORT.txt"

_Piece = tuple[str, str, str]
"""Part of a file before the fix, in the target, and after the fix: git's three stages."""


def locate_conflicts(outcome: Outcome) -> None:
    """Show what the release has in each conflict's place."""
    for conflict in outcome.conflicts:
        if conflict.edit and conflict.path:
            statements = split(outcome.workspace.sources.read(conflict.path) or "")
            if (span := _nearest(conflict.edit, statements)) is not None:
                conflict.line = statements[span.start].line
                conflict.found = "".join(statements[at].text for at in span)


def write_work_tree(
    outcome: Outcome,
    snapshot: Snapshot,
    folder: Path,
    notes: str,
    header: Header,
    patches: Sequence[Patch],
    earlier: Changes | None = None,
) -> Path:
    """`patch new` will read the files of `patches`. What they change `earlier` is committed.

    An existing work tree is never changed, since someone may be working in it.
    """
    marked, stages = Workspace(outcome.workspace.sources), {}
    marked.edits = dict(outcome.workspace.edits)
    for path in {conflict.path for conflict in outcome.conflicts if conflict.path}:
        if (text := marked.read(path)) is not None:
            pieces = _pieces(text, [each for each in outcome.conflicts if each.path == path])
            marked.edits[path] = "".join(_marked(each, str(outcome.release)) for each in pieces)
            if marked.edits[path] != text:
                stages[path] = ["".join(side) for side in zip(*pieces, strict=True)]
    files = {path: new for path, (_, new) in marked.contents().items()}
    files[NOTES] = notes.encode(errors="replace")

    for number in count(1):
        tree = folder if number == 1 else folder.with_name(f"{folder.name}-{number}")
        if not tree.exists():
            break
        if all(read_bytes(tree / path) == new for path, new in files.items()):
            return tree
    named = [each.path for each in outcome.problems] + [c.path for c in outcome.conflicts if c.path]
    named += [path for each in patches if each.fits(outcome.release) for path in each.paths]
    package = f"{package_path(outcome.release.engine)}__init__.py"
    with creating_folder(tree) as scratch:
        git = snapshot.check_out(scratch, {package, *named, *marked.edits, *(earlier or ())}).git
        if earlier:
            _write(scratch, {path: as_bytes(new) for path, (_, new) in earlier.items()})
            git("add", "--all")
            git(
                "-c", "user.name=toolgraft", "-c", "user.email=", "commit", "-qm", "Earlier patches"
            )
        _write(scratch, files)
        (scratch / ".git" / "info" / "exclude").write_text(f"/{NOTES}\n")
        (scratch / UNFINISHED_HEADER).write_text(header_text(header).partition("\n")[2], "utf-8")
        # Unmerged entries in the index are what `git status` and `git mergetool` look for.
        entries = []
        for path, texts in stages.items():
            blobs = [git("hash-object", "-w", "--stdin", stdin=as_bytes(t) or b"") for t in texts]
            entries.append(f"0 {'0' * 40}\t{path}\0")
            entries += [
                f"100644 {b.decode().strip()} {n}\t{path}\0" for n, b in enumerate(blobs, 1)
            ]
        git("update-index", "-z", "--index-info", stdin="".join(entries).encode())
    return tree


def _write(folder: Path, files: Mapping[str, bytes | None]) -> None:
    for path, content in files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        if content is not None:
            file.write_bytes(content)


def _pieces(text: str, conflicts: list[Conflict]) -> list[_Piece]:
    if whole := [each for each in conflicts if each.edit is None and each.added]:
        return [(whole[0].removed, text, whole[0].added)]
    statements = split(text)
    texts = [each.lead + each.text for each in statements]
    marks: list[list[_Piece]] = [[] for _ in statements]
    for conflict in conflicts:
        span = _nearest(conflict.edit, statements) if conflict.edit else None
        if span is not None:
            ours = "".join(texts[at] for at in span)
            texts[span.start : span.stop] = [""] * len(span)
            marks[span.start].append((conflict.removed, ours, conflict.added))
    pairs = zip(marks, texts, strict=True)
    return [piece for mark, text in pairs for piece in (*mark, (text, text, text))]


def _marked(piece: _Piece, release: str) -> str:
    if len(set(piece)) == 1:
        return piece[0]
    old, ours, new = (each and each.removesuffix("\n") + "\n" for each in piece)
    return (
        f"<<<<<<< {release}\n{ours}||||||| before the fix\n{old}"
        f"=======\n{new}>>>>>>> after the fix\n"
    )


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
