"""The hooks by which toolgraft learns of this engine."""

from collections.abc import Iterator
from pathlib import Path

from toolgraft import hookimpl
from toolgraft.catalog import Engine
from toolgraft_sglang.facts import FACTS
from toolgraft_sglang.scripted import SERVER

SGLANG = Engine(
    name="sglang",
    tested=("0.5.9", "0.5.11", "0.5.20", "1.0.1"),
    source_prefix="python/",
    oldest="0.5.6",
    compiled=("rust/", "sgl-kernel/", "sgl-model-gateway/", "sgl-router/"),
    server=SERVER,
    facts=FACTS,
)


@hookimpl
def toolgraft_engines() -> Iterator[Engine]:
    yield SGLANG


@hookimpl
def toolgraft_patch_dirs() -> Iterator[Path]:
    package = Path(__file__).resolve().parent
    in_wheel, in_checkout = package / "patches", package.parents[1] / "patches" / SGLANG.name
    yield in_wheel if in_wheel.is_dir() else in_checkout
