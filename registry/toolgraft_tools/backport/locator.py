"""Finds a file or function of the base in a target, where it may have been renamed or split.

Engines are full of look-alikes: thirty parsers have the same methods. So a definition with the same
name in the target counts as moved only if the base does not also have it beside the original.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from posixpath import basename, dirname, join

from toolgraft_tools.backport.anchors import Region
from toolgraft_tools.backport.statement_edits import Edit
from toolgraft_tools.backport.statements import Scope, span_of, split
from toolgraft_tools.backport.workspace import Workspace

_MAX_NAMES = 12


def definers(tree: Workspace, name: str) -> list[str]:
    """The files that define or assign a name at their top level."""
    found = tree.search(name, r"^(?:(?:async )?def |class |(?=\w+ *[:=]))")
    return [path for path in found if name in top_names(tree.read(path) or "")]


def top_names(text: str) -> set[str]:
    return {each.name for each in split(text) if each.name and not each.indent}


class Locator:
    def __init__(self, path: str, text: str, base: Workspace | None, target: Workspace) -> None:
        self._path, self._text, self._base, self._target = path, text, base, target
        self._moved: dict[str, list[str]] = {}

    def regions(self, edit: Edit, file: str | None) -> Iterator[list[Region]]:
        """Where to look, likeliest first. `file` takes what is in no class or function."""
        scope = edit.scope
        for depth in range(len(scope), 0, -1):
            outer = scope[:depth]
            yield [
                region
                for path in self.of_name(outer[0])
                for region in self._region(path, outer, outer, outer == scope)
            ]
            if outer == scope:
                yield list(self._in_other_scopes(scope))
        name = None if scope or not edit.removed else edit.removed[0].name
        for path in (name and self.of_name(name)) or filter(None, [file or self.file]):
            yield self._region(path, (), (), not scope)

    def of_name(self, name: str) -> list[str]:
        """The files that may now define one of this file's top-level names."""
        if name not in self._moved:
            self._moved[name] = self._find_name(name)
        return self._moved[name]

    def _find_name(self, name: str) -> list[str]:
        text = self._target.read(self._path)
        if text is not None and (name in top_names(text) or span_of(split(text), (name,))):
            return [self._path]
        same_named = set(definers(self._base, name) if self._base else ()) - {self._path}
        file_names = {basename(path) for path in same_named} - {basename(self._path)}
        found = [
            path
            for path in definers(self._target, name)
            if path not in same_named and basename(path) not in file_names
        ]
        # A name that many files define says little about where this one went.
        is_common = len(same_named) > 1 or name.startswith("__")
        tail = slice(-2 if is_common else -1, None)
        alike = [path for path in found if path.split("/")[tail] == self._path.split("/")[tail]]
        return alike or ([] if is_common else found)

    @cached_property
    def file(self) -> str | None:
        """The file that has most of this one's classes and functions."""
        names = [each.name for each in split(self._text) if each.is_definition and not each.indent]
        there = self._target.read(self._path)
        if there is not None and top_names(there) & (set(names) or top_names(self._text)):
            return self._path
        known = list(filter(None, names))[:_MAX_NAMES]
        if winner := _winner(Counter(path for name in known for path in self.of_name(name))):
            return winner
        moved = join(self.folder, basename(self._path))
        return next((path for path in (moved, self._path) if self._target.has(path)), None)

    @cached_property
    def folder(self) -> str:
        """The folder that has this file's neighbours."""
        folder = dirname(self._path)
        if self._base is None:
            return folder
        ours = self._base.sources.paths
        neighbours = {basename(path) for path in ours if dirname(path) == folder} - {"__init__.py"}
        votes = Counter(
            dirname(path)
            for path in self._target.paths
            if basename(path) in neighbours and (dirname(path) == folder or path not in ours)
        )
        winner = _winner(votes)
        return winner if winner and votes[winner] > max(1, len(neighbours) // 4) else folder

    def _in_other_scopes(self, scope: Scope) -> Iterator[Region]:
        """A method may have been in another class, or a plain function."""
        base, name = self._base, scope[-1]
        if base is None or name.startswith("__"):
            return
        taken = {found for _, found in _scopes_named(base, name)}
        for path, found in _scopes_named(self._target, name):
            if found not in taken and len(taken) == 1:
                yield from self._region(path, found, scope, is_own=False)

    def _region(self, path: str, found: Scope, scope: Scope, is_own: bool) -> list[Region]:
        statements = split(self._target.read(path) or "")
        span = span_of(statements, found)
        return [] if span is None else [Region(path, statements, span, scope, is_own)]


def _scopes_named(tree: Workspace, name: str) -> Iterator[tuple[str, Scope]]:
    paths = list(tree.search(name, "(?:def|class) "))
    for path in paths if len(paths) <= _MAX_NAMES else ():
        scopes = {each.scope for each in split(tree.read(path) or "") if each.scope[-1:] == (name,)}
        yield from ((path, scope) for scope in sorted(scopes))


def _winner(votes: Counter[str]) -> str | None:
    ranked = votes.most_common(2)
    return ranked[0][0] if ranked and (len(ranked) == 1 or ranked[0][1] > ranked[1][1]) else None
