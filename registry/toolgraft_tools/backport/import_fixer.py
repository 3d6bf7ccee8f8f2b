"""Adds the imports that backported code needs, each from where the target defines the name."""

import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from toolgraft_tools.backport.locator import Locator, top_names
from toolgraft_tools.backport.reference_trees import ReferenceTrees
from toolgraft_tools.backport.statements import Statement, parse, split, tokens
from toolgraft_tools.backport.symbols import (
    Symbol,
    absolute,
    find_import,
    is_inside,
    module_name,
)
from toolgraft_tools.backport.unbound_names import for_type_checkers, undefined
from toolgraft_tools.backport.upstream_fix import Change
from toolgraft_tools.backport.workspace import Workspace

_WIDTH = 88


@dataclass(frozen=True)
class Import:
    module: str
    name: str | None
    """None for `import module`."""
    alias: str | None = None
    typing_only: bool = field(default=False, compare=False)

    @property
    def binds(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]


def imports_of(tree: Workspace, path: str, text: str) -> Iterator[tuple[Statement, Import]]:
    for statement in (each for each in split(text) if each.is_import):
        module = parse(statement.text.strip())
        node = module.body[0] if module and len(module.body) == 1 else None
        typing_only = for_type_checkers(statement)
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.ImportFrom):
                yield (
                    statement,
                    Import(absolute(tree, path, node), alias.name, alias.asname, typing_only),
                )
            else:
                yield statement, Import(alias.name, None, alias.asname, typing_only)


def lacks_imports(target: Workspace, change: Change, paths: list[str]) -> bool:
    """Whether the change adds an import that none of these files has.

    Names from the engine or the standard library do not count, as their modules vary by release.
    """
    old, new = (
        {each for _, each in imports_of(target, change.path, text)}
        for text in (change.old, change.new)
    )
    there = {each for p in paths for _, each in imports_of(target, p, target.read(p) or "")}
    return any(each.name is None or not any(_group(target, each)) for each in new - old - there)


