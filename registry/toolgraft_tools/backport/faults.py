"""Whether one use of other code would work in a given tree."""

import ast
from dataclasses import dataclass
from posixpath import dirname

from toolgraft_tools.backport import symbols
from toolgraft_tools.backport.statements import split
from toolgraft_tools.backport.symbols import UNKNOWN, Function, Symbol, Unknown, bindings
from toolgraft_tools.backport.uses import Call, Use, uses_in
from toolgraft_tools.backport.workspace import Workspace

_KEEP_SIGNATURE = {"staticmethod", "classmethod", "abstractmethod", "override", "cache"}


@dataclass(frozen=True)
class Fault:
    name: str
    """What is lacking."""
    message: str
    is_certain: bool = True
    """False where a subclass or another package may supply it."""


def fault_of(tree: Workspace, path: str, use: Use) -> Fault | None:
    if use.kind == "import":
        return _import_fault(tree, path, use)
    if use.kind == "entry":
        return _entry_fault(tree, path, use)
    if use.kind == "keyword":
        return _keyword_fault(tree, use.root, use.names[0])
    if use.kind == "loose":
        (name,) = use.names
        lacking = Fault(name, f"nothing in the release has the attribute {name}", False)
        return None if is_attribute(tree, name) else lacking
    owner = symbols.find_global(tree, path, use.root)
    if not isinstance(owner, Symbol):
        return None
    return _abstract_fault(tree, owner) if use.kind == "subclass" else _fault_on(tree, owner, use)


def is_attribute(tree: Workspace, name: str) -> bool:
    """Whether anything in the package defines or sets an attribute of this name."""
    shapes = ("(?:def|class|import) ", ""), (r"(?:^[ \t]*|\.)", r"(?:: | = )")
    return any(any(tree.search(name, *shape)) for shape in shapes)


def _import_fault(tree: Workspace, path: str, use: Use) -> Fault | None:
    name = use.root.lstrip(".")
    module = symbols.absolute(tree, path, ast.ImportFrom(name, [], len(use.root) - len(name)))
    if symbols.find_module(tree, module) is None:
        # The mirror holds no compiled modules, whose names start so.
        lacking = (*use.names, module.rpartition(".")[2])[0]
        return Fault(lacking, f"there is no module {module}", "._" not in module)
    if use.names and symbols.find_import(tree, module, use.names[0]) is None:
        return Fault(use.names[0], f"{module} has no {use.names[0]}")
    return None


def _entry_fault(tree: Workspace, path: str, use: Use) -> Fault | None:
    """Lazy registries name a module beside them and a class in it, as two strings."""

    def is_there(entry: Use) -> bool:
        module = symbols.module_name(tree, f"{dirname(path)}/{entry.root}.py")
        return symbols.find_import(tree, module, entry.names[0]) is not None

    entries = [each for each in uses_in(tree.read(path) or "") if each.kind == "entry"]
    named = sum(tree.has(f"{dirname(path)}/{each.root}.py") for each in entries)
    if named * 2 < len(entries) or is_there(use):
        return None
    return Fault(use.names[0], f"an entry names {use.root}.{use.names[0]}, which is not there")


def _keyword_fault(tree: Workspace, method: str, keyword: str) -> Fault | None:
    """Whatever the object's class is, some method of this name must take the argument."""
    texts = [tree.read(path) or "" for path in tree.search(method, "def ")]
    headers = (each for text in texts if keyword in text for each in split(text))
    if not texts or any(each.name == method and keyword in each.tokens for each in headers):
        return None
    return Fault(keyword, f"no method {method} takes the argument {keyword}", False)


def _abstract_fault(tree: Workspace, owner: Symbol) -> Fault | None:
    classes = symbols.lineage(tree, owner)
    for base in (each for each in classes[1:] if isinstance(each, Symbol)):
        for name, (node, *_) in bindings(base.node).items():
            is_abstract = isinstance(node, Function) and "abstractmethod" in _decorators(node)
            if is_abstract and symbols.class_member(tree, classes, name) == Symbol(base.path, node):
                return Fault(name, f"{_name(owner)} lacks the abstract method {name}", False)
    return None


def _fault_on(tree: Workspace, owner: Symbol, use: Use) -> Fault | None:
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
            return Fault(name, f"{_name(owner)} has no {name}", is_certain)
        if found is UNKNOWN:
            return None
        owner = found
    title = ".".join((*(["super()"] if use.kind == "super" else [use.root]), *use.names))
    fault = _call_fault(tree, title, owner, use.call, is_bound) if use.call else None
    return fault and Fault(fault.name, fault.message, fault.is_certain and is_exact)


def _is_closed(classes: list[Symbol | Unknown]) -> bool:
    return all(
        isinstance(each, Symbol) and "__getattr__" not in bindings(each.node) for each in classes
    )


def _construction_fault(tree: Workspace, title: str, owner: Symbol, call: Call) -> Fault | None:
    classes = symbols.lineage(tree, owner)
    init = symbols.class_member(tree, classes, "__init__")
    is_decorated = isinstance(owner.node, ast.ClassDef) and bool(owner.node.decorator_list)
    if init is None or (is_decorated and "__init__" not in bindings(owner.node)):
        # A dataclass or a model, which takes its fields.
        lacking = [key for key in call.keywords if not symbols.class_member(tree, classes, key)]
        return Fault(lacking[0], f"{title} has no field {lacking[0]}", False) if lacking else None
    fault = None if init is UNKNOWN else _call_fault(tree, title, init, call, is_bound=True)
    return fault and Fault(fault.name, fault.message, not is_decorated)


def _call_fault(
    tree: Workspace, title: str, callee: Symbol, call: Call, is_bound: bool
) -> Fault | None:
    if isinstance(callee.node, ast.ClassDef):
        return _construction_fault(tree, title, callee, call)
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
            return Fault(keyword, f"{title} takes no argument {keyword}")
        if keyword in positional[:given]:
            return Fault(node.name, f"{title} would get {keyword} twice")
    if given > len(positional) and not arguments.vararg:
        return Fault(node.name, f"{title} takes fewer than {call.positional} arguments")
    required = positional[given : len(positional) - len(arguments.defaults)]
    required += [name for name, default in named.items() if default is None]
    for name in () if call.unpacks else required:
        if name not in call.keywords:
            return Fault(node.name, f"{title} needs the argument {name}")
    return None


def _decorators(node: Function) -> set[str]:
    return {ast.unparse(each).rpartition(".")[2] for each in node.decorator_list}


def _name(symbol: Symbol) -> str:
    return getattr(symbol.node, "name", symbol.path)
