"""What the tools know about SGLang's releases. None of it loads in a server."""

from pathlib import Path

from toolgraft.catalog import Facts
from toolgraft_sglang.facts.declared_names import declared
from toolgraft_sglang.facts.launcher import LAUNCHER

FACTS = Facts(
    folder=Path(__file__).parent,
    declared=declared,
    launcher=LAUNCHER,
    adapter=Path(__file__).parents[1],
    grafts_from="0.5.6",
    test_bed=(Path(__file__).parents[1] / "scripted",),
    eras=("<1.0", ">=1.0"),
    source_url="https://raw.githubusercontent.com/sgl-project/sglang/v{version}/",
    parser_tables=("ToolCallParserEnum", "DetectorMap"),
    serving_code=tuple(
        f"python/sglang/srt/{start}"
        for start in (
            "entrypoints/",
            "function_call/",
            "parser/",
            "managers/tokenizer_",
            "managers/detokenizer_",
        )
    ),
)
