"""What the tools know about vLLM's releases. None of it loads in a server."""

from pathlib import Path

from toolgraft.catalog import Facts, Frontend
from toolgraft_vllm.facts.declared_names import declared
from toolgraft_vllm.facts.launcher import LAUNCHER
from toolgraft_vllm.scripted import rust_arguments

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
    serving_code=tuple(
        f"vllm/{folder}/"
        for folder in [
            "entrypoints",
            "parser",
            "reasoning",
            "renderers",
            "tokenizers",
            "tool_parsers",
            "v1/engine",
        ]
    ),
    frontend=Frontend(
        name="Rust",
        variable="VLLM_USE_RUST_FRONTEND",
        oldest="0.35.0",
        arguments=rust_arguments,
        unknown_parser=("is not registered", "invalid tool call parser"),
        grammar_error="Internal server error",
        needs_no_flags=("gpt_oss",),
    ),
)
