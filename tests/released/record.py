"""Prints, as JSON, everything that other programs can rely on in the installed toolgraft.

`surface.json` is this script's output under toolgraft 0.1.0 (commit 44d94b8):

    CHECKOUT/.venv/bin/python tests/released/record.py > tests/released/surface.json

So the script must run under both that release and today's code. It runs each command in a
temporary folder, with a toy engine and a local package index, and starts no server.
"""

import inspect
import io
import json
import os
import shlex
import shutil
import sys
import tempfile
import zipfile
from contextlib import redirect_stdout, suppress
from dataclasses import asdict, fields, is_dataclass
from difflib import unified_diff
from importlib import import_module
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

import typer

HERE = Path(__file__).resolve().parent
MODULES = ["", ".grammar", ".catalog", ".adapter", ".testing"]
ENTRY_POINTS = distribution("toolgraft").entry_points
(SCRIPT,) = ENTRY_POINTS.select(group="console_scripts")
TOOLS = "toolgraft_tools" if find_spec("toolgraft_tools") else "toolgraft"
"""The package of the internal modules, which have moved since the release."""

CODE = "def one():\n    return 1\n\n\ndef two():\n    return 2\n"
FIXED = CODE.replace("return 2", "return 22")
WHEELS = {"0.13.0": "def two(a, b):\n    yield a\n", "0.20.2": CODE, "0.35.0": FIXED}
CALL = '<think>Hm.</think><tool_call>\n{"name": "f", "arguments": {"a": 1}}\n</tool_call>'
ON_TREE = "--target site --engine toy==0.20.2"
LAUNCH = "vllm serve moonshotai/Kimi-K2.5 --tool-call-parser hermes"
WHICH = "which acme/Toy-7B --engine toy --offline --json"
SIDES = "stock", "toolgraft"
RUNS = [
    "list --json",
    "parse output.txt --format hermes",
    WHICH,
    "which acme/Toy-7B --engine toy==0.20.2 --offline --json",
    "matrix Toy-7B --engine toy --json",
    f"doctor --command '{LAUNCH}' --engine vllm==0.13.0 --json",
    "doctor serve.sh --engine vllm==0.13.0 --fix --json",
    "repair saved.jsonl -o repaired.jsonl --format hermes --json",
    "releases --json",
    "survey --json",
    "backport fix.patch --to toy>=0.13 --presence --json",
    "backport fix.patch --to toy>=0.13 --out patches --json",
    "backport needy.patch --to toy==0.20.2 --out others --json",
    "patch check --engine toy --patch-dir patches --json",
    f"patch status {ON_TREE} --patch-dir patches --json",
    f"patch apply {ON_TREE} --patch-dir patches --json",
    f"patch revert {ON_TREE} --patch-dir patches --json",
    "patch new mine --target edited --engine toy==0.20.2 --purpose Count --upstream URL"
    " --upstream-status open --fixed-in 0.35.0 --case hermes/one --json",
    "compat vllm==0.13.0 --cases one.jsonl --results results --json",
    "measure toy==0.35.0 --format kimi --json",
]
ENUMERATED = {
    *("code", "detectors", "field", "how", "modes", "only", "severity", "state", "status", "what"),
    "statically_checked",
}
"""The keys whose values programs compare with constants."""


def signature(function):
    """Without annotations. A default that is not a plain constant is shown as `...`."""

    class Opaque:
        def __repr__(self):
            return "..."

    def bare(parameter):
        default = parameter.default
        is_plain = default in (parameter.empty, None, ()) or type(default) in (bool, int, str)
        return parameter.replace(
            annotation=parameter.empty, default=default if is_plain else Opaque()
        )

    return str(inspect.Signature(map(bare, inspect.signature(function).parameters.values())))


def describe(path, value):
    """Yields a name and its signature, if it has one. Then the same for a class's members."""
    is_class = inspect.isclass(value) and value.__module__.startswith("toolgraft")
    has_signature = inspect.isfunction(value) or inspect.ismethod(value)
    if is_class and not issubclass(value, Exception) and not getattr(value, "_is_protocol", False):
        has_signature = True
    if has_signature:
        yield path, signature(value)
    elif isinstance(value, str | int):
        yield path, f"= {value!r}"
    else:
        yield path, ""
    if is_class:
        names = {field.name for field in fields(value)} if is_dataclass(value) else set()
        own = [base for base in value.__mro__ if base.__module__.startswith("toolgraft")]
        for name in sorted(names.union(*map(vars, own))):
            if not name.startswith("_"):
                member = None if name in names else getattr(value, name)
                yield from describe(f"{path}.{name}", member if callable(member) else None)


def python_names():
    for module in (import_module(f"toolgraft{each}") for each in MODULES):
        for name in sorted(module.__all__):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))


def hooks():
    for name, hook in vars(import_module("toolgraft.hookspecs")).items():
        if name.startswith("toolgraft_"):
            yield name, signature(hook)


def commands(command, path):
    """Yields each command with its arguments, by position, and every spelling of its flags."""
    context, words = typer.Context(command), []
    for number, parameter in enumerate(
        each for each in command.params if each.param_type_name == "argument"
    ):
        words.append(f"argument {number + 1}" + " (many)" * (parameter.nargs == -1))
    for parameter in (each for each in command.params if each.param_type_name == "option"):
        value = "" if parameter.is_flag else " VALUE" + " (many)" * parameter.multiple
        words += (name + value for name in [*parameter.opts, *parameter.secondary_opts])
    yield path, words
    for name in command.list_commands(context) if hasattr(command, "list_commands") else ():
        yield from commands(command.get_command(context, name), f"{path} {name}")


