"""Signs that a fix, though it would run, may do nothing or need more in this release."""

import ast
import sys
from collections.abc import Iterator

from toolgraft_tools.backport.interface import interface
from toolgraft_tools.backport.symbols import is_inside, tree_of
from toolgraft_tools.backport.uses import uses_in
from toolgraft_tools.backport.workspace import Workspace


def static_warnings(after: Workspace) -> Iterator[str]:
    for path, new in after.changed_code().items():
        old = after.sources.read(path) or ""
        for name in _unread(after, old, new or ""):
            yield f"Nothing in this release reads {name} ({path}), so it has no effect."
        for package in _new_packages(after, old, new or ""):
            yield f"{path} now imports {package}, which this release may not install."


def _unread(after: Workspace, old: str, new: str) -> Iterator[str]:
    """New flags, constants and hooks. A decorator may register what it decorates."""
    before = interface(old, "")
    for (owner, name), shape in interface(new, "").items():
        # The methods of a new class are as much in use as the class.
        counts = not owner or ("", owner) in before or shape == "value"
        is_plain = not name.startswith("__") and not shape.startswith(("import", "@"))
        is_new = (owner, name) not in before
        if counts and is_plain and is_new and not _is_read(after, name, bool(owner), new):
            yield f"{owner}.{name}" if owner else name


def _is_read(after: Workspace, name: str, is_member: bool, text: str) -> bool:
    if not is_member:
        loads = (node for node in ast.walk(tree_of(text)) if isinstance(node, ast.Name))
        if any(node.id == name and isinstance(node.ctx, ast.Load) for node in loads):
            return True
    as_attribute = after.search(name, r"\.", r"(?! *=[^=]|: .* = )")
    as_text = after.search(name, "[\"']", "[\"']")
    imported = after.search(name, r"(?:import [\w, ]*|^ +)", r"(?:,| as |$)")
    return any(as_attribute) or any(as_text) or (not is_member and any(imported))


def _new_packages(after: Workspace, old: str, new: str) -> list[str]:
    before, uses = Workspace(after.sources), uses_in(new) - uses_in(old)
    packages = {use.root.partition(".")[0] for use in uses if use.kind == "import"}
    return [
        package
        for package in sorted(packages - {"", *sys.stdlib_module_names})
        if not is_inside(after, package) and not any(before.search(package, "(?:import|from) "))
    ]
