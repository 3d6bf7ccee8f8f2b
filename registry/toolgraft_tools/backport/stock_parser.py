"""Makes a fix from a release's stock parser: its code, and its entry in each table of parsers."""

import ast
from collections.abc import Iterator

from toolgraft._errors import UsageError, unknown
from toolgraft._patches.diff import split_lines
from toolgraft._patches.tree import package_path
from toolgraft_tools.backport.broken_uses import resolve
from toolgraft_tools.backport.prerequisites import without
from toolgraft_tools.backport.read_fix import as_name
from toolgraft_tools.backport.statements import span_of, split
from toolgraft_tools.backport.symbols import tree_of
from toolgraft_tools.backport.upstream_fix import Change, Fix
from toolgraft_tools.backport.uses import Use
from toolgraft_tools.backport.workspace import Sources, Workspace
from toolgraft_tools.releases import Snapshot


def parser_fix(name: str, snapshot: Snapshot) -> Fix:
    """A tool parser and a reasoning parser of this name are both taken."""
    release, facts = snapshot.release, snapshot.release.engine.facts
    tree = Workspace(Sources(snapshot, package_path(release.engine)))
    entries = [
        each for table in (facts.parser_tables if facts else ()) for each in _entries(tree, table)
    ]
    if not entries:
        raise UsageError(f"{release} has no table of parsers; give a later release in --from.")
    title = f"The {name} parser of {release}"
    fix = Fix(as_name(f"{name} parser"), title, base=release, base_has_fix=True)
    for path, key, value in entries:
        if key.value == name:
            code = _code(tree, path, value, snapshot)
            text, lines = tree.read(path) or "", split_lines(tree.read(path) or "")
            old = "".join(lines[: key.lineno - 1] + lines[value.end_lineno :])
            fix.changes += [code] * all(
                each.path != code.path or code.replaces for each in fix.changes
            )
            fix.changes.append(Change(path, path, old, text, snapshot))
    if not fix.changes:
        raise unknown("parser", name, {str(key.value) for _, key, _ in entries})
    return fix


def _entries(tree: Workspace, table: str) -> Iterator[tuple[str, ast.Constant, ast.expr]]:
    for path in tree.search(table, r"^\s*", r"\s*[:=]"):
        for node in ast.walk(tree_of(tree.read(path) or "")):
            match node:
                case ast.Assign([ast.Name(name)], ast.Dict(keys, values)) | ast.AnnAssign(
                    ast.Name(name), _, ast.Dict(keys, values)
                ) if name == table:
                    pairs = zip(keys, values, strict=True)
                    yield from ((path, k, v) for k, v in pairs if isinstance(k, ast.Constant))


def _code(tree: Workspace, path: str, value: ast.expr, snapshot: Snapshot) -> Change:
    """The parser's module, or only its class if that is in the table's own file."""
    match value:
        case ast.Tuple([ast.Constant(str(module)), ast.Constant(str(name))]):
            if tree.has(beside := f"{path.rpartition('/')[0]}/{module}.py"):
                return Change(None, beside, "", tree.read(beside) or "", snapshot)
        case ast.Name(name):
            for found in resolve(tree, path, Use("global", name)):
                text = tree.read(found.path) or ""
                if found.path != path:
                    return Change(None, found.path, "", text, snapshot)
                if span := span_of(split(text), (name,)):
                    return Change(path, path, without(text, span), text, snapshot, replaces=(name,))
    raise UsageError(
        f"Cannot tell which code {ast.unparse(value)} in {path} stands for; give a diff instead."
    )
