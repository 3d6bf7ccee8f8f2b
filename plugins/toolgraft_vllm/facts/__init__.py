"""What the command line knows of vLLM's releases. None of it runs in a server."""

from pathlib import Path

from toolgraft.catalog import Facts
from toolgraft_vllm.facts.launcher import LAUNCHER
from toolgraft_vllm.facts.survey import declared

FACTS = Facts(
    folder=Path(__file__).parent,
    declared=declared,
    launcher=LAUNCHER,
    adapter=Path(__file__).parents[1],
    grafts_from="0.13.0",
    test_bed=(Path(__file__).parents[1] / "scripted",),
    eras=("<0.23", ">=0.23,<0.33", ">=0.33"),
)
