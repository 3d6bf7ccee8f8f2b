"""Checks whether one import, attribute access or call would work in a given tree."""

import ast
from dataclasses import dataclass
from posixpath import dirname

from toolgraft_tools.backport import symbols
from toolgraft_tools.backport.import_fixer import imports_of
from toolgraft_tools.backport.statements import split
from toolgraft_tools.backport.symbols import UNKNOWN, Function, Symbol, Unknown, bindings
from toolgraft_tools.backport.uses import Call, Use, uses_in
from toolgraft_tools.backport.workspace import Workspace

_KEEP_SIGNATURE = {"staticmethod", "classmethod", "abstractmethod", "override", "cache"}


@dataclass(frozen=True)
class BrokenUse:
    name: str
    """The name that is missing."""
    message: str
    is_certain: bool = True
    """False where a subclass or another package may supply it."""


def check_use(tree: Workspace, path: str, use: Use) -> BrokenUse | None:
    if use.kind == "import":
        return _check_import(tree, path, use)
    if use.kind == "entry":
        return _check_entry(tree, path, use)
    if use.kind == "keyword":
        return _check_keyword(tree, use.root, use.names[0])
    if use.kind == "loose":
        (name,) = use.names
        lacking = BrokenUse(name, f"nothing in the release has the attribute {name}", False)
        return None if is_attribute(tree, name) else lacking
    owner = symbols.find_global(tree, path, use.root)
    if not isinstance(owner, Symbol):
        return None
    if use.kind == "subclass":
        return _check_abstract(tree, owner)
    return _check_member(tree, owner, use)


def resolve(tree: Workspace, path: str, use: Use) -> list[Symbol]:
    """What each name of a use means, from its root onwards, as far as that can be told."""
    if use.kind in ("import", "entry"):
        module = _imported_module(tree, path, use)
        found = symbols.find_import(tree, module, use.names[0] if use.names else None)
        return [found] if isinstance(found, Symbol) else []
    chain: list[Symbol] = []
    found = symbols.find_global(tree, path, use.root) if use.kind != "keyword" else None
    for name in (*use.names, None):
        if not isinstance(found, Symbol):
            break
        chain.append(found)
        if name and isinstance(found.node, ast.ClassDef):
            classes = symbols.lineage(tree, found)[use.kind == "super" :]
            found = symbols.class_member(tree, classes, name)
        elif name:
            found = symbols.member(tree, found, name)
    return chain


def function_called(tree: Workspace, path: str, use: Use) -> Symbol | None:
    """The function that a call runs. For a class, that is its `__init__`."""
    chain = resolve(tree, path, use)
    found: symbols.Found = chain[-1] if use.call and len(chain) > len(use.names) else None
    if isinstance(found, Symbol) and isinstance(found.node, ast.ClassDef):
        found = symbols.member(tree, found, "__init__")
    return found if isinstance(found, Symbol) and isinstance(found.node, Function) else None


def _imported_module(tree: Workspace, path: str, use: Use) -> str:
    if use.kind == "entry":
        return symbols.module_name(tree, f"{dirname(path)}/{use.root}.py")
    name = use.root.lstrip(".")
    return symbols.absolute(tree, path, ast.ImportFrom(name, [], len(use.root) - len(name)))


def is_foreign(tree: Workspace, path: str, name: str) -> bool:
    """Whether a file imports this name from another package, such as the standard library."""
    imports = imports_of(tree, path, tree.read(path) or "") if name else ()
    modules = [each.module for _, each in imports if each.binds == name]
    return bool(modules) and not any(symbols.is_inside(tree, module) for module in modules)


def is_attribute(tree: Workspace, name: str) -> bool:
    """Whether anything in the package defines or sets an attribute of this name."""
    shapes = ("(?:def|class|import) ", ""), (r"(?:^[ \t]*|\.)", r"(?:: | = )")
    return any(any(tree.search(name, *shape)) for shape in shapes)


def _check_import(tree: Workspace, path: str, use: Use) -> BrokenUse | None:
    module = _imported_module(tree, path, use)
    if symbols.find_module(tree, module) is None:
        # The mirror holds no compiled modules, whose names start with an underscore.
        lacking = (*use.names, module.rpartition(".")[2])[0]
        return BrokenUse(lacking, f"there is no module {module}", "._" not in module)
    if use.names and symbols.find_import(tree, module, use.names[0]) is None:
        return BrokenUse(use.names[0], f"{module} has no {use.names[0]}")
    return None


def _check_entry(tree: Workspace, path: str, use: Use) -> BrokenUse | None:
    """Lazy registries name a module beside them and a class in it, as two strings."""

    def is_there(entry: Use) -> bool:
        module = _imported_module(tree, path, entry)
        return symbols.find_import(tree, module, entry.names[0]) is not None

    entries = [each for each in uses_in(tree.read(path) or "") if each.kind == "entry"]
    named = sum(tree.has(f"{dirname(path)}/{each.root}.py") for each in entries)
    if named * 2 < len(entries) or is_there(use):
        return None
    return BrokenUse(use.names[0], f"an entry names {use.root}.{use.names[0]}, which is not there")


