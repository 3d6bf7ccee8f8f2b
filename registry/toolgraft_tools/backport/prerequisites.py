"""Finds the definitions and modules that a fix needs and a target lacks, and adds them to the fix.

Only additions are brought, so nothing that the target's own code does is changed. What a server
would have to set or pass, such as an attribute or a field, is never brought: it would stay unset.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from toolgraft_tools.backport.attempt import Attempt
from toolgraft_tools.backport.broken_uses import check_use, function_called, resolve
from toolgraft_tools.backport.import_fixer import imports_of
from toolgraft_tools.backport.locator import Locator
from toolgraft_tools.backport.outcome import Outcome, Prerequisite, Problem
from toolgraft_tools.backport.reference_trees import ReferenceTrees
from toolgraft_tools.backport.statements import Scope, span_of, split
from toolgraft_tools.backport.symbols import Function, Symbol, module_name
from toolgraft_tools.backport.upstream_fix import Change, Fix
from toolgraft_tools.backport.uses import uses_in
from toolgraft_tools.backport.workspace import Workspace

MAX_PREREQUISITES = 20
MAX_LINES = 1500

_Found = tuple[Prerequisite, Change]


class Incomplete(Exception):
    """Why bringing prerequisites would not make the fix work."""


def with_prerequisites(fix: Fix, upstream: ReferenceTrees, attempt: Attempt) -> Outcome:
    """Tries the fix again with what a checked attempt lacks, and then with what that lacks."""
    first, found = attempt.outcome, dict[tuple[str, str], _Found]()
    while (outcome := attempt.outcome).problems and not outcome.conflicts:
        before = len(found)
        for problem in outcome.problems:
            for each in _find(problem, attempt, upstream):
                found.setdefault((each[0].path, each[0].name), each)
        needed = [each for each, _ in found.values()]
        if len(found) == before:
            break
        if len(needed) > MAX_PREREQUISITES or sum(each.lines for each in needed) > MAX_LINES:
            raise Incomplete(
                f"Its prerequisites are over the limit of {MAX_PREREQUISITES} definitions or "
                f"{MAX_LINES} lines. They start with {_names(needed[:5])}."
            )
        larger = replace(fix, changes=[*fix.changes, *(change for _, change in found.values())])
        attempt = Attempt(larger, upstream, first.release, first.workspace.sources)
        attempt.check()
    if not found:
        return first
    reasons = [each.reason for each in outcome.conflicts] + [p.message for p in outcome.problems]
    reasons += [reason for _, change in found.values() for reason in _unset(change, outcome)]
    if reasons:
        raise Incomplete(f"Bringing {_names(needed)} would not be enough: {reasons[0]}.")
    outcome.fix, outcome.prerequisites = first.fix, needed
    outcome.warnings += _rebound(needed, Workspace(outcome.workspace.sources))
    return outcome


def _rebound(needed: list[Prerequisite], release: Workspace) -> Iterator[str]:
    for each in needed:
        imports = imports_of(release, each.path, release.read(each.path) or "")
        if any(one.binds == each.name and not where.scope for where, one in imports):
            yield f"{each.path} imports another {each.name}; its code now gets the one brought."


def _names(prerequisites: list[Prerequisite]) -> str:
    return ", ".join(each.name for each in prerequisites)


def _find(problem: Problem, attempt: Attempt, upstream: ReferenceTrees) -> Iterator[_Found]:
    use, target = problem.use, attempt.outcome.workspace
    for change in attempt.origins.get(problem.path, ()):
        for donor in filter(None, [upstream.tree_of(change), *upstream.later]):
            if use is None or check_use(donor, change.path, use):
                continue
            ours, theirs = resolve(target, problem.path, use), resolve(donor, change.path, use)
            if len(theirs) > len(ours):
                # Subclasses may override it, and theirs would be missing.
                if use.kind != "instance" or len(list(donor.search(problem.name, "def "))) == 1:
                    yield from _missing(theirs[len(ours)], donor, target)
                return
            old = function_called(target, problem.path, use)
            new = function_called(donor, change.path, use)
            if old and new and _only_takes_more(old.node, new.node):
                yield from _definition(new, donor, replaces=True)
                return


def _missing(symbol: Symbol, donor: Workspace, target: Workspace) -> Iterator[_Found]:
    text = donor.read(symbol.path) or ""
    if not isinstance(symbol.node, ast.Module) and Locator(symbol.path, text, donor, target).file:
        yield from _definition(symbol, donor, replaces=False)
        return
    packages = (f"{folder}/__init__.py" for folder in PurePosixPath(symbol.path).parents)
    for path in (symbol.path, *packages):
        if not target.has(path) and (content := donor.read(path)) is not None:
            found = Prerequisite(
                module_name(donor, path), path, _source(donor), content.count("\n")
            )
            yield found, Change(None, path, "", content, donor.sources.revision)


def _definition(symbol: Symbol, donor: Workspace, replaces: bool) -> Iterator[_Found]:
    text, node = donor.read(symbol.path) or "", symbol.node
    statements = split(text)
    at = max(
        at for at, each in enumerate(statements[:-1]) if each.line <= getattr(node, "lineno", 1)
    )
    scope, span = statements[at].scope, None
    if isinstance(node, Function | ast.ClassDef) and statements[at].is_declaration:
        span = span_of(statements, scope)
    elif isinstance(node, ast.Name) and not statements[at].indent:
        is_state = re.search(rf"\bglobal\b.*\b{node.id}\b", text)
        scope, span = (node.id,), None if is_state else range(at, at + 1)
    if span:
        lines = sum(statements[at].text.count("\n") for at in span)
        old = text if replaces else without(text, span)
        change = Change(symbol.path, symbol.path, old, text, donor.sources.revision)
        found = Prerequisite(".".join(scope), symbol.path, _source(donor), lines)
        yield found, replace(change, replaces=scope if replaces else ())


def without(text: str, span: range) -> str:
    """A file less these statements."""
    return "".join(each.lead + each.text for at, each in enumerate(split(text)) if at not in span)


def _only_takes_more(old: ast.AST, new: ast.AST) -> bool:
    """Whether a function only gained optional parameters, and statements that use them."""
    if not (isinstance(old, Function) and isinstance(new, Function)):
        return False
    before, after = _parameters(old), _parameters(new)
    added = {name for name in after if name not in before}
    old_body, new_body = (f.body[ast.get_docstring(f) is not None :] for f in (old, new))
    kept = [
        statement
        for statement in new_body
        if not any(isinstance(node, ast.Name) and node.id in added for node in ast.walk(statement))
    ]
    return (
        list(after.items())[: len(before)] == list(before.items())
        and all(after[name] is not None for name in added)
        and len(kept) < len(new_body)
        and list(map(ast.dump, kept)) == list(map(ast.dump, old_body))
    )


def _parameters(function: Function) -> dict[str, str | None]:
    """Each with its default."""
    given = function.args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + [*given.defaults]
    pairs = zip(positional + given.kwonlyargs, defaults + given.kw_defaults, strict=True)
    return {each.arg: ast.dump(default) if default else None for each, default in pairs}


def _unset(change: Change, outcome: Outcome) -> Iterator[str]:
    """An attribute from a new parameter keeps its default, since the release does not pass it."""
    statements, after = split(change.new), outcome.workspace
    scope: Scope = change.replaces
    assigned = {statements[at].name for at in (scope and span_of(statements, scope)) or ()}
    had = {each.name for each in split(after.sources.read(change.path) or "")}
    for path, text in after.changed_code().items():
        for use in uses_in(text or "") - uses_in(after.sources.read(path) or ""):
            if use.kind == "self" and f"self.{use.names[0]}" in assigned - had:
                yield f"it reads self.{use.names[0]}, for which this release passes no value"


def _source(donor: Workspace) -> str:
    return str(getattr(donor.sources.revision, "release", "the clone"))
