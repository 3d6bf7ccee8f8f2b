"""The hooks by which toolgraft learns of this engine."""

from collections.abc import Iterator
from pathlib import Path

from toolgraft import hookimpl
from toolgraft.catalog import Engine
from toolgraft_vllm.facts import FACTS
from toolgraft_vllm.scripted import SERVER

VLLM = Engine(
    name="vllm",
    tested=("0.13.0", "0.19.1", "0.22.1", "0.26.0", "0.35.0"),
    oldest="0.11.0",
    compiled=("cmake/", "csrc/", "rust/"),
    server=SERVER,
    facts=FACTS,
)


@hookimpl
def toolgraft_engines() -> Iterator[Engine]:
    yield VLLM


@hookimpl
def toolgraft_patch_dirs() -> Iterator[Path]:
    package = Path(__file__).resolve().parent
    in_wheel, in_checkout = package / "patches", package.parents[1] / "patches" / VLLM.name
    yield in_wheel if in_wheel.is_dir() else in_checkout
