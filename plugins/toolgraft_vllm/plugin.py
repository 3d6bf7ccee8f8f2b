"""The hooks that describe this engine to toolgraft."""

from collections.abc import Iterator
from pathlib import Path

from toolgraft import hookimpl
from toolgraft.catalog import Engine

_PACKAGE = Path(__file__).resolve().parent

VLLM = Engine(
    name="vllm",
    tested=("0.13.0", "0.19.1", "0.22.1", "0.26.0", "0.35.0"),
    oldest="0.11.0",
    compiled=("cmake/", "csrc/", "rust/"),
    server="toolgraft_vllm.scripted:SERVER",
    facts="toolgraft_vllm.facts:FACTS",
    facts_folder=_PACKAGE / "facts",
)


@hookimpl
def toolgraft_engines() -> Iterator[Engine]:
    yield VLLM


@hookimpl
def toolgraft_patch_dirs() -> Iterator[Path]:
    in_wheel, in_checkout = _PACKAGE / "patches", _PACKAGE.parents[1] / "patches" / VLLM.name
    yield in_wheel if in_wheel.is_dir() else in_checkout