class ImportFixer:
    """Fixes the imports of one file for one change. `notes` says what it did."""

    def __init__(
        self, target: Workspace, path: str, change: Change, upstream: ReferenceTrees
    ) -> None:
        self._target, self._path, self._change = target, path, change
        self._upstream = upstream
        self.notes: list[str] = []
        self.clashes: list[str] = []

    @property
    def _text(self) -> str:
        return self._target.read(self._path) or ""

    def fix(self, is_main_file: bool) -> None:
        change, original = self._change, self._target.sources.read(self._path) or ""
        old = self._top_level(change.old_path or change.path, change.old)
        new = self._top_level(change.path, change.new)
        known = {each for _, each in imports_of(self._target, self._path, original)}
        self._relocate_all(known)
        for removed in (each for each in old if each not in new):
            rebound = any(each.binds == removed.binds for each in new)
            if not rebound and not self._is_used(self._text, removed.binds):
                self._drop(removed.binds)
        for each in new:
            changed = not any(each == one and each.typing_only == one.typing_only for one in old)
            is_reexport = is_main_file and not self._is_used(change.new, each.binds)
            if changed and (is_reexport or self._is_used(self._text, each.binds)):
                self._bind(each, replaces=any(one.binds == each.binds for one in old))
        # Where the file was split, its own names may be in the other half.
        own = [
            Import(module_name(self._target, change.path), name) for name in top_names(change.new)
        ]
        lacking = {name for _, name in undefined(self._text) - undefined(original)}
        for each in sorted(new + own, key=lambda each: each.binds):
            if each.binds in lacking and (each in new or self._is_there(self._relocated(each))):
                self._bind(each, replaces=False)
        # An import that upstream could drop may serve other code here.
        for each in self._top_level(self._path, original):
            if each.binds in lacking and each.binds not in {one.binds for one in new}:
                self._bind(each, replaces=False)

    def _is_there(self, wanted: Import) -> bool:
        return find_import(self._target, wanted.module, wanted.name) is not None

    def _top_level(self, path: str, text: str) -> list[Import]:
        found = imports_of(self._target, path, text)
        return [
            each
            for where, each in found
            if not where.indent or (each.typing_only and not where.scope)
        ]

    def _is_used(self, text: str, name: str) -> bool:
        word = re.compile(rf"(?<![\w.]){re.escape(name)}\b")
        code = (each.text for each in split(text) if not each.is_import and name in each.text)
        return any(word.search(" ".join(tokens(each)).replace(". ", ".")) for each in code)

    def _relocate_all(self, known: set[Import]) -> None:
        statements: dict[Statement, list[Import]] = {}
        for statement, each in imports_of(self._target, self._path, self._text):
            statements.setdefault(statement, []).append(each)
        texts = {}
        for statement, imports in statements.items():
            moved = [each if each in known else self._relocated(each) for each in imports]
            if moved != imports:
                texts[statement] = _render(moved, statement.indent)
                self.notes += [_described(each) for each in moved if each not in imports]
        self._rewrite(texts)

    def _relocated(self, wanted: Import) -> Import:
        """The same symbol where the target has it. The checks report one that it lacks."""
        target, name = self._target, wanted.name
        if name in (None, "*") or self._is_there(wanted):
            return wanted
        base = self._upstream.tree_with(self._change, wanted.module, name)
        found = find_import(base, wanted.module, name) if base else None
        stem = target.sources.package + wanted.module.partition(".")[2].replace(".", "/")
        origin = found.path if isinstance(found, Symbol) else f"{stem}.py"
        text = base.read(origin) if base else None
        locator = Locator(origin, text or "", base, target)
        if isinstance(found, Symbol) and isinstance(found.node, ast.Module):
            package, _, last = module_name(target, locator.file or "").rpartition(".")
            return replace(wanted, module=package) if last == name else wanted
        paths = locator.of_name(name or "")
        return replace(wanted, module=module_name(target, paths[0])) if len(paths) == 1 else wanted

    def _bind(self, wanted: Import, replaces: bool) -> None:
        wanted = self._relocated(wanted)
        present = [
            each for each in self._top_level(self._path, self._text) if each.binds == wanted.binds
        ]
        if wanted.module == module_name(self._target, self._path) or (
            not present and wanted.binds in top_names(self._text)
        ):
            return
        for each in present if wanted.name not in (None, "*") or wanted in present else ():
            is_same = each == wanted or self._is_same(each, wanted, lenient=not replaces)
            if is_same and each.typing_only <= wanted.typing_only:
                return
            if not is_same and not replaces:
                self.clashes.append(f"the release has another {wanted.binds} in this file")
                return
        if wanted.name not in (None, "*"):
            self._drop(wanted.binds)
        self._add(wanted)

    def _is_same(self, one: Import, other: Import, lenient: bool) -> bool:
        found = [find_import(self._target, each.module, each.name) for each in (one, other)]
        if not all(isinstance(each, Symbol) for each in found):
            return lenient and one.name == other.name  # as typing's and collections' Sequence
        return found[0] == found[1]

    def _drop(self, name: str) -> None:
        found = list(imports_of(self._target, self._path, self._text))
        for statement, each in found:
            if (
                each.binds == name
                and not statement.scope
                and (each.typing_only or not statement.indent)
            ):
                rest = [one for where, one in found if where is statement and one is not each]
                siblings = [one for one in split(self._text) if one.parent is statement.parent]
                filler = " " * statement.indent + "pass\n" if len(siblings) == 1 else ""
                self._rewrite({statement: _render(rest, statement.indent) or filler})
                self.notes.append(f"import of {name} removed")
                return

    def _add(self, wanted: Import) -> None:
        self.notes.append(_described(wanted))
        found = [
            pair
            for pair in imports_of(self._target, self._path, self._text)
            if not pair[0].scope and pair[1].typing_only
        ] * wanted.typing_only or self._opening_imports()
        same = [pair for pair in found if pair[1].module == wanted.module and pair[1].name]
        if same and wanted.name and "#" not in same[0][0].text and "*" not in same[0][0].text:
            statement = same[0][0]
            names = [*(each for where, each in same if where is statement), wanted]
            names.sort(key=lambda each: (not each.binds.isupper(), each.name))
            self._rewrite({statement: _render(names, statement.indent)})
            return
        if not found:
            first = next(each for each in split(self._text) if not each.is_prose)
            self._rewrite({first: f"{_render([wanted], 0)}\n{first.text}"})
            return

        def closeness(pair: tuple[Statement, Import]) -> tuple[bool, int]:
            parts = zip(pair[1].module.split("."), wanted.module.split("."), strict=False)
            shared = takewhile(lambda both: both[0] == both[1], parts)
            return _group(self._target, pair[1]) == _group(self._target, wanted), len(list(shared))

        closest = [pair for pair in found if closeness(pair) == max(map(closeness, found))]
        earlier = [pair for pair in closest if _order(pair[1]) <= _order(wanted)]
        statement = earlier[-1][0] if earlier else closest[0][0]
        line = _render([wanted], statement.indent)
        self._rewrite({statement: statement.text + line if earlier else line + statement.text})

    def _opening_imports(self) -> list[tuple[Statement, Import]]:
        code = (s for s in split(self._text) if not (s.indent or s.is_import or s.is_prose))
        end = next(code).line
        return [
            pair for pair in imports_of(self._target, self._path, self._text) if pair[0].line < end
        ]

    def _rewrite(self, texts: dict[Statement, str]) -> None:
        by_line = {statement.line: text for statement, text in texts.items()}
        pieces = (each.lead + by_line.pop(each.line, each.text) for each in split(self._text))
        self._target.edits[self._path] = "".join(pieces)


def _group(tree: Workspace, each: Import) -> tuple[bool, bool]:
    is_standard = each.module.partition(".")[0] in sys.stdlib_module_names
    return is_standard, is_inside(tree, each.module)


def _order(each: Import) -> tuple[bool, bool, str]:
    return each.module != "__future__", each.name is not None, each.module


def _described(each: Import) -> str:
    return f"imports {each.name} from {each.module}" if each.name else f"imports {each.module}"


def _render(imports: list[Import], indent: int) -> str:
    margin, lines = " " * indent, []
    for module, is_from in dict.fromkeys((each.module, bool(each.name)) for each in imports):
        group = [each for each in imports if (each.module, bool(each.name)) == (module, is_from)]
        names = [" as ".join(filter(None, [each.name or module, each.alias])) for each in group]
        start = f"{margin}from {module} import " if is_from else f"{margin}import "
        lines.append(f"{start}{', '.join(names)}\n")
        if is_from and len(lines[-1]) > _WIDTH + 1:
            lines[-1] = (
                f"{start}(\n" + "".join(f"{margin}    {n},\n" for n in names) + f"{margin})\n"
            )
    return "".join(lines)
