"""Static checks of a backported fix. Only what the fix newly breaks counts.

Some errors cannot be proven from the source, since a subclass or another package may supply what
seems to be missing. They count only if the same check passes on upstream's tree with the fix, or on
the first release that has that code.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from toolgraft_tools.backport import unbound_names
from toolgraft_tools.backport.broken_uses import check_use, is_foreign
from toolgraft_tools.backport.data_files import json_errors
from toolgraft_tools.backport.interface import interface
from toolgraft_tools.backport.outcome import Problem
from toolgraft_tools.backport.reference_trees import ReferenceTrees
from toolgraft_tools.backport.symbols import bindings, tree_of
from toolgraft_tools.backport.upstream_fix import Change
from toolgraft_tools.backport.uses import Use, uses_in
from toolgraft_tools.backport.workspace import Workspace
from toolgraft_tools.patching.compile_check import compile_error

_MANY_FILES = 40
"""Where more files than this have a name, only those that also name its owner are read."""


class Checker:
    def __init__(
        self,
        after: Workspace,
        origins: Mapping[str, Sequence[Change]],
        upstream: ReferenceTrees,
    ) -> None:
        self._before, self._after = Workspace(after.sources), after
        self._origins, self._upstream = origins, upstream
        self._files = {
            path: (after.sources.read(path) or "", new)
            for path, new in after.changed_code().items()
        }

    def problems(self) -> list[Problem]:
        found = [*self._syntax_errors(), *json_errors(self._after)]
        if not found:
            for path, (old, new) in self._files.items():
                found += self._names(path, old, new or "")
                found += self._new_uses(path, old, new or "")
                found += self._old_users(path, old, new)
        return list({(each.path, each.name): each for each in found[::-1]}.values())[::-1]

    def _syntax_errors(self) -> Iterator[Problem]:
        for path, (old, new) in self._files.items():
            if error := compile_error(new):
                hint = "; run toolgraft on the engine's Python" if compile_error(old) else ""
                line, message = getattr(error, "lineno", None), getattr(error, "msg", error)
                yield Problem(path, line, "", f"it does not compile ({message}){hint}")

    def _names(self, path: str, old: str, new: str) -> Iterator[Problem]:
        kinds = (
            (unbound_names.undefined, "is not defined", "*" not in bindings(tree_of(new))),
            (unbound_names.unbound_at_run_time, "is imported only for type checkers", False),
            (unbound_names.used_too_early, "is used before it is set", False),
        )
        for find, description, is_certain in kinds:
            found = {name for _, name in find(new) - find(old)} if find(new) else set()
            for change in self._origins.get(path, ()) if found and not is_certain else ():
                found -= {name for _, name in find(change.new)}
            for name in sorted(found):
                use = Use("global", name) if find is unbound_names.undefined else None
                yield Problem(path, _line_of(name, new), name, f"{name} {description}", use=use)

    def _new_uses(self, path: str, old: str, new: str) -> Iterator[Problem]:
        for use in sorted(uses_in(new) - uses_in(old), key=_order):
            if use.kind == "loose" and any(self._before.search(use.names[0], r"\.")):
                continue  # the release reads it already, so it has it or another package does
            if use.kind in ("loose", "keyword") and is_foreign(self._after, path, use.maker):
                continue
            if op := self._missing_kernel(use):
                message = f"it calls the compiled operator {op}, which the release never names"
                yield Problem(path, use.line, op, message)
            broken = check_use(self._after, path, use)
            if broken and (broken.is_certain or self._works_upstream(path, use)):
                yield Problem(path, use.line, broken.name, broken.message, use=use)

    def _missing_kernel(self, use: Use) -> str | None:
        """An operator that is written in Python is registered under its name, as a string."""
        match (use.root, *use.names):
            case ("torch", "ops", library, op) if library != "aten":
                is_known = any(self._before.search(op)) or any(
                    self._after.search(op, r'(?:op_name="|::)')
                )
                return None if is_known else op
        return None

    def _works_upstream(self, path: str, use: Use) -> bool:
        for change in self._origins.get(path, ()):
            tree = self._upstream.tree_of(change)
            if tree and not check_use(tree, change.path, use):
                return True
            later = self._upstream.later
            tree = next((t for t in later if use in uses_in(t.read(change.path) or "")), None)
            if tree and not check_use(tree, change.path, use):
                return True
        return False

    def _old_users(self, path: str, old: str, new: str | None) -> Iterator[Problem]:
        """Code that used what the fix removes, or called what it gives another signature."""
        module = PurePosixPath(path.removesuffix("/__init__.py")).stem
        after = interface(new or "", module)
        altered = [key for key, shape in interface(old, module).items() if after.get(key) != shape]
        for owner, name in [(module, module)] if new is None else altered:
            word = owner if name == "__init__" else name
            for user in self._possible_users(path, word, owner, owner == module and bool(new)):
                for use in sorted(uses_in(self._after.read(user) or ""), key=_order):
                    if {name, word} & {*use.root.split("."), *use.names} or (
                        new is None and use.kind == "import"
                    ):
                        broken = check_use(self._after, user, use)
                        if broken and not check_use(self._before, user, use):
                            message = f"the fix breaks this line, since {broken.message}"
                            yield Problem(user, use.line, broken.name, message, is_leftover=True)

    def _possible_users(self, path: str, word: str, owner: str, is_global: bool) -> list[str]:
        users = list(self._after.search(word))
        if len(users) <= _MANY_FILES:
            return users
        # Half the package names both `utils` and `torch`, but few take the one from the other.
        taken = rf"(?:\.| import (?:\([^)]*|.*))\b{re.escape(word)}" if is_global else ""
        pattern = re.compile(rf"{re.escape(owner)}{taken}\b")
        return [
            user for user in users if user == path or pattern.search(self._after.read(user) or "")
        ]


def _line_of(name: str, text: str) -> int | None:
    nodes = (node for node in ast.walk(tree_of(text)) if isinstance(node, ast.Name))
    return min((node.lineno for node in nodes if node.id == name), default=None)


def _order(use: Use) -> tuple[int, bool, str]:
    return use.line, use.kind in ("loose", "keyword"), repr(use)
