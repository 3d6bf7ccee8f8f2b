"""An engine plugin that uses only the API of toolgraft 0.1.0. It keeps its data beside itself."""

from pathlib import Path

import toolgraft
from toolgraft.catalog import (
    Declared,
    Engine,
    Facts,
    Launcher,
    Model,
    ModelFamily,
    ParserNames,
    table_keys,
)

FOLDER = Path(__file__).parent / "facts"


def declared(sources):
    tables = ("architectures", "tool_parsers", "reasoning_parsers")
    return Declared(
        **{name: frozenset(table_keys(sources, ["toy/tables.py"], name)) for name in tables}
    )


@toolgraft.hookimpl
def toolgraft_engines():
    launcher = Launcher(command=lambda model, parsers: ["toy", model])
    facts = Facts(
        folder=FOLDER, declared=declared, launcher=launcher, adapter=FOLDER, grafts_from="0.14"
    )
    yield Engine(name="toy", tested=("0.20.2",), facts=facts)


@toolgraft.hookimpl
def toolgraft_models():
    yield ModelFamily(
        name="Toy",
        ids=("Toy-",),
        format="hunyuan",
        architectures=("ToyForCausalLM",),
        thinking="open",
        builtin={"toy": ParserNames(tool="hy_v3", reasoning="hy_v3")},
        models=(Model("acme/Toy-7B", "ToyForCausalLM", {}),),
    )
