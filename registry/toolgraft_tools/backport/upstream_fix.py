"""An upstream fix: first its diffs, and then the complete files before and after it."""

from dataclasses import dataclass, field

from toolgraft._patches.diff import FileDiff
from toolgraft.catalog import Release
from toolgraft_tools.patching.mail import Origin
from toolgraft_tools.releases import Revision


@dataclass(frozen=True, eq=False)
class Change:
    """One file before and after the fix."""

    old_path: str | None
    new_path: str | None
    old: str = ""
    new: str = ""
    upstream: Revision | None = None
    """The tree that these texts are from."""
    ignored: str | None = None
    """What had to be ignored to find the diff's lines in that tree."""
    replaces: tuple[str, ...] = ()
    """A class or function in `new` that takes the place of the target's, if the target has one."""

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""


@dataclass
class Fix:
    name: str
    title: str
    link: str | None = None
    state: str | None = None
    diffs: list[FileDiff] = field(default_factory=list)
    """Diffs not yet turned into changes. After `find_base`, those that match no release."""
    changes: list[Change] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    """Why each of these files is left out."""
    refused: dict[str, str] = field(default_factory=dict)
    """Why each of these files rules out a backport."""
    warnings: list[str] = field(default_factory=list)
    base: Release | None = None
    base_has_fix: bool = False
    origin: Origin = field(default_factory=Origin)

    def is_after_base(self, release: Release) -> bool:
        """Whether what differs in this release may be later work on top of the fix."""
        if self.base is None:
            return False
        return release.version > self.base.version or (self.base_has_fix and release == self.base)