def _check_keyword(tree: Workspace, method: str, keyword: str) -> BrokenUse | None:
    """Whatever the object's class is, some method of this name must take the argument."""
    texts = [tree.read(path) or "" for path in tree.search(method, "def ")]
    headers = (each for text in texts if keyword in text for each in split(text))
    if not texts or any(each.name == method and keyword in each.tokens for each in headers):
        return None
    return BrokenUse(keyword, f"no method {method} takes the argument {keyword}", False)


def _check_abstract(tree: Workspace, owner: Symbol) -> BrokenUse | None:
    classes = symbols.lineage(tree, owner)
    for base in (each for each in classes[1:] if isinstance(each, Symbol)):
        for name, (node, *_) in bindings(base.node).items():
            is_abstract = isinstance(node, Function) and "abstractmethod" in _decorators(node)
            if is_abstract and symbols.class_member(tree, classes, name) == Symbol(base.path, node):
                return BrokenUse(name, f"{_name(owner)} lacks the abstract method {name}", False)
    return None


def _check_member(tree: Workspace, owner: Symbol, use: Use) -> BrokenUse | None:
    is_exact, is_bound = use.kind in ("global", "super"), use.kind != "global"
    for name in use.names:
        if isinstance(owner.node, ast.Module):
            found, is_certain = symbols.member(tree, owner, name), True
        elif isinstance(owner.node, ast.ClassDef):
            classes = symbols.lineage(tree, owner)[use.kind == "super" :]
            found = symbols.class_member(tree, classes, name)
            if found is None and name.startswith("__"):
                return None
            is_certain = (
                found is None
                and use.kind != "instance"
                and _is_closed(classes)
                and not is_attribute(tree, name)
            )
        else:
            return None
        if found is None:
            return BrokenUse(name, f"{_name(owner)} has no {name}", is_certain)
        if found is UNKNOWN:
            return None
        owner = found
    title = ".".join((*(["super()"] if use.kind == "super" else [use.root]), *use.names))
    broken = _check_call(tree, title, owner, use.call, is_bound) if use.call else None
    return broken and BrokenUse(broken.name, broken.message, broken.is_certain and is_exact)


def _is_closed(classes: list[Symbol | Unknown]) -> bool:
    return all(
        isinstance(each, Symbol) and "__getattr__" not in bindings(each.node) for each in classes
    )


def _check_construction(tree: Workspace, title: str, owner: Symbol, call: Call) -> BrokenUse | None:
    classes = symbols.lineage(tree, owner)
    init = symbols.class_member(tree, classes, "__init__")
    is_decorated = isinstance(owner.node, ast.ClassDef) and bool(owner.node.decorator_list)
    if init is None or (is_decorated and "__init__" not in bindings(owner.node)):
        # A dataclass or a model, which takes its fields.
        unknown = (key for key in call.keywords if not symbols.class_member(tree, classes, key))
        return next((BrokenUse(key, f"{title} has no field {key}", False) for key in unknown), None)
    broken = None if init is UNKNOWN else _check_call(tree, title, init, call, is_bound=True)
    return broken and BrokenUse(broken.name, broken.message, not is_decorated)


def _check_call(
    tree: Workspace, title: str, callee: Symbol, call: Call, is_bound: bool
) -> BrokenUse | None:
    if isinstance(callee.node, ast.ClassDef):
        return _check_construction(tree, title, callee, call)
    node = callee.node
    if not isinstance(node, Function) or _decorators(node) - _KEEP_SIGNATURE:
        return None
    takes_self = "classmethod" in _decorators(node) or (
        is_bound and "staticmethod" not in _decorators(node)
    )
    given, arguments = call.positional + takes_self, node.args
    positional = [each.arg for each in arguments.posonlyargs + arguments.args]
    named = dict(
        zip((each.arg for each in arguments.kwonlyargs), arguments.kw_defaults, strict=True)
    )
    for keyword in call.keywords:
        if keyword not in positional and keyword not in named and not arguments.kwarg:
            return BrokenUse(keyword, f"{title} takes no argument {keyword}")
        if keyword in positional[:given]:
            return BrokenUse(node.name, f"{title} would get {keyword} twice")
    if given > len(positional) and not arguments.vararg:
        return BrokenUse(node.name, f"{title} takes fewer than {call.positional} arguments")
    required = positional[given : len(positional) - len(arguments.defaults)]
    required += [name for name, default in named.items() if default is None]
    for name in () if call.unpacks else required:
        if name not in call.keywords:
            return BrokenUse(node.name, f"{title} needs the argument {name}")
    return None


def _decorators(node: Function) -> set[str]:
    return {ast.unparse(each).rpartition(".")[2] for each in node.decorator_list}


def _name(symbol: Symbol) -> str:
    return getattr(symbol.node, "name", symbol.path)
