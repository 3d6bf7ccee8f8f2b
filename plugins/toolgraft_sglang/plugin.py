"""The hooks that describe this engine to toolgraft."""

from collections.abc import Iterator
from pathlib import Path

from toolgraft import hookimpl
from toolgraft.catalog import Engine

_PACKAGE = Path(__file__).resolve().parent

SGLANG = Engine(
    name="sglang",
    tested=("0.5.9", "0.5.11", "0.5.20", "1.0.1"),
    source_prefix="python/",
    oldest="0.5.6",
    compiled=("rust/", "sgl-kernel/", "sgl-model-gateway/", "sgl-router/"),
    server="toolgraft_sglang.scripted:SERVER",
    facts="toolgraft_sglang.facts:FACTS",
    facts_folder=_PACKAGE / "facts",
)


@hookimpl
def toolgraft_engines() -> Iterator[Engine]:
    yield SGLANG


@hookimpl
def toolgraft_patch_dirs() -> Iterator[Path]:
    in_wheel, in_checkout = _PACKAGE / "patches", _PACKAGE.parents[1] / "patches" / SGLANG.name
    yield in_wheel if in_wheel.is_dir() else in_checkout
