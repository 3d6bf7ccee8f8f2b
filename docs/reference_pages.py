"""The reference pages that are generated from the code."""

import ast
import inspect
from importlib import import_module

import typer

from toolgraft import hookspecs
from toolgraft_tools.cli import app

PUBLIC_MODULES = [
    "toolgraft",
    "toolgraft.grammar",
    "toolgraft.catalog",
    "toolgraft.adapter",
    "toolgraft.testing",
]
_DESCRIBED = {
    "toolgraft.grammar": ["ReasoningDetector", "ToolCallDetector"],
    "toolgraft.catalog": [
        "ModelFamily",
        "Model",
        "Scenarios",
        "Engine",
        "Facts",
        "Frontend",
        "ScriptedServer",
        "RealTokens",
        "OwnTokenizer",
        "ReleasedConstant",
    ],
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def code(names):
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def commands(group=None, path="toolgraft"):
    """Yields the full name and the object of each command that is not a group."""
    group = group or typer.main.get_command(app)
    context = typer.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if hasattr(command, "list_commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def commands_page():
    yield "# Commands"
    yield (
        "`toolgraft --version` prints the version, and `toolgraft --install-completion` sets up "
        "shell completion. All commands have the same "
        "[exit statuses](reference.md#exit-status)."
    )
    for path, command in commands():
        summary, _, example = inspect.cleandoc(command.help).partition("Example: ")
        yield from (f"## {path}", summary.strip(), f"```sh\n{example}\n```")
        rows = [[_spelled(each), each.help or ""] for each in command.params if not each.hidden]
        yield table(["Argument", "Meaning"], rows)


def _spelled(parameter):
    if parameter.param_type_name == "argument":
        return code([parameter.metavar or parameter.name.upper()])
    value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
    return code(name + value for name in [*parameter.opts, *parameter.secondary_opts])


def hooks_page():
    yield "# Hooks"
    yield (
        "A plugin is a module in the entry-point group `toolgraft`, whose functions are marked "
        "with `toolgraft.hookimpl`. Hooks take no arguments. If two plugins register the same "
        "name, toolgraft reports an error that names both. If a plugin fails to load, that is "
        "reported and the other plugins still work. The [tutorial](add-a-format.md) shows how to "
        "write a plugin."
    )
    hooks = [each for name, each in vars(hookspecs).items() if name.startswith("toolgraft_")]
    yield table(
        ["Hook", "Yields", "Meaning"],
        [
            [f"`{each.__name__}`", f"`{each.__annotations__['return'].__args__[0].__name__}`", doc]
            for each in hooks
            for doc in [inspect.getdoc(each)]
        ],
    )
    for module, names in _DESCRIBED.items():
        for name in names:
            yield f"## `{module}.{name}`"
            described = getattr(import_module(module), name)
            yield table(["Field", "Type", "Meaning"], list(_fields(described)))
    yield "## Public names"
    yield "All other modules and names are internal."
    rows = [[f"`{name}`", code(import_module(name).__all__)] for name in PUBLIC_MODULES]
    yield table(["Module", "Names"], rows)


def _fields(described):
    """Python does not keep the docstrings of fields, so they are read from the source."""
    for base in reversed(described.__mro__[:-1]):
        body = ast.parse(inspect.getsource(base)).body[0].body
        for node, after in zip(body, [*body[1:], None], strict=True):
            if isinstance(node, ast.AnnAssign):
                doc = after.value.value if isinstance(after, ast.Expr) else ""
                kind = ast.unparse(node.annotation).replace("'", "")
                optional = " (optional)" if node.value else ""
                yield [f"`{node.target.id}`{optional}", f"`{kind}`", doc]
