"""Commits patches on a checkout, one commit each.

The commits are made from HEAD's files and never from the work tree's, so that no other edit gets
into them, not even one that is staged or is in the same file.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from toolgraft._errors import UsageError
from toolgraft._patches.patch import Patch
from toolgraft._patches.tree import as_bytes
from toolgraft_tools.git import GitError
from toolgraft_tools.patching.checkout import INDEX, Checkout
from toolgraft_tools.patching.draft import Changes
from toolgraft_tools.patching.patch_set import executable_paths
from toolgraft_tools.patching.stack import Conflict, Goal, Stack

_BUSY = ("index.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


class Commits:
    """Plans the commits. Nothing is written before `publish`."""

    def __init__(self, stack: Stack, goal: Goal) -> None:
        tree = stack.tree
        checkout = Checkout.around(tree.release.engine, tree.root)
        if checkout is None:
            raise UsageError(f"{tree.root} is not a git checkout; leave out --commit.")
        self._checkout, self._git = checkout, checkout.repository.text
        self._folder = Path(self._git("rev-parse", "--absolute-git-dir"))
        for file in filter(Path.exists, (self._folder / name for name in _BUSY)):
            raise UsageError(f"A git operation is in progress ({file} exists); finish it first.")
        self._head = self._git("rev-parse", "--verify", "HEAD")
        head, index = (stack.over(checkout.reader(revision)) for revision in (self._head, INDEX))
        self._executables = executable_paths(head.series)
        self._steps: list[tuple[str, Changes]] = []
        self.names: set[str] = set()
        """The patches that get a commit."""
        try:
            self._plan(head, goal)
            self._staged = index.with_only(index.wanted(goal)).changes()
        except Conflict as conflict:
            raise Conflict(f"In git's HEAD or index, not only the work tree: {conflict}") from None
        if self._steps:
            for role in ("AUTHOR", "COMMITTER"):
                try:
                    self._git("var", f"GIT_{role}_IDENT")
                except GitError:
                    raise UsageError(
                        "Git needs user.name and user.email to commit; set them."
                    ) from None

    def _plan(self, head: Stack, goal: Goal) -> None:
        final, state = head.wanted(goal), dict(head.applied)
        previous = head.with_only(state)
        going = [patch.name for patch in reversed(head.series) if patch.name not in final]
        names = [name for name in (*going, *final) if state.get(name) is not final.get(name)]
        messages = []
        for name in names:
            messages.append(_message(state.pop(name, None), final.get(name)))
            state |= {name: final[name]} if name in final else {}
            try:
                draft = head.with_only(state)
            except Conflict:
                if name == names[-1]:
                    raise
                continue  # revisions that only apply together share a commit
            paths = {**previous.changes(), **draft.changes()}
            texts = {path: (previous.read(path), draft.read(path)) for path in paths}
            self._steps.append(("\n".join(messages), texts))
            previous, messages = draft, []
        self.names = set(names)

    def publish(self) -> None:
        with TemporaryDirectory(prefix="toolgraft-") as name:
            scratch, tip = Path(name), self._head
            self._git("read-tree", tip, index=scratch / "index")
            sign = self._git("config", "--type=bool", "--default=false", "commit.gpgSign")
            for message, changes in self._steps:
                self._stage(changes, scratch, scratch / "index")
                files = self._git("write-tree", index=scratch / "index")
                (scratch / "message").write_bytes(message.replace("\0", "").encode())
                options = ["-p", tip, "-F", str(scratch / "message"), *["-S"] * (sign == "true")]
                tip = self._git("commit-tree", *options, files)
            # Update the index before HEAD. After a kill between the two, the patches are staged.
            # In the other order, their revert would be.
            self._stage(self._staged, scratch, self._folder / "index")
            try:
                self._git("update-ref", "-m", "toolgraft patch", "HEAD", tip, self._head)
            except GitError:
                undone = {path: (new, old) for path, (old, new) in self._staged.items()}
                self._stage(undone, scratch, self._folder / "index")
                raise

    def _stage(self, changes: Changes, scratch: Path, index: Path) -> None:
        added, removed = [], []
        for path, (_, text) in changes.items():
            if (content := as_bytes(text)) is None:
                removed.append(self._checkout.path(path))
                continue
            (scratch / "blob").write_bytes(content)
            blob = self._git("hash-object", "-w", "--no-filters", scratch / "blob")
            entry = self._checkout.entry(self._head, path)
            mode = entry[0] if entry else "100755" if path in self._executables else "100644"
            added += ["--cacheinfo", f"{mode},{blob},{self._checkout.path(path)}"]
        if changes:
            self._git(
                "update-index", "--add", *added, "--force-remove", "--", *removed, index=index
            )


def _message(old: Patch | None, new: Patch | None) -> str:
    patch = new or old
    assert patch is not None
    verb = "Revert" if new is None else "Apply" if old is None else "Update"
    paragraphs = [f"{verb} patch {patch.name}", patch.purpose]
    if patch.upstream:
        paragraphs.append(f"Upstream: {patch.upstream}")
    return "\n\n".join(paragraphs) + "\n"