def prepare():
    """Fill the current folder with the inputs of `RUNS`, and shut out the user's own settings."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "TOOLGRAFT_", "VLLM_", "SGLANG_")):
            del os.environ[name]
    here = Path.cwd()
    os.environ.update(PIP_CONFIG_FILE=os.devnull, PIP_NO_INDEX="1", UV_NO_CONFIG="1")
    os.environ.update(PIP_FIND_LINKS=str(here / "wheels"), TOOLGRAFT_CACHE=str(here / "cache"))
    os.environ.update(HF_HUB_OFFLINE="1")
    needy = "from toy.tables import absent\n" + CODE.replace("return 1", "return absent")
    tables = "architectures = {'ToyForCausalLM': 1}\ntool_parsers = {'hy_v3': 1}\n"
    package = {
        "toy/__init__.py": "",
        "toy/tables.py": tables + "reasoning_parsers = {'hy_v3': 1}\n",
    }
    files = {
        "plugin/toy-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: toy-plugin\nVersion: 1\n",
        "plugin/toy-1.dist-info/entry_points.txt": "[toolgraft]\ntoy = toy_plugin\n",
        "plugin/toy_plugin.py": (HERE / "toy_plugin.py").read_text(),
        "plugin/facts/scores/hunyuan.json": (HERE / "files/scores.json").read_text(),
        "output.txt": CALL,
        "saved.jsonl": json.dumps({"messages": [{"role": "assistant", "content": CALL}]}) + "\n{\n",
        "serve.sh": LAUNCH + "\n",
        "one.jsonl": json.dumps({"id": "one", "format": "kimi", "text": "Hi.", "expected": {}}),
        **{name: _diff(new) for name, new in [("fix.patch", FIXED), ("needy.patch", needy)]},
        **{f"site/{path}": text for path, text in (package | {"toy/a.py": CODE}).items()},
        **{f"edited/{path}": text for path, text in (package | {"toy/a.py": FIXED}).items()},
    }
    for path, text in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    for name in "survey.json", "unrunnable.json":
        shutil.copy(HERE / "files" / name, "plugin/facts")
    Path("wheels").mkdir()
    for version, code in WHEELS.items():
        with zipfile.ZipFile(f"wheels/toy-{version}-py3-none-any.whl", "w") as wheel:
            for path, text in (package | {"toy/a.py": code}).items():
                wheel.writestr(path, text)
    sys.path.insert(0, str(here / "plugin"))


def _diff(new):
    lines = unified_diff(CODE.splitlines(True), new.splitlines(True), "a/toy/a.py", "b/toy/a.py")
    return "diff --git a/toy/a.py b/toy/a.py\n" + "".join(lines)


def store_scores():
    """With these in its result file, `compat` has no server to start."""
    from toolgraft._registry import installed

    if TOOLS == "toolgraft":
        from toolgraft.compat.cases import load_cases
        from toolgraft.compat.replay import Difference, Failure, Score
        from toolgraft.compat.results import Results as ResultFile
    else:
        from toolgraft_tools.compat.cases import load_cases
        from toolgraft_tools.compat.result_file import ResultFile
        from toolgraft_tools.matrix.score import Difference, Failure, Score

    failure = Failure("one", ("step-1",), (Difference("content", "a", None),))
    results = ResultFile(installed().release("vllm==0.13.0"), Path("results"))
    for side in SIDES:
        results.put(side, load_cases(Path("one.jsonl")), Score(None, "any", 0, 1, (failure,)))


def run(line):
    sys.argv = ["toolgraft", *shlex.split(line)]
    with redirect_stdout(io.StringIO()) as output, suppress(SystemExit):
        SCRIPT.load()()
    return json.loads(output.getvalue() or "null")


def shape(value, path="", key=""):
    """Yields the path of each key, and each value of the keys in `ENUMERATED`."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from shape(inner, f"{path}.{name}", name)
    elif isinstance(value, list):
        for inner in value:
            yield from shape(inner, f"{path}[]", key)
    elif path == ".version" or (value and (key in ENUMERATED or path == ".targets[].fix")):
        yield f"{path} = {value}"


def stored_data(releases):
    """What `which` read from the survey, the scores and the unrunnable releases in `files`."""
    for each in releases:
        scores = (side and [side["passed"], side["total"]] for side in map(each.get, SIDES))
        parser = each["stock"] and each["stock"]["tool_parser"]
        yield each["version"], json.dumps([each["loads"], parser, *scores, each["problem"]])


def record():
    prepare()
    store_scores()
    outputs = {line: run(line) for line in RUNS}
    listing = outputs["list --json"]
    # `backport --test` needs a real server, so this part of its output is taken directly.
    outputs["backport --test: cases"] = asdict(import_module(f"{TOOLS}.compat.trial").Trial())
    app = import_module(f"{TOOLS}.cli").app
    return {
        "names": dict(python_names()),
        "hooks": dict(hooks()),
        "entry points": sorted(f"{x.group}: {x.name} = {x.value}" for x in ENTRY_POINTS),
        "commands": dict(commands(typer.main.get_command(app), "toolgraft")),
        "formats": {
            each["name"]: [each["parser_name"], *each["detectors"]] for each in listing["formats"]
        },
        "engines": [each["name"] for each in listing["engines"]],
        "patches": sorted({f"{each['engine']}: {each['name']}" for each in listing["patches"]}),
        "stored data": dict(stored_data(outputs[WHICH]["releases"])),
        "json": {line: sorted(set(shape(output))) for line, output in outputs.items()},
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print(json.dumps(record(), indent=1))
