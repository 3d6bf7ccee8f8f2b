"""What a backport finds out about a release."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from toolgraft._patches.tree import as_text
from toolgraft.catalog import Release
from toolgraft_tools.backport.statement_edits import Edit
from toolgraft_tools.backport.uses import Use
from toolgraft_tools.backport.workspace import Workspace
from toolgraft_tools.patching.draft import Changes

Presence = Literal["present", "absent", "unknown"]
Status = Literal["carried", "not-needed", "conflict", "refused"]


@dataclass
class Placement:
    """How one hunk of the fix was placed."""

    source: str
    source_line: int | None
    path: str
    line: int | None
    how: list[str]
    scope: str = ""

    @property
    def is_left_out(self) -> bool:
        return not self.path


@dataclass
class Conflict:
    source: str
    source_line: int | None
    reason: str
    removed: str = ""
    added: str = ""
    path: str | None = None
    """The file of the target in which it belongs, if that is known."""
    line: int | None = None
    found: str = ""
    """What the target has there."""
    since: str | None = None
    """The first later release in which it does not arise."""
    edit: Edit | None = field(default=None, repr=False)


@dataclass
class Problem:
    """Something that the result needs and the target lacks."""

    path: str
    line: int | None
    name: str
    message: str
    since: str | None = None
    """The first later release in which it does not arise."""
    is_leftover: bool = False
    """Whether it is the target's own code that needs what the fix takes away."""
    use: Use | None = field(default=None, repr=False)


@dataclass
class Prerequisite:
    """A definition or a module that the fix needs, from a release that has it."""

    name: str
    path: str
    source: str
    lines: int


@dataclass(eq=False)
class Outcome:
    release: Release
    workspace: Workspace
    fix: Presence = "unknown"
    placements: list[Placement] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    prerequisites: list[Prerequisite] = field(default_factory=list)
    """Those that were brought along or, if there are problems, that would solve them all."""
    is_checked: bool = False
    refusal: str | None = None
    patch: Path | None = None
    work_tree: Path | None = None

    def changes(self) -> Changes:
        contents = self.workspace.contents()
        return {path: (as_text(old), as_text(new)) for path, (old, new) in contents.items()}

    @property
    def status(self) -> Status:
        if self.conflicts:
            return "conflict"
        if self.problems or self.refusal:
            return "refused"
        return "carried" if self.workspace.changed() else "not-needed"

    @property
    def can_be_finished(self) -> bool:
        """Whether it failed in a way that a person could fix in a work tree."""
        return bool(self.conflicts or self.problems or (self.refusal and self.is_checked))
