"""What the tools know about vLLM's releases. None of it loads in a server."""

from pathlib import Path

from toolgraft.catalog import Facts
from toolgraft_vllm.facts.declared_names import declared
from toolgraft_vllm.facts.launcher import LAUNCHER

FACTS = Facts(
    folder=Path(__file__).parent,
    declared=declared,
    launcher=LAUNCHER,
    adapter=Path(__file__).parents[1],
    grafts_from="0.13.0",
    test_bed=(Path(__file__).parents[1] / "scripted",),
    eras=("<0.23", ">=0.23,<0.33", ">=0.33"),
    source_url="https://raw.githubusercontent.com/vllm-project/vllm/v{version}/",
    parser_tables=("_TOOL_PARSERS_TO_REGISTER", "_REASONING_PARSERS_TO_REGISTER"),
)
