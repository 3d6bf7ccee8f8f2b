"""The trees in which a fix is known to work, to compare a target with."""

from functools import cached_property

from toolgraft._errors import ToolgraftError
from toolgraft._patches.tree import package_path
from toolgraft.catalog import Engine
from toolgraft_tools.backport.symbols import find_import
from toolgraft_tools.backport.upstream_fix import Change, Fix
from toolgraft_tools.backport.workspace import Sources, Workspace
from toolgraft_tools.releases import Mirror, Revision

RELEASES_AFTER_BASE = 4
"""How many releases after the fix's base are searched for a prerequisite."""


class ReferenceTrees:
    def __init__(
        self, fix: Fix, engine: Engine, mirror: Mirror, like: Sources | None = None
    ) -> None:
        self._fix, self._engine, self._mirror, self._like = fix, engine, mirror, like
        self.package = package_path(engine)
        self._trees: dict[Revision, Workspace] = {}

    def tree_of(self, change: Change) -> Workspace | None:
        """The tree that a change comes from, with the entire fix applied."""
        revision = change.upstream
        if revision is not None and revision not in self._trees:
            tree = self._trees[revision] = Workspace(Sources(revision, self.package, self._like))
            for each in self._fix.changes:
                if each.old_path and each.old_path != each.new_path:
                    tree.edits[each.old_path] = None
                if each.new_path:
                    tree.edits[each.new_path] = each.new
        return self._trees[revision] if revision else None

    def tree_with(self, change: Change, module: str, name: str | None) -> Workspace | None:
        """A tree in which one of the fix's imports resolves, if there is one."""
        own = self.tree_of(change)
        if own and find_import(own, module, name):
            return own
        return next((each for each in self.later if find_import(each, module, name)), own)

    @cached_property
    def later(self) -> list[Workspace]:
        """Releases that have what was merged between the base and the fix."""
        base = self._fix.base
        if self._fix.base_has_fix:
            return []
        try:
            releases = self._mirror.releases(self._engine, f">={base.version}" if base else "")
            later = [each for each in releases if each != base]
            opened = self._mirror.open_all(later[:RELEASES_AFTER_BASE] if base else later[-1:])
        except ToolgraftError:  # the other checks work without them
            return []
        return [Workspace(Sources(each, self.package)) for each in opened]
